/* The samples of a saved file that a query picks, and the threads, labels and stacks of those. */
#include "formats/load/state.h"
#include "model/enum_names.h"
#include "model/weights.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_IN_ALL ((lf_weight)1 << 62)

/* The file's rows. In each, `index` is LF_NONE until a sample that passes the filters uses the row,
 * then 0, and in the end the row's index in the profile. */
typedef struct {
    lf_thread_row row;
    bool passes;
    uint32_t index;
} thread_entry;

typedef struct {
    lf_label_set set;
    bool passes;
    uint32_t index;
} labels_entry;

typedef struct {
    lf_frame frame;
    uint32_t index;
} frame_entry;

typedef struct {
    uint32_t parent;
    uint32_t frame;
    uint32_t depth;
    uint32_t index;
} stack_entry;

typedef struct {
    lf_loader *loader;
    lf_profile *profile;
    thread_entry *threads;
    labels_entry *labels;
    frame_entry *frames;
    stack_entry *stacks;
    lf_sample *samples;
    uint32_t thread_count, labels_count, frame_count, stack_count, sample_count;
} reading;

static void read_threads(reading *self, lf_items items) {
    lf_loader *loader = self->loader;
    const char *wanted = loader->query->thread;
    self->threads = lf_load_alloc(loader, items.count, sizeof *self->threads);
    LF_EACH_ROW(loader, item, items, "threads") {
        lf_thread_row row = {.stack = LF_NONE};
        row.pid = lf_field_number(loader, item, "pid");
        row.id = lf_field_number(loader, item, "id");
        row.name = lf_field_text(loader, item, "name");
        char id[16];
        snprintf(id, sizeof id, "%" PRIu32, row.id);
        bool passes = !wanted || !strcmp(wanted, id) || !strcmp(wanted, row.name);
        self->threads[self->thread_count++] =
            (thread_entry){row, passes && lf_load_wants(loader, row.pid), LF_NONE};
    }
}

static void read_labels(reading *self, lf_items items) {
    lf_loader *loader = self->loader;
    const char *wanted = loader->query->label;
    uint32_t count = 0;
    LF_EACH_ROW(loader, item, items, "labels") {
        lf_load_check(loader, cJSON_IsObject(item), "the set", "an object");
        count += (uint32_t)cJSON_GetArraySize(item);
    }
    lf_label *labels = lf_load_alloc(loader, count, sizeof *labels);
    self->labels = lf_load_alloc(loader, items.count, sizeof *self->labels);
    self->profile->labels = labels;
    count = 0;
    LF_EACH_ROW(loader, item, items, "labels") {
        labels_entry entry = {.set.first = count, .passes = !wanted, .index = LF_NONE};
        for (const cJSON *pair = item->child; pair; pair = pair->next, count++) {
            bool is_text = lf_load_check(loader, cJSON_IsString(pair), "each value", "text");
            labels[count].key = lf_load_intern(loader, pair->string);
            labels[count].value = lf_load_intern(loader, is_text ? pair->valuestring : "");
            entry.passes = entry.passes || lf_label_matches(labels[count], wanted);
        }
        entry.set.count = count - entry.set.first;
        lf_load_check(loader, entry.set.count - 1 < 4 * LF_MAX_LABELS, "the set", "1 to 64 labels");
        self->labels[self->labels_count++] = entry;
    }
}

static void read_frames(reading *self, lf_items items) {
    lf_loader *loader = self->loader;
    self->frames = lf_load_alloc(loader, items.count, sizeof *self->frames);
    LF_EACH_ROW(loader, item, items, "frames") {
        lf_frame frame = lf_load_frame(loader, item);
        if (!self->profile->lines && !lf_frame_is_native(&frame) && lf_field(item, "first_line")) {
            frame.line = lf_first_line_of(&frame);
        }
        self->frames[self->frame_count++] = (frame_entry){frame, LF_NONE};
    }
}

/* -1 gives LF_NONE. */
static uint32_t index_of(lf_loader *loader, const cJSON *item, const char *name, int64_t least,
                         uint32_t count) {
    return (uint32_t)lf_item_whole(loader, item, name, least, (int64_t)count - 1);
}

static void read_stacks(reading *self, lf_items items) {
    lf_loader *loader = self->loader;
    self->stacks = lf_load_alloc(loader, items.count, sizeof *self->stacks);
    LF_EACH_ROW(loader, item, items, "stacks") {
        lf_load_check(loader, cJSON_IsArray(item), "the stack", "[parent, frame]");
        stack_entry entry = {.index = LF_NONE};
        entry.parent = index_of(loader, cJSON_GetArrayItem(item, 0), "the parent", -1, loader->row);
        entry.frame =
            index_of(loader, cJSON_GetArrayItem(item, 1), "the frame", 0, self->frame_count);
        entry.depth = entry.parent == LF_NONE ? 1 : self->stacks[entry.parent].depth + 1;
        lf_load_check(loader, entry.depth <= LF_MAX_DEPTH, "the stack",
                      "at most 1,024 frames deep");
        self->stacks[self->stack_count++] = entry;
    }
}

static lf_sample read_sample(reading *self, const cJSON *item, const char *const *fields) {
    lf_loader *loader = self->loader;
    lf_sample sample = {.labels = LF_NONE, .state = LF_STATE_COUNT};
    sample.stack = index_of(loader, lf_field(item, "stack"), "stack", 0, self->stack_count);
    sample.thread = index_of(loader, lf_field(item, "thread"), "thread", 0, self->thread_count);
    if (lf_field(item, "labels")) {
        sample.labels =
            index_of(loader, lf_field(item, "labels"), "labels", -1, self->labels_count);
    }
    if (lf_field(item, "state")) {
        unsigned state = lf_field_word(loader, item, "state", lf_state_names);
        sample.state = (uint8_t)(state < LF_STATE_COUNT ? state : LF_STATE_WAITING);
    }
    lf_modes packed = lf_modes_of(self->profile->mode);
    unsigned modes = self->profile->modes | lf_mode_bits(packed.first + packed.count - 1);
    bool has_awaits = lf_query_has_awaits(loader->query) && modes & lf_mode_bits(LF_MODE_WALL);
    modes |= has_awaits ? lf_mode_bits(LF_MODE_AWAITS) : 0;
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        if (modes & lf_mode_bits(mode) &&
            (mode <= LF_MODE_NESTED_TASKS || lf_field(item, fields[mode]))) {
            sample.weights.of[mode] = (lf_weight)lf_field_count(loader, item, fields[mode]);
        }
    }
    sample.weights = has_awaits ? lf_weights_with_awaits(sample.weights) : sample.weights;
    return sample;
}

static bool passes(const reading *self, lf_sample sample) {
    const lf_query *query = self->loader->query;
    return self->threads[sample.thread].passes &&
           lf_weight_in(sample.weights, self->profile->mode) &&
           (!query->by_state || sample.state == query->state) &&
           (sample.labels == LF_NONE ? !query->label : self->labels[sample.labels].passes);
}

static void list_available_values(reading *self, lf_sample sample) {
    lf_filter_values *available = self->profile->available;
    const lf_thread_row *thread = &self->threads[sample.thread].row;
    const char *wanted = self->loader->query->label;
    if (thread->pid) {
        lf_filter_values_add_number(&available[LF_FILTER_PID], thread->pid);
    }
    lf_filter_values_add(&available[LF_FILTER_THREAD], thread->name);
    if (sample.state < LF_STATE_COUNT) {
        lf_filter_values_add(&available[LF_FILTER_STATE], lf_state_names[sample.state]);
    }
    lf_label_set set =
        sample.labels == LF_NONE ? (lf_label_set){0} : self->labels[sample.labels].set;
    for (uint32_t i = set.first; wanted && i < set.first + set.count; i++) {
        lf_label label = self->profile->labels[i];
        lf_filter_values_add_label(&available[LF_FILTER_LABEL], wanted, label.key, label.value);
    }
}

static void read_samples(reading *self, lf_items items, const char *const *fields) {
    lf_loader *loader = self->loader;
    self->samples = lf_load_alloc(loader, items.count, sizeof *self->samples);
    lf_weight room = MOST_IN_ALL;
    LF_EACH_ROW(loader, item, items, "samples") {
        lf_sample sample = read_sample(self, item, fields);
        room -= lf_weight_in(sample.weights, LF_MODE_ALL);
        lf_load_check(loader, room >= 0, "the weights so far", "less than 100,000 years");
        if (loader->status || !passes(self, sample)) {
            if (!loader->status && !self->sample_count &&
                lf_weight_in(sample.weights, LF_MODE_ALL)) {
                list_available_values(self, sample);
            }
            continue;
        }
        sample.labels = self->profile->split ? sample.labels : LF_NONE;
        sample.state = self->profile->split ? sample.state : LF_STATE_COUNT;
        self->samples[self->sample_count++] = sample;
        self->threads[sample.thread].index = 0;
        if (sample.labels != LF_NONE) {
            self->labels[sample.labels].index = 0;
        }
        for (uint32_t at = sample.stack; at != LF_NONE && self->stacks[at].index;
             at = self->stacks[at].parent) {
            self->stacks[at].index = self->frames[self->stacks[at].frame].index = 0;
        }
    }
}

static void keep_threads_and_labels(reading *self) {
    lf_profile *profile = self->profile;
    lf_thread_row *threads = lf_load_alloc(self->loader, self->thread_count, sizeof *threads);
    lf_label_set *sets = lf_load_alloc(self->loader, self->labels_count, sizeof *sets);
    for (uint32_t i = 0; threads && i < self->thread_count; i++) {
        if (self->threads[i].index != LF_NONE) {
            threads[self->threads[i].index = profile->thread_count++] = self->threads[i].row;
        }
    }
    for (uint32_t i = 0; sets && i < self->labels_count; i++) {
        if (self->labels[i].index != LF_NONE) {
            sets[self->labels[i].index = profile->label_set_count++] = self->labels[i].set;
        }
    }
    profile->threads = threads;
    profile->label_sets = sets;
}

/* Without lines, several of the file's frames and stacks become one. */
static lf_profile_stack *keep_stacks(reading *self) {
    for (frame_entry *each = self->frames; each < self->frames + self->frame_count; each++) {
        each->index = each->index ? LF_NONE : lf_tree_frame(self->loader, each->frame);
    }
    for (stack_entry *each = self->stacks; each < self->stacks + self->stack_count; each++) {
        if (each->index != LF_NONE) {
            uint32_t parent = each->parent == LF_NONE ? LF_NONE : self->stacks[each->parent].index;
            each->index = lf_tree_stack(self->loader, parent, self->frames[each->frame].index);
        }
    }
    return lf_tree_finish(self->loader, &self->profile->tree);
}

static void keep_samples(reading *self, lf_profile_stack *stacks) {
    lf_loader *loader = self->loader;
    lf_profile *profile = self->profile;
    lf_modes modes = lf_modes_of(profile->mode);
    size_t size = lf_packed_sample_size(modes);
    char *rows = lf_load_alloc(loader, self->sample_count, size);
    lf_table seen =
        lf_table_of(loader->budget, sizeof(lf_row) + sizeof(uint32_t[4]), sizeof(uint32_t[4]));
    for (uint32_t i = 0; !loader->status && i < self->sample_count; i++) {
        lf_sample sample = self->samples[i];
        uint32_t labels = sample.labels == LF_NONE ? LF_NONE : self->labels[sample.labels].index;
        uint32_t key[] = {self->stacks[sample.stack].index, self->threads[sample.thread].index,
                          labels, sample.state};
        uint32_t index = lf_table_intern(&seen, key);
        if (lf_load_check_memory(loader, index != LF_NO_ROW)) {
            lf_packed_sample *row = (void *)(rows + index * size);
            row->stack = key[0];
            row->thread = key[1];
            row->labels = labels;
            row->state = sample.state;
            lf_weights_add_packed(row->weights, modes, sample.weights);
            stacks[row->stack].weight += lf_weight_in(sample.weights, profile->mode);
        }
    }
    profile->samples = rows;
    profile->packed = modes;
    profile->sample_count = seen.rows.count;
    lf_table_release(&seen);
}

void lf_load_samples(lf_loader *loader, const cJSON *root, const char *const *fields,
                     lf_profile *profile) {
    reading self = {.loader = loader, .profile = profile};
    read_threads(&self, lf_field_items(loader, root, "threads"));
    if (lf_field(root, "labels")) {
        read_labels(&self, lf_field_items(loader, root, "labels"));
    }
    read_frames(&self, lf_field_items(loader, root, "frames"));
    read_stacks(&self, lf_field_items(loader, root, "stacks"));
    read_samples(&self, lf_field_items(loader, root, "samples"), fields);
    if (!loader->status) {
        keep_threads_and_labels(&self);
        keep_samples(&self, keep_stacks(&self));
    }
}
