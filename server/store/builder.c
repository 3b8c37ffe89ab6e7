#include "store/builder.h"

#include "store/answer.h"

typedef struct {
    lf_row row;
    uint32_t stack;
    uint32_t thread;
    uint32_t sample;
} pair_row;

typedef struct {
    lf_answer *out;
    lf_store *store;
    const lf_filter *filter;
    lf_modes packed;
    lf_table pairs; /* a stack's samples after its first */
    uint32_t other;
} builder;

/* Room for it has been reserved. */
static uint32_t add_sample(lf_array *samples, uint32_t stack, uint32_t thread) {
    lf_array_append(samples, NULL, 1);
    lf_packed_sample *added = lf_array_at(samples, samples->count - 1);
    added->stack = stack;
    added->thread = thread;
    added->labels = LF_NONE;
    added->state = LF_STATE_COUNT;
    return samples->count - 1;
}

/* Copies a stack along with its first sample, so that its weight always has a place. */
static uint32_t admit(builder *self, uint32_t stack) {
    lf_array *samples = &self->out->samples;
    uint32_t place = lf_array_reserve(samples, 1) ? lf_answer_stack(self->out, stack) : LF_NONE;
    return place == LF_NONE ? LF_NONE : add_sample(samples, place, LF_NONE);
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

static lf_packed_sample *sample_for(builder *self, uint32_t first, uint32_t thread) {
    lf_array *samples = &self->out->samples;
    lf_packed_sample *sample = lf_array_at(samples, first);
    if (sample->thread == LF_NONE || sample->thread == thread) {
        sample->thread = thread;
        return sample;
    }
    uint32_t key[] = {sample->stack, thread};
    uint32_t pair = lf_table_find(&self->pairs, key);
    if (pair == LF_NO_ROW && lf_array_reserve(samples, 1) &&
        (pair = lf_table_add(&self->pairs, key)) != LF_NO_ROW) {
        ((pair_row *)lf_table_at(&self->pairs, pair))->sample = add_sample(samples, key[0], thread);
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

static void add_weights(void *context, lf_key key, lf_weights weights) {
    builder *self = context;
    const lf_stacks *stacks = &self->store->stacks;
    lf_time weight = lf_weight(weights, self->filter->mode);
    if (!weight) {
        return;
    }
    uint32_t first =
        lf_stacks_node(stacks, lf_stacks_shown(stacks, key.stack, self->filter->lines))->next;
    uint32_t place = lf_answer_thread(self->out, key.thread, 0);
    lf_packed_sample *sample = sample_for(self, first, place == LF_NONE ? self->other : place);
    lf_weights_add_packed(sample->weights, self->packed, weights);
    lf_time_add(&((lf_profile_stack *)lf_array_at(&self->out->stacks, sample->stack))->weight,
                weight);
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
    self.pairs = lf_table_of(&self.out->room, sizeof(pair_row), 2 * sizeof(uint32_t));
    uint32_t heaviest = lf_filter_weigh(filter, &store->stacks, source);
    self.other = lf_answer_thread(self.out, LF_OTHER, 0);
    bool ok = self.other != LF_NONE && admit_stacks(&self, heaviest);
    if (ok) {
        source.pour(source.context, (lf_sink){add_weights, &self});
        drop_idle_other(self.out);
    }
    lf_table_release(&self.pairs);
    lf_status status = lf_answer_finish(self.out, ok, profile);
    if (status == LF_OK) {
        (*profile)->mode = filter->mode;
        (*profile)->packed = self.packed;
        (*profile)->lines = filter->lines;
    }
    return status;
}
