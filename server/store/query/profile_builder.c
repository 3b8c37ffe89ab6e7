#include "store/query/profile_builder.h"

#include "base/hash.h"
#include "store/query/result.h"

/* Enough to add the folded set of labels to arrays of any size. */
static size_t folded_room(const lf_result *out) {
    return out->taken / 128 + 1024;
}

/* How many modes a sample of the second run skips. */
enum { SECOND_RUN = LF_MODE_ALL - LF_RUN };

/* What tells a sample from the others. `labels` is the store's id. */
typedef struct {
    uint32_t stack; /* its place in the result */
    uint32_t thread;
    uint32_t labels;
    uint8_t state;
    uint8_t skipped; /* 0 or SECOND_RUN */
} sample_key;

/* A row of the store on its way to its sample. */
typedef struct {
    sample_key key;
    uint32_t stored_stack;
    uint32_t first; /* the first sample of its stack and run */
    uint32_t hash;
    lf_weight weights[LF_RUN]; /* packed */
} queued_row;

/* Rows are taken so many at a time. Each leads through several tables that are far larger than the
 * cache, and only so can the processor wait for all of them at once. */
enum { QUEUE_SIZE = 64, FEWEST_SLOTS = 256 };

typedef struct {
    lf_result *out;
    lf_store *store;
    const lf_filter *filter;
    lf_modes packed;
    uint32_t firsts; /* the samples before this are each the first of their stack and run */
    lf_array slots;  /* a hash index of the others, with 0 for none; its size is a power of two */
    uint32_t other;
    bool has_second_run, is_full;
    size_t second_run_left; /* how many later samples it may still have */
    uint32_t waiting;
    queued_row queue[QUEUE_SIZE];
} builder;

static void set_key(lf_packed_sample *sample, const sample_key *key) {
    *sample = (lf_packed_sample){key->stack, key->thread, key->labels, key->state, key->skipped};
}

/* Room for it has been reserved. */
static uint32_t add_sample(lf_array *samples, const sample_key *key) {
    lf_array_append(samples, NULL, 1);
    set_key(lf_array_at(samples, samples->count - 1), key);
    return samples->count - 1;
}

static int runs_of(const builder *self, const lf_node *node) {
    return self->has_second_run ? node->weight & LF_IN_BOTH_RUNS : LF_IN_FIRST_RUN;
}

/* Copies a stack along with a sample for each of its runs, so that its weights always have a place.
 * Returns the first of those samples, or LF_NONE. */
static uint32_t admit(builder *self, uint32_t stack, int runs) {
    lf_array *samples = &self->out->samples;
    uint32_t first = samples->count;
    uint32_t place = lf_array_reserve(samples, 2) ? lf_result_stack(self->out, stack) : LF_NONE;
    if (place == LF_NONE) {
        return LF_NONE;
    }
    if (runs & LF_IN_FIRST_RUN) {
        add_sample(samples, &(sample_key){place, .thread = LF_NONE});
    }
    if (runs & LF_IN_SECOND_RUN) {
        add_sample(samples, &(sample_key){place, .thread = LF_NONE, .skipped = SECOND_RUN});
    }
    return first;
}

/* Leaves in each node's `next` the first sample that its weights go to. */
static bool admit_stacks(builder *self, uint32_t heaviest) {
    const lf_stacks *stacks = &self->store->stacks;
    lf_result *out = self->out;
    out->room.limit = out->taken / 4 * 3; /* the rest is for [overflow] and threads */
    bool is_full = false;
    uint32_t merged = LF_NONE; /* a list of the stacks that become [overflow], itself among them */
    int merged_runs = 0;
    for (uint32_t stack = heaviest, lighter; stack != LF_NONE; stack = lighter) {
        lf_node *node = lf_stacks_node(stacks, stack);
        lighter = node->next;
        if (stack != LF_OVERFLOW && !is_full) {
            node->next = admit(self, stack, runs_of(self, node));
            is_full = node->next == LF_NONE;
        }
        if (stack == LF_OVERFLOW || is_full) {
            node->next = merged;
            merged = stack;
            merged_runs |= runs_of(self, node);
        }
    }
    out->room.limit = out->taken - folded_room(out);
    if (merged == LF_NONE) {
        return true;
    }
    uint32_t overflow = admit(self, LF_OVERFLOW, merged_runs);
    while (merged != LF_NONE) {
        lf_node *node = lf_stacks_node(stacks, merged);
        merged = node->next;
        node->next = overflow;
    }
    return overflow != LF_NONE;
}

static lf_packed_sample *sample_at(const builder *self, uint32_t index) {
    return lf_array_at(&self->out->samples, index);
}

/* From the first sample of a stack, which must have weights in that run. */
static inline uint32_t first_of_run(const builder *self, uint32_t first, uint8_t skipped) {
    return first + (sample_at(self, first)->skipped < skipped);
}

static inline bool has_key(const lf_packed_sample *sample, const sample_key *key) {
    return !((sample->stack ^ key->stack) | (sample->thread ^ key->thread) |
             (sample->labels ^ key->labels) | (sample->state ^ key->state) |
             (sample->skipped ^ key->skipped));
}

static inline uint32_t hash_of(const sample_key *key) {
    return (uint32_t)lf_hash_word((uint64_t)key->stack << 32 | key->thread,
                                  key->labels << 4 | !key->skipped << 3 | key->state);
}

static inline uint32_t *slot_at(const builder *self, uint32_t hash) {
    return (uint32_t *)self->slots.items + (hash & (self->slots.count - 1));
}

/* The slot that has the sample with this key, or the empty one in which it belongs. */
static inline uint32_t *find_slot(const builder *self, const sample_key *key, uint32_t hash) {
    while (*slot_at(self, hash) && !has_key(sample_at(self, *slot_at(self, hash)), key)) {
        hash++;
    }
    return slot_at(self, hash);
}

static bool grow_index(builder *self) {
    lf_array *slots = &self->slots;
    if (!lf_array_append(slots, NULL, slots->count ? slots->count : FEWEST_SLOTS)) {
        return false;
    }
    memset(slots->items, 0, slots->count * sizeof(uint32_t));
    for (uint32_t i = self->firsts; i < self->out->samples.count; i++) {
        const lf_packed_sample *sample = sample_at(self, i);
        sample_key key = {sample->stack, sample->thread, sample->labels, sample->state,
                          sample->skipped};
        *find_slot(self, &key, hash_of(&key)) = i;
    }
    return true;
}

/* NULL without room. */
static lf_packed_sample *later_sample(builder *self, const queued_row *row) {
    lf_array *samples = &self->out->samples;
    uint32_t found = *find_slot(self, &row->key, row->hash);
    if (found) {
        return sample_at(self, found);
    }
    if (row->key.skipped && !self->second_run_left) {
        return NULL;
    }
    self->second_run_left -= row->key.skipped != 0;
    bool is_dense = samples->count - self->firsts >= self->slots.count / 2;
    self->is_full =
        self->is_full || (is_dense && !grow_index(self)) || !lf_array_reserve(samples, 1);
    if (self->is_full) {
        return NULL;
    }
    found = add_sample(samples, &row->key);
    *find_slot(self, &row->key, row->hash) = found;
    return sample_at(self, found);
}

static lf_packed_sample *sample_for(builder *self, const queued_row *row) {
    const sample_key *key = &row->key;
    lf_packed_sample *sample = sample_at(self, row->first);
    if (sample->thread == LF_NONE) {
        set_key(sample, key);
    }
    if (has_key(sample, key)) {
        return sample;
    }
    lf_packed_sample *later = later_sample(self, row);
    if (later) {
        return later;
    }
    /* They must share the first sample, so it keeps only what they have in common. */
    sample = sample_at(self, row->first);
    sample->thread = sample->thread == key->thread ? key->thread : self->other;
    sample->labels = sample->labels == key->labels ? key->labels : LF_FOLDED_LABELS;
    sample->state = sample->state == key->state ? key->state : LF_STATE_COUNT;
    return sample;
}

/* Fills in all but the stack. A thread or a set of labels has a mark once it is in the result. */
static inline void describe(builder *self, lf_key stored, uint8_t skipped, sample_key *key) {
    stored = lf_filter_split(self->filter, stored);
    uint32_t mark = *lf_table_mark(&self->store->threads, stored.thread);
    uint32_t thread = mark ? mark - 1 : lf_result_thread(self->out, stored.thread, 0);
    bool fits = stored.labels <= LF_FOLDED_LABELS ||
                *lf_table_mark(&self->store->labels.sets, stored.labels) ||
                lf_result_labels(self->out, stored.labels) != LF_NONE;
    key->thread = thread == LF_NONE ? self->other : thread;
    key->labels = fits ? stored.labels : LF_FOLDED_LABELS;
    key->state = (uint8_t)stored.state;
    key->skipped = skipped;
}

/* Each loop asks for the memory that the next one reads. */
static void flush_queue(builder *self) {
    const lf_stacks *stacks = &self->store->stacks;
    queued_row *end = self->queue + self->waiting;
    for (queued_row *row = self->queue; row < end; row++) {
        row->stored_stack = lf_stacks_shown(stacks, row->stored_stack, self->filter->lines);
        __builtin_prefetch(&lf_stacks_node(stacks, row->stored_stack)->next);
    }
    for (queued_row *row = self->queue; row < end; row++) {
        row->first = lf_stacks_node(stacks, row->stored_stack)->next;
        __builtin_prefetch(sample_at(self, row->first));
    }
    for (queued_row *row = self->queue; row < end; row++) {
        row->first = first_of_run(self, row->first, row->key.skipped);
        row->key.stack = sample_at(self, row->first)->stack;
        row->hash = hash_of(&row->key);
        __builtin_prefetch(slot_at(self, row->hash));
    }
    for (queued_row *row = self->queue; row < end; row++) {
        __builtin_prefetch(sample_at(self, *slot_at(self, row->hash)));
        __builtin_prefetch(sample_at(self, *slot_at(self, row->hash + 1)));
    }
    for (queued_row *row = self->queue; row < end; row++) {
        lf_weight *sums = sample_for(self, row)->weights;
        for (int i = 0; i < self->packed.count; i++) {
            lf_add_saturating(&sums[i], row->weights[i]);
        }
    }
    self->waiting = 0;
}

/* Takes the weights from the mode `from` to the end of the run, unless all are 0. */
static void enqueue(builder *self, lf_key key, const lf_weights *weights, uint8_t skipped,
                    int from) {
    queued_row *row = &self->queue[self->waiting];
    lf_weight any = 0;
    for (int i = 0; i < self->packed.count; i++) {
        int mode = self->packed.first + skipped + i;
        any |= row->weights[i] = mode >= from ? weights->of[mode] : 0;
    }
    if (!any) {
        return;
    }
    row->stored_stack = key.stack;
    __builtin_prefetch(&lf_stacks_node(&self->store->stacks, key.stack)->twin);
    describe(self, key, skipped, &row->key);
    if (++self->waiting == QUEUE_SIZE) {
        flush_queue(self);
    }
}

static void add_weights(void *context, lf_key key, const lf_weights *weights) {
    builder *self = context;
    lf_mode mode = self->filter->mode;
    if (mode == LF_MODE_ALL || weights->of[mode]) {
        enqueue(self, key, weights, 0, 0);
    }
    if (self->has_second_run) {
        enqueue(self, key, weights, SECOND_RUN, LF_RUN);
    }
}

/* The sample that has the weights of that key, given its stack's first; or LF_NONE. */
static uint32_t find_sample(builder *self, uint32_t first, lf_key key, int mode) {
    if (!*lf_table_mark(&self->store->threads, key.thread)) {
        return LF_NONE;
    }
    sample_key wanted = {.stack = sample_at(self, first)->stack};
    describe(self, key, mode < self->packed.first + LF_RUN ? 0 : SECOND_RUN, &wanted);
    uint32_t later = *find_slot(self, &wanted, hash_of(&wanted));
    /* A traced row may be of a run that its stack has no weights in. */
    first = first_of_run(self, first, wanted.skipped);
    bool is_first = first < self->firsts && has_key(sample_at(self, first), &wanted);
    return is_first ? first : later ? later : LF_NONE;
}

/* Links are left out once the room has run out. */
static void add_links(builder *self, lf_time from, lf_time to) {
    const lf_store *store = self->store;
    const lf_filter *filter = self->filter;
    const lf_trace *only = lf_traces_find(&store->traces, filter->trace_id);
    for (uint32_t i = 0; i < store->traces.rows.rows.count; i++) {
        const lf_traced_row *traced = lf_traced_row_at(&store->traces, i);
        lf_key key = traced->entry.key;
        const lf_node *node = lf_stacks_node(
            &store->stacks, lf_stacks_shown(&store->stacks, key.stack, filter->lines));
        lf_time time = lf_traced_row_time(traced);
        if (time < from || time >= to || !node->weight ||
            (only && only != lf_table_at(&store->traces.traces, traced->trace)) ||
            !lf_filter_passes_rest(filter, store, key) ||
            !lf_filter_passes_thread(filter, store, key.thread)) {
            continue;
        }
        lf_weights given = lf_entry_weights(&traced->entry);
        lf_weights weights = lf_filter_weights(filter, &given);
        lf_modes modes = lf_modes_of(filter->mode);
        for (int mode = modes.first; mode < modes.first + modes.count; mode++) {
            if (weights.of[mode]) {
                lf_span_link link = {find_sample(self, node->next, key, mode), (uint32_t)mode,
                                     weights.of[mode],
                                     lf_traced_row_context(&store->traces, traced)};
                lf_array_append(&self->out->links, &link, link.sample != LF_NONE);
            }
        }
    }
}

static void sum_stacks(builder *self) {
    for (uint32_t i = 0; i < self->out->samples.count; i++) {
        const lf_packed_sample *sample = sample_at(self, i);
        lf_profile_stack *stack = lf_array_at(&self->out->stacks, sample->stack);
        for (int k = 0; k < (self->filter->mode == LF_MODE_ALL ? self->packed.count : 1); k++) {
            lf_add_saturating(&stack->weight, sample->weights[k]);
        }
    }
}

/* Gives the samples the places of their labels. Room for the folded set was kept for this. */
static bool place_labels(lf_result *out) {
    bool ok = true;
    for (uint32_t i = 0; i < out->samples.count; i++) {
        uint32_t *labels = &((lf_packed_sample *)lf_array_at(&out->samples, i))->labels;
        bool has_some = *labels != LF_NO_LABELS;
        *labels = has_some ? lf_result_labels(out, *labels) : LF_NONE;
        ok &= !has_some || *labels != LF_NONE;
    }
    return ok;
}

/* [other] is copied first in case room runs out. If it got no weight, it is taken out again. */
static void drop_idle_other(lf_result *out) {
    for (uint32_t i = 0; i < out->samples.count; i++) {
        if (((lf_packed_sample *)lf_array_at(&out->samples, i))->thread == 0) {
            return;
        }
    }
    for (uint32_t i = 0; i < out->samples.count; i++) {
        ((lf_packed_sample *)lf_array_at(&out->samples, i))->thread--;
    }
    lf_array_remove(&out->threads, 0, 1);
}

lf_status lf_build_profile(lf_store *store, const lf_filter *filter, lf_sample_source source,
                           lf_budget *budget, lf_profile **profile) {
    builder self = {.out = lf_result_new(store, budget), .store = store, .filter = filter};
    if (!self.out) {
        return LF_NO_MEMORY;
    }
    self.packed = lf_modes_of(filter->mode);
    /* The last modes take no room in a sample if their sources have had no weights. */
    unsigned sources = store->sources | 1U << LF_SOURCE_THREADS;
    while (filter->mode == LF_MODE_ALL &&
           !(sources >> lf_mode_table[self.packed.count - 1].source & 1)) {
        self.packed.count--;
    }
    self.has_second_run = self.packed.count > LF_RUN;
    self.packed.count = self.has_second_run ? LF_RUN : self.packed.count;
    self.out->samples = lf_array_of(&self.out->room, lf_packed_sample_size(self.packed));
    self.slots = lf_array_of(&self.out->room, sizeof(uint32_t));
    lf_table_mark_all(&store->threads, 0);
    lf_table_mark_all(&store->labels.sets, 0);
    uint32_t heaviest = lf_filter_weigh(filter, &store->stacks, source);
    self.other = lf_result_thread(self.out, LF_OTHER_THREAD, 0);
    bool ok = !lf_is_cancelled(source.cancel) && self.other != LF_NONE && grow_index(&self) &&
              admit_stacks(&self, heaviest);
    if (ok) {
        /* All that passes the filter is that process's. */
        lf_thread_row *other = lf_array_at(&self.out->threads, self.other);
        other->pid = filter->pid ? filter->pid : other->pid;
        self.firsts = self.out->samples.count;
        /* The heaps come first, and must leave room for the threads and labels of the time. */
        self.second_run_left = lf_budget_room(&self.out->room) / 2 / self.out->samples.item_size;
        source.visit(source.context, (lf_sink){add_weights, &self});
        ok = !lf_is_cancelled(source.cancel);
    }
    if (ok) {
        flush_queue(&self);
        if (filter->has_links) {
            add_links(&self, source.from, source.to);
        }
        sum_stacks(&self);
        drop_idle_other(self.out);
    }
    lf_array_release(&self.slots);
    lf_array_trim(&self.out->samples);
    self.out->room.limit = self.out->taken;
    ok = ok && place_labels(self.out);
    lf_result *out = self.out;
    if (!lf_result_finish(out, ok)) {
        return source.cancel && source.cancel->was_seen ? LF_CANCELLED : LF_NO_MEMORY;
    }
    *profile = &out->as.profile;
    **profile = (lf_profile){
        .mode = filter->mode,
        .modes = lf_mode_bits(filter->mode),
        .lines = filter->lines,
        .split = filter->split,
        .tree = lf_result_tree(out),
        .threads = out->threads.items,
        .thread_count = out->threads.count,
        .samples = out->samples.items,
        .sample_count = out->samples.count,
        .packed = self.packed,
        .labels = out->labels.items,
        .label_sets = out->label_sets.items,
        .label_set_count = out->label_sets.count,
        .links = out->links.items,
        .link_count = out->links.count,
    };
    return LF_OK;
}
