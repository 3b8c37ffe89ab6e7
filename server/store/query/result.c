#include "store/query/result.h"

enum { LEAST_ROOM = 64 << 10 };

/* Text moves as it grows, so rows hold offsets until the end. They count from 1, beside NULL. */
static const char *as_offset(uint32_t offset) {
    return (const char *)((uintptr_t)offset + 1);
}

/* Of one field, in every row. */
static void resolve(const lf_result *self, const lf_array *rows, size_t field) {
    for (uint32_t i = 0; i < rows->count; i++) {
        const char **text = (const char **)((char *)lf_array_at(rows, i) + field);
        *text = *text ? lf_array_at(&self->text, (uint32_t)((uintptr_t)*text - 1)) : NULL;
    }
}

static void each_array(lf_result *self, void (*act)(lf_array *array)) {
    lf_array *arrays[] = {&self->text,     &self->frames,     &self->stacks, &self->threads,
                          &self->samples,  &self->groups,     &self->tasks,  &self->waiters,
                          &self->findings, &self->members,    &self->edges,  &self->cells,
                          &self->labels,   &self->label_sets, &self->links};
    for (size_t i = 0; i < sizeof arrays / sizeof(lf_array *); i++) {
        act(arrays[i]);
    }
}

void lf_result_free(const void *result) {
    lf_result *self = (lf_result *)result;
    if (self) {
        each_array(self, lf_array_release);
        lf_budget_give(self->payer, self->taken);
        lf_free(self->payer, self);
    }
}

void lf_whole_profile_free_results(lf_whole_profile *saved) {
    const void *results[] = {saved->profile, saved->findings, saved->threads,
                             saved->tasks,   saved->timeline, saved->lanes};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        lf_result_free(results[i]);
    }
}

lf_result *lf_result_new(lf_store *store, lf_budget *payer) {
    size_t room = lf_budget_room(payer) / 2;
    room = room < LF_STORE_MAX_BYTES ? room : LF_STORE_MAX_BYTES;
    lf_result *self = room < LEAST_ROOM ? NULL : lf_alloc(payer, sizeof *self);
    if (!self || !lf_budget_take(payer, room)) {
        lf_free(payer, self);
        return NULL;
    }
    self->store = store;
    self->payer = payer;
    self->taken = room;
    lf_budget_init(&self->room, room);
    self->text = lf_array_of(&self->room, 1);
    self->frames = lf_array_of(&self->room, sizeof(lf_frame));
    self->stacks = lf_array_of(&self->room, sizeof(lf_profile_stack));
    self->threads = lf_array_of(&self->room, sizeof(lf_thread_row));
    self->samples = lf_array_of(&self->room, sizeof(lf_packed_sample));
    self->groups = lf_array_of(&self->room, sizeof(lf_group_row));
    self->tasks = lf_array_of(&self->room, sizeof(lf_task_row));
    self->waiters = lf_array_of(&self->room, sizeof(uint64_t));
    self->findings = lf_array_of(&self->room, sizeof(lf_finding_row));
    self->members = lf_array_of(&self->room, sizeof(lf_member_row));
    self->edges = self->cells = lf_array_of(&self->room, sizeof(lf_time));
    self->labels = lf_array_of(&self->room, sizeof(lf_label));
    self->links = lf_array_of(&self->room, sizeof(lf_span_link));
    self->label_sets = lf_array_of(&self->room, sizeof(lf_label_set));
    return self;
}

bool lf_result_finish(lf_result *self, bool ok) {
    if (!ok) {
        lf_result_free(self);
        return false;
    }
    each_array(self, lf_array_trim);
    lf_budget_give(self->payer, self->taken - self->room.used);
    self->taken = self->room.used;
    self->store = NULL;

    resolve(self, &self->frames, offsetof(lf_frame, function));
    resolve(self, &self->frames, offsetof(lf_frame, file));
    resolve(self, &self->threads, offsetof(lf_thread_row, name));
    resolve(self, &self->threads, offsetof(lf_thread_row, blocked_by.name));
    resolve(self, &self->threads, offsetof(lf_thread_row, blocked_by.lock));
    resolve(self, &self->tasks, offsetof(lf_task_row, name));
    resolve(self, &self->findings, offsetof(lf_finding_row, summary));
    resolve(self, &self->findings, offsetof(lf_finding_row, operation));
    resolve(self, &self->findings, offsetof(lf_finding_row, figure));
    resolve(self, &self->findings, offsetof(lf_finding_row, detail));
    resolve(self, &self->members, offsetof(lf_member_row, lock));
    resolve(self, &self->members, offsetof(lf_member_row, taken_at));
    resolve(self, &self->labels, offsetof(lf_label, key));
    resolve(self, &self->labels, offsetof(lf_label, value));
    resolve(self, &self->members, offsetof(lf_member_row, name));
    return true;
}

lf_stack_tree lf_result_tree(const lf_result *self) {
    return (lf_stack_tree){self->frames.items, self->stacks.items, self->frames.count,
                           self->stacks.count};
}

bool lf_result_text(lf_result *self, const char **text) {
    const char *original = *text;
    *text = original ? as_offset(self->text.count) : NULL;
    return !original || lf_array_append(&self->text, original, strlen(original) + 1);
}

static uint32_t copy(lf_array *array, const void *items, size_t count, uint32_t *mark) {
    uint32_t place = array->count;
    if (!*mark && lf_array_append(array, items, count)) {
        *mark = place + 1;
    }
    return *mark - 1;
}

static uint32_t copy_string(lf_result *self, uint32_t string) {
    const lf_stacks *stacks = &self->store->stacks;
    const char *text = lf_stacks_text(stacks, string);
    return copy(&self->text, text, strlen(text) + 1, lf_table_mark(&stacks->strings, string));
}

static uint32_t copy_frame(lf_result *self, uint32_t frame) {
    lf_frame_row *row = lf_table_at(&self->store->stacks.frames, frame);
    if (row->row.mark) {
        return row->row.mark - 1;
    }
    uint32_t function = copy_string(self, row->key.function);
    uint32_t file = copy_string(self, row->key.file);
    lf_frame made = {as_offset(function), as_offset(file), row->key.line, row->key.first_line};
    return function == LF_NONE || file == LF_NONE ? LF_NONE
                                                  : copy(&self->frames, &made, 1, &row->row.mark);
}

uint32_t lf_result_stack(lf_result *self, uint32_t stack) {
    const lf_stacks *stacks = &self->store->stacks;
    uint32_t path[LF_MAX_DEPTH];
    size_t depth = 0;
    for (; stack != LF_NONE && !lf_stacks_node(stacks, stack)->row.mark;
         stack = lf_stacks_node(stacks, stack)->parent) {
        path[depth++] = stack;
    }
    uint32_t place = stack == LF_NONE ? LF_NONE : lf_stacks_node(stacks, stack)->row.mark - 1;
    while (depth) {
        lf_node *node = lf_stacks_node(stacks, path[--depth]);
        lf_profile_stack made = {place, copy_frame(self, node->frame), 0};
        if (made.frame == LF_NONE ||
            (place = copy(&self->stacks, &made, 1, &node->row.mark)) == LF_NONE) {
            return LF_NONE;
        }
    }
    return place;
}

uint32_t lf_result_thread(lf_result *self, uint32_t thread, lf_time skew) {
    uint32_t *mark = lf_table_mark(&self->store->threads, thread);
    if (*mark) {
        return *mark - 1;
    }
    lf_thread_row row = lf_store_thread_row(self->store, thread, skew);
    row.stack = LF_NONE;
    return lf_result_text(self, &row.name) ? copy(&self->threads, &row, 1, mark) : LF_NONE;
}

uint32_t lf_result_labels(lf_result *self, uint32_t set) {
    const lf_label_table *labels = &self->store->labels;
    lf_set_row *row = lf_labels_set(labels, set);
    if (row->row.mark) {
        return row->row.mark - 1;
    }
    lf_label made[LF_MAX_LABELS];
    for (uint32_t i = 0; i < row->pairs.count; i++) {
        uint32_t key = copy_string(self, lf_labels_pair(labels, row->pairs.of[i])->key);
        uint32_t value = copy_string(self, lf_labels_pair(labels, row->pairs.of[i])->value);
        if (key == LF_NONE || value == LF_NONE) {
            return LF_NONE;
        }
        made[i] = (lf_label){as_offset(key), as_offset(value)};
    }
    lf_label_set run = {self->labels.count, row->pairs.count};
    return lf_array_reserve(&self->label_sets, 1) && lf_array_append(&self->labels, made, run.count)
               ? copy(&self->label_sets, &run, 1, &row->row.mark)
               : LF_NONE;
}
