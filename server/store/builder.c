#include "store/builder.h"

/* While a profile is built, the mark of a string, frame, node or thread in the store is one more
 * than the place of its copy. */

enum { LEAST_ROOM = 64 << 10 };

typedef struct {
    lf_profile profile; /* first, so that a profile leads back here */
    lf_budget *payer;
    lf_budget room; /* taken from `payer`; running out of it is what makes a profile degrade */
    size_t taken;
    lf_array text;
    lf_array frames;
    lf_array stacks;
    lf_array threads;
    lf_array samples;
} owner;

/* Text moves as it grows, so rows hold offsets until the end. */
static const char *as_offset(uint32_t offset) {
    return (const char *)(uintptr_t)offset;
}

static void resolve(const owner *self, const char **text) {
    *text = lf_array_at(&self->text, (uint32_t)(uintptr_t)*text);
}

typedef struct {
    lf_row row;
    uint32_t stack;
    uint32_t thread;
    uint32_t sample;
} pair_row;

typedef struct {
    owner *out;
    lf_store *store;
    const lf_filter *filter;
    lf_table pairs; /* a stack's samples after its first */
    uint32_t other;
} builder;

void lf_profile_free(lf_profile *profile) {
    owner *self = (owner *)profile;
    if (self) {
        lf_array_release(&self->text);
        lf_array_release(&self->frames);
        lf_array_release(&self->stacks);
        lf_array_release(&self->threads);
        lf_array_release(&self->samples);
        lf_budget_give(self->payer, self->taken);
        lf_free(self->payer, self);
    }
}

static owner *new_owner(lf_budget *payer) {
    size_t limit = payer->limit;
    size_t used = payer->used;
    size_t room = limit > used ? (limit - used) / 2 : 0;
    room = room < LF_STORE_MAX_BYTES ? room : LF_STORE_MAX_BYTES;
    owner *self = room < LEAST_ROOM ? NULL : lf_alloc(payer, sizeof *self);
    if (!self || !lf_budget_take(payer, room)) {
        lf_free(payer, self);
        return NULL;
    }
    self->payer = payer;
    self->taken = room;
    lf_budget_init(&self->room, room);
    self->text = lf_array_of(&self->room, 1);
    self->frames = lf_array_of(&self->room, sizeof(lf_frame));
    self->stacks = lf_array_of(&self->room, sizeof(lf_profile_stack));
    self->threads = lf_array_of(&self->room, sizeof(lf_thread_row));
    self->samples = lf_array_of(&self->room, sizeof(lf_sample));
    return self;
}

static lf_status finish(owner *self, bool ok, lf_profile **result) {
    if (!ok) {
        lf_profile_free(&self->profile);
        return LF_NO_MEMORY;
    }
    lf_array *arrays[] = {&self->text, &self->frames, &self->stacks, &self->threads,
                          &self->samples};
    for (size_t i = 0; i < sizeof arrays / sizeof(lf_array *); i++) {
        lf_array_trim(arrays[i]);
    }
    lf_budget_give(self->payer, self->taken - self->room.used);
    self->taken = self->room.used;

    lf_frame *frames = self->frames.items;
    for (uint32_t i = 0; i < self->frames.count; i++) {
        resolve(self, &frames[i].function);
        resolve(self, &frames[i].file);
    }
    lf_thread_row *threads = self->threads.items;
    for (uint32_t i = 0; i < self->threads.count; i++) {
        resolve(self, &threads[i].name);
    }
    self->profile = (lf_profile){
        .threads = threads,
        .frames = frames,
        .stacks = self->stacks.items,
        .samples = self->samples.items,
        .thread_count = self->threads.count,
        .frame_count = self->frames.count,
        .stack_count = self->stacks.count,
        .sample_count = self->samples.count,
    };
    *result = &self->profile;
    return LF_OK;
}

/* Each of the copy functions returns the place of the copy, or LF_NONE without room. */
static uint32_t copy(lf_array *array, const void *items, size_t count, uint32_t *mark) {
    uint32_t place = array->count;
    if (!*mark && lf_array_append(array, items, count)) {
        *mark = place + 1;
    }
    return *mark - 1;
}

static uint32_t copy_string(builder *self, uint32_t string) {
    const lf_stacks *stacks = &self->store->stacks;
    const char *text = lf_stacks_text(stacks, string);
    return copy(&self->out->text, text, strlen(text) + 1, lf_table_mark(&stacks->strings, string));
}

static uint32_t copy_frame(builder *self, uint32_t frame) {
    lf_frame_row *row = lf_table_at(&self->store->stacks.frames, frame);
    if (row->row.mark) {
        return row->row.mark - 1;
    }
    uint32_t function = copy_string(self, row->key.function);
    uint32_t file = copy_string(self, row->key.file);
    lf_frame made = {as_offset(function), as_offset(file), row->key.line, row->key.first_line};
    return function == LF_NONE || file == LF_NONE
               ? LF_NONE
               : copy(&self->out->frames, &made, 1, &row->row.mark);
}

static uint32_t copy_stack(builder *self, uint32_t stack) {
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
            (place = copy(&self->out->stacks, &made, 1, &node->row.mark)) == LF_NONE) {
            return LF_NONE;
        }
    }
    return place;
}

static uint32_t copy_thread(builder *self, uint32_t thread, lf_time skew) {
    uint32_t *mark = lf_table_mark(&self->store->threads, thread);
    if (*mark) {
        return *mark - 1;
    }
    lf_thread_row row = lf_store_thread_row(self->store, thread, skew);
    uint32_t name = copy(&self->out->text, row.name, strlen(row.name) + 1, &(uint32_t){0});
    row.name = as_offset(name);
    row.stack = LF_NONE;
    return name == LF_NONE ? LF_NONE : copy(&self->out->threads, &row, 1, mark);
}

/* Copies a stack along with its first sample, so that its weight always has a place. */
static uint32_t admit(builder *self, uint32_t stack) {
    lf_array *samples = &self->out->samples;
    lf_sample sample = {.thread = LF_NONE};
    if (!lf_array_reserve(samples, 1) || (sample.stack = copy_stack(self, stack)) == LF_NONE) {
        return LF_NONE;
    }
    return copy(samples, &sample, 1, &(uint32_t){0});
}

/* Leaves in each node's `next` the sample that its weight goes to. */
static bool admit_stacks(builder *self, uint32_t heaviest) {
    const lf_stacks *stacks = &self->store->stacks;
    owner *out = self->out;
    out->room.limit = out->taken / 4 * 3; /* the rest is for [overflow] and threads */
    uint32_t stack = heaviest;
    bool has_overflow = false;
    while (stack != LF_NONE) {
        uint32_t sample = admit(self, stack);
        if (sample == LF_NONE) {
            break;
        }
        has_overflow |= stack == LF_OVERFLOW;
        lf_node *node = lf_stacks_node(stacks, stack);
        stack = node->next;
        node->next = sample;
    }
    out->room.limit = out->taken;
    if (stack == LF_NONE) {
        return true;
    }
    uint32_t overflow =
        has_overflow ? lf_stacks_node(stacks, LF_OVERFLOW)->next : admit(self, LF_OVERFLOW);
    while (stack != LF_NONE) {
        lf_node *node = lf_stacks_node(stacks, stack);
        stack = node->next;
        node->next = overflow;
    }
    return overflow != LF_NONE;
}

static lf_sample *sample_for(builder *self, uint32_t first, uint32_t thread) {
    lf_array *samples = &self->out->samples;
    lf_sample *sample = lf_array_at(samples, first);
    if (sample->thread == LF_NONE || sample->thread == thread) {
        sample->thread = thread;
        return sample;
    }
    lf_sample added = {.stack = sample->stack, .thread = thread};
    uint32_t key[] = {added.stack, thread};
    uint32_t pair = lf_table_find(&self->pairs, key);
    if (pair == LF_NO_ROW && lf_array_reserve(samples, 1) &&
        (pair = lf_table_add(&self->pairs, key)) != LF_NO_ROW) {
        ((pair_row *)lf_table_at(&self->pairs, pair))->sample = samples->count;
        lf_array_append(samples, &added, 1);
    }
    if (pair == LF_NO_ROW) {
        key[1] = self->other;
        pair = lf_table_find(&self->pairs, key);
    }
    if (pair != LF_NO_ROW) {
        return lf_array_at(samples, ((pair_row *)lf_table_at(&self->pairs, pair))->sample);
    }
    /* Two threads must share the first sample, so it belongs to neither. */
    sample = lf_array_at(samples, first);
    sample->thread = self->other;
    return sample;
}

static void add_weights(void *context, uint32_t stack, uint32_t thread, lf_weights weights) {
    builder *self = context;
    const lf_stacks *stacks = &self->store->stacks;
    lf_time weight = lf_weight(weights, self->filter->mode);
    if (!weight) {
        return;
    }
    uint32_t first =
        lf_stacks_node(stacks, lf_stacks_shown(stacks, stack, self->filter->lines))->next;
    uint32_t place = copy_thread(self, thread, 0);
    lf_sample *sample = sample_for(self, first, place == LF_NONE ? self->other : place);
    lf_weights_add(&sample->weights, lf_weights_in(weights, self->filter->mode));
    lf_time_add(&((lf_profile_stack *)lf_array_at(&self->out->stacks, sample->stack))->weight,
                weight);
}

/* [other] is copied first in case room runs out. If it got no weight, it is taken out again. */
static void drop_idle_other(owner *out) {
    lf_sample *samples = out->samples.items;
    for (uint32_t i = 0; i < out->samples.count; i++) {
        if (samples[i].thread == 0) {
            return;
        }
    }
    for (uint32_t i = 0; i < out->samples.count; i++) {
        samples[i].thread--;
    }
    memmove(out->threads.items, lf_array_at(&out->threads, 1),
            --out->threads.count * sizeof(lf_thread_row));
}

lf_status lf_build_profile(lf_store *store, const lf_filter *filter, lf_source source,
                           lf_budget *budget, lf_profile **profile) {
    builder self = {.out = new_owner(budget), .store = store, .filter = filter};
    if (!self.out) {
        return LF_NO_MEMORY;
    }
    self.pairs = lf_table_of(&self.out->room, sizeof(pair_row), 2 * sizeof(uint32_t));
    uint32_t heaviest = lf_filter_weigh(filter, &store->stacks, source);
    lf_table_mark_all(&store->threads, 0);
    self.other = copy_thread(&self, LF_OTHER, 0);
    bool ok = self.other != LF_NONE && admit_stacks(&self, heaviest);
    if (ok) {
        source.pour(source.context, (lf_sink){add_weights, &self});
        drop_idle_other(self.out);
    }
    lf_table_release(&self.pairs);
    lf_status status = finish(self.out, ok, profile);
    if (status == LF_OK) {
        (*profile)->mode = filter->mode;
        (*profile)->lines = filter->lines;
    }
    return status;
}

lf_status lf_build_thread_list(lf_store *store, lf_budget *budget, lf_profile **profile) {
    builder self = {.out = new_owner(budget), .store = store};
    if (!self.out) {
        return LF_NO_MEMORY;
    }
    lf_stacks_clear_scratch(&store->stacks);
    lf_table_mark_all(&store->threads, 0);
    lf_time skew = lf_clock_skew();
    uint32_t overflow = copy_stack(&self, LF_OVERFLOW);
    bool ok = overflow != LF_NONE;
    /* Every row first: a list may lack stacks, but no thread. */
    for (uint32_t i = 0; ok && i < store->live.count; i++) {
        uint32_t thread = lf_store_live(store, i);
        ok = !lf_store_thread(store, thread)->listed || copy_thread(&self, thread, skew) != LF_NONE;
    }
    for (uint32_t i = 0; ok && i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_thread(store, lf_store_live(store, i));
        if (thread->listed && thread->position.stack != LF_NONE) {
            uint32_t stack = copy_stack(&self, thread->position.stack);
            lf_thread_row *row = lf_array_at(&self.out->threads, thread->row.mark - 1);
            row->stack = stack == LF_NONE ? overflow : stack;
        }
    }
    return finish(self.out, ok, profile);
}
