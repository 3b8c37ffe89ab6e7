#include "store/builder.h"

#include "store/answer.h"

/* Enough to add the folded set of labels to arrays of any size. */
static size_t folded_room(const lf_answer *out) {
    return out->taken / 128 + 1024;
}

/* Beside its stack, what tells a sample from the others. `labels` is the store's id. */
typedef struct {
    uint32_t thread;
    uint32_t labels;
    uint8_t state;
} facets;

typedef struct {
    lf_row row;
    uint64_t key;
    uint32_t sample;
} pair_row;

typedef struct {
    lf_answer *out;
    lf_store *store;
    const lf_filter *filter;
    lf_modes packed;
    lf_table pairs; /* a stack's samples after its first */
    uint32_t other;
    bool is_full;
} builder;

/* Room for it has been reserved. */
static uint32_t add_sample(lf_array *samples, uint32_t stack, facets of) {
    lf_array_append(samples, NULL, 1);
    lf_packed_sample *added = lf_array_at(samples, samples->count - 1);
    added->stack = stack;
    added->thread = of.thread;
    added->labels = of.labels;
    added->state = of.state;
    return samples->count - 1;
}

/* Copies a stack along with its first sample, so that its weight always has a place. */
static uint32_t admit(builder *self, uint32_t stack) {
    lf_array *samples = &self->out->samples;
    uint32_t place = lf_array_reserve(samples, 1) ? lf_answer_stack(self->out, stack) : LF_NONE;
    return place == LF_NONE ? LF_NONE : add_sample(samples, place, (facets){.thread = LF_NONE});
}

/* Leaves in each node's `next` the sample that its weight goes to. */
static bool admit_stacks(builder *self, uint32_t heaviest) {
    const lf_stacks *stacks = &self->store->stacks;
    lf_answer *out = self->out;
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
    out->room.limit = out->taken - folded_room(out);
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

/* An answer has fewer than 2^22 samples or threads, and the store fewer than 2^17 sets. */
static uint64_t key_of(uint32_t first, facets of) {
    return (uint64_t)first << 42 | (uint64_t)of.thread << 20 | of.labels << 3 | of.state;
}

static lf_packed_sample *later_sample(builder *self, uint32_t first, facets of) {
    lf_array *samples = &self->out->samples;
    uint64_t key = key_of(first, of);
    uint32_t pair = lf_table_find(&self->pairs, &key);
    if (pair == LF_NO_ROW) {
        self->is_full = self->is_full || !lf_array_reserve(samples, 1) ||
                        (pair = lf_table_add(&self->pairs, &key)) == LF_NO_ROW;
        if (self->is_full) {
            return NULL;
        }
        uint32_t stack = ((lf_packed_sample *)lf_array_at(samples, first))->stack;
        ((pair_row *)lf_table_at(&self->pairs, pair))->sample = add_sample(samples, stack, of);
    }
    return lf_array_at(samples, ((pair_row *)lf_table_at(&self->pairs, pair))->sample);
}

static lf_packed_sample *sample_for(builder *self, uint32_t first, facets of) {
    lf_packed_sample *sample = lf_array_at(&self->out->samples, first);
    if (sample->thread == LF_NONE) {
        *sample = (lf_packed_sample){sample->stack, of.thread, of.labels, of.state};
    }
    if (sample->thread == of.thread && sample->labels == of.labels && sample->state == of.state) {
        return sample;
    }
    lf_packed_sample *later = later_sample(self, first, of);
    if (later) {
        return later;
    }
    /* They must share the first sample, so it keeps only what they have in common. */
    sample = lf_array_at(&self->out->samples, first);
    sample->thread = sample->thread == of.thread ? of.thread : self->other;
    sample->labels = sample->labels == of.labels ? of.labels : LF_FOLDED_LABELS;
    sample->state = sample->state == of.state ? of.state : LF_STATE_COUNT;
    return sample;
}

static facets facets_of(builder *self, lf_key key) {
    key = lf_filter_split(self->filter, key);
    uint32_t thread = lf_answer_thread(self->out, key.thread, 0);
    bool fits =
        key.labels <= LF_FOLDED_LABELS || lf_answer_labels(self->out, key.labels) != LF_NONE;
    return (facets){thread == LF_NONE ? self->other : thread, fits ? key.labels : LF_FOLDED_LABELS,
                    (uint8_t)key.state};
}

static void add_weights(void *context, lf_key key, lf_weights weights) {
    builder *self = context;
    const lf_stacks *stacks = &self->store->stacks;
    lf_time weight = lf_weight(weights, self->filter->mode);
    if (!weight) {
        return;
    }
    uint32_t first =
        lf_stacks_node(stacks, lf_stacks_shown(stacks, key.stack, self->filter->lines))->next;
    lf_packed_sample *sample = sample_for(self, first, facets_of(self, key));
    lf_weights_add_packed(sample->weights, self->packed, weights);
    lf_time_add(&((lf_profile_stack *)lf_array_at(&self->out->stacks, sample->stack))->weight,
                weight);
}

/* Gives the samples the places of their labels. Room for the folded set was kept for this. */
static bool place_labels(lf_answer *out) {
    bool ok = true;
    for (uint32_t i = 0; i < out->samples.count; i++) {
        uint32_t *labels = &((lf_packed_sample *)lf_array_at(&out->samples, i))->labels;
        bool has_some = *labels != LF_NO_LABELS;
        *labels = has_some ? lf_answer_labels(out, *labels) : LF_NONE;
        ok &= !has_some || *labels != LF_NONE;
    }
    return ok;
}

/* [other] is copied first in case room runs out. If it got no weight, it is taken out again. */
static void drop_idle_other(lf_answer *out) {
    for (uint32_t i = 0; i < out->samples.count; i++) {
        if (((lf_packed_sample *)lf_array_at(&out->samples, i))->thread == 0) {
            return;
        }
    }
    for (uint32_t i = 0; i < out->samples.count; i++) {
        ((lf_packed_sample *)lf_array_at(&out->samples, i))->thread--;
    }
    memmove(out->threads.items, lf_array_at(&out->threads, 1),
            --out->threads.count * sizeof(lf_thread_row));
}

lf_status lf_build_profile(lf_store *store, const lf_filter *filter, lf_source source,
                           lf_budget *budget, lf_profile **profile) {
    builder self = {.out = lf_answer_new(store, budget), .store = store, .filter = filter};
    if (!self.out) {
        return LF_NO_MEMORY;
    }
    self.packed = lf_modes_of(filter->mode);
    if (filter->mode == LF_MODE_ALL && !store->has_task_time) {
        self.packed.count = LF_MODE_TASKS;
    }
    self.out->samples = lf_array_of(&self.out->room, lf_packed_sample_size(self.packed));
    self.pairs = lf_table_of(&self.out->room, sizeof(pair_row), sizeof(uint64_t));
    lf_table_mark_all(&store->threads, 0);
    lf_table_mark_all(&store->labels.sets, 0);
    uint32_t heaviest = lf_filter_weigh(filter, &store->stacks, source);
    self.other = lf_answer_thread(self.out, LF_OTHER, 0);
    bool ok = self.other != LF_NONE && admit_stacks(&self, heaviest);
    if (ok) {
        /* All that passes the filter is that process's. */
        lf_thread_row *other = lf_array_at(&self.out->threads, self.other);
        other->pid = filter->pid ? filter->pid : other->pid;
        source.pour(source.context, (lf_sink){add_weights, &self});
        drop_idle_other(self.out);
    }
    lf_table_release(&self.pairs);
    lf_array_trim(&self.out->samples);
    self.out->room.limit = self.out->taken;
    ok = ok && place_labels(self.out);
    lf_status status = lf_answer_finish(self.out, ok, profile);
    if (status == LF_OK) {
        (*profile)->mode = filter->mode;
        (*profile)->packed = self.packed;
        (*profile)->lines = filter->lines;
        (*profile)->split = filter->split;
    }
    return status;
}
