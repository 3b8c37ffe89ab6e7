#include "sampler/heap/blocks.h"

#include "model/heap_record.h"
#include "os/resident_memory.h"
#include "python/context_labels.h"
#include "sampler/accounting/chains.h"
#include "sampler/accounting/measure.h"
#include "scoreboard/label_text.h"

enum {
    ALL_RESIDENT = 1 << 20,
    RESENT_EACH_SECOND = 16,
    FEWEST_TO_COMPACT = 2048,
    WRITTEN_STACKS = 256,
    /* Measuring the mappings may take one part in this many of the time. */
    TIME_PER_MEASURE = 2000,
};

typedef struct {
    uint64_t weight; /* 0 if it is not in the estimate */
    uint32_t chain;
    uint32_t labels; /* a row, or LF_NO_ROW */
    uint32_t thread;
    /* In parts of ALL_RESIDENT. Allocators reserve far more than they use, so a mapping counts only
     * as far as it is resident. */
    uint32_t resident;
    bool is_taken, is_young, was_held;
    /* These two are the slot's, and outlast a sample: the store has a block there, and a record for
     * it is still to be written. */
    bool is_in_store, is_due;
} heap_block;

typedef struct {
    lf_row row;
    lf_labels labels;
} block_labels;

struct lf_blocks {
    lf_budget *budget;
    lf_batch *batch;
    lf_live_set *set;
    lf_thresholds *thresholds;
    lf_chains chains;
    lf_table labels;
    size_t compacted_size;
    uint64_t overflow; /* churn that found no room in a batch */
    bool must_clear, has_backlog;
    uint32_t next_resent;
    lf_time resend_due, measure_due;
    heap_block blocks[];
};

lf_blocks *lf_blocks_new(lf_budget *budget, lf_batch *batch, lf_live_set *set,
                         lf_thresholds *thresholds) {
    lf_blocks *self = lf_alloc(budget, sizeof *self + set->capacity * sizeof(heap_block));
    if (!self) {
        return NULL;
    }
    self->budget = budget;
    self->batch = batch;
    self->set = set;
    self->thresholds = thresholds;
    self->labels = lf_table_of(budget, sizeof(block_labels), sizeof(lf_labels));
    if (!lf_stacks_init(&self->chains.tree, budget)) {
        lf_blocks_free(self);
        return NULL;
    }
    return self;
}

void lf_blocks_free(lf_blocks *self) {
    if (self) {
        lf_stacks_release(&self->chains.tree);
        lf_table_release(&self->labels);
        lf_free(self->budget, self);
    }
}

static uint64_t share_of(uint64_t weight, uint32_t resident) {
    return resident == ALL_RESIDENT ? weight : (uint64_t)((double)weight * resident / ALL_RESIDENT);
}

static uint64_t bytes_of(const heap_block *block) {
    return share_of(block->weight, block->resident);
}

static lf_labels *labels_at(const lf_blocks *self, uint32_t row) {
    return &((block_labels *)lf_table_at(&self->labels, row))->labels;
}

static uint32_t intern_labels(lf_blocks *self, const lf_labels *labels) {
    static const lf_labels none;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
    return memcmp(labels, &none, sizeof none) ? lf_table_intern(&self->labels, labels) : LF_NO_ROW;
}

/* The slot's record. The caller fills in the stack and labels. */
static lf_record_alloc describe(const lf_blocks *self, uint32_t slot, uint64_t bytes) {
    const lf_heap_sample *sample = &self->set->samples[slot];
    uint64_t size = sample->size ? sample->size : 1;
    return (lf_record_alloc){sample->time, bytes, bytes > size ? bytes / size : 1,
                             .thread = self->blocks[slot].thread};
}

static uint32_t write_labels(const lf_blocks *self, const heap_block *block) {
    return block->labels == LF_NO_ROW
               ? 0
               : lf_batch_labels(self->batch, labels_at(self, block->labels));
}

static void book_allocation(lf_blocks *self, lf_record_alloc churn) {
    churn.stack = lf_stack_or_unsampled(churn.stack);
    if (churn.bytes && !lf_batch_write_if_roomy(self->batch, LF_RECORD_ALLOC, &churn, sizeof churn,
                                                (lf_bytes){0})) {
        self->overflow += churn.bytes;
    }
}

/* A mapping's churn is what has become resident. */
static void measure_mapping(lf_blocks *self, uint32_t slot, lf_time now) {
    heap_block *block = &self->blocks[slot];
    const lf_heap_sample *mapping = &self->set->samples[slot];
    lf_address start = mapping->address;
    uint64_t size = mapping->still_mapped;
    if (!start || !block->weight) {
        return;
    }
    uint64_t before = bytes_of(block);
    block->resident =
        (uint32_t)((double)lf_resident_bytes(start, size) / (double)mapping->size * ALL_RESIDENT);
    block->is_due = block->is_due || bytes_of(block) != before;
    if (bytes_of(block) > before) {
        lf_record_alloc churn = describe(self, slot, bytes_of(block) - before);
        churn.time = now;
        churn.stack = lf_chain_write(&self->chains, block->chain, self->batch);
        churn.labels = write_labels(self, block);
        book_allocation(self, churn);
    }
}

void lf_blocks_take(lf_blocks *self, uint32_t slot, int tid, const lf_stack *stack) {
    const lf_heap_sample *sample = &self->set->samples[slot];
    heap_block *block = &self->blocks[slot];
    bool is_live = !lf_live_set_is(self->set, LF_MARK_FREED, slot);
    bool is_mapping = is_live && lf_is_mapping(sample);
    uint32_t chain = !is_live        ? LF_NONE
                     : stack->is_own ? LF_MARKER_LIVEFLAME
                                     : lf_chain_of(&self->chains, stack);
    *block = (heap_block){
        .weight = sample->weight,
        .chain = lf_chain_or_unsampled(chain),
        .labels = is_live ? intern_labels(self, &stack->labels) : LF_NO_ROW,
        .thread = (uint32_t)tid,
        .resident = is_mapping ? 0 : ALL_RESIDENT,
        .is_taken = true,
        .is_young = true,
        .was_held = is_live,
        .is_in_store = block->is_in_store,
        .is_due = true,
    };
    if (is_live) {
        lf_thresholds_on_held(self->thresholds, sample->site);
    }
    if (is_mapping) {
        measure_mapping(self, slot, sample->time);
    } else {
        lf_record_alloc churn = describe(self, slot, sample->weight);
        churn.stack = lf_batch_stack(self->batch, stack);
        churn.labels = lf_batch_labels(self->batch, &stack->labels);
        book_allocation(self, churn);
    }
}

/* If a hook has the slot just now, it stays with no weight until its block is freed. */
static void drop(lf_blocks *self, uint32_t slot) {
    self->blocks[slot].weight = 0;
    self->blocks[slot].is_due = true;
    lf_live_set_drop(self->set, slot);
}

/* Light samples are merged until they weigh `floor`. The one that stays is drawn by weight and gets
 * the sum, so the total is exact, and each site's is right on average. */
static void thin(lf_blocks *self, uint64_t floor) {
    uint32_t holders[LF_ORIGINS];
    memset(holders, 0xff, sizeof holders); /* LF_NO_SAMPLE */
    for (uint32_t slot = 0; slot < self->set->reach; slot++) {
        uint64_t weight = self->blocks[slot].weight;
        if (!weight || weight >= floor) {
            continue;
        }
        uint32_t *holder = &holders[self->set->samples[slot].origin];
        if (*holder == LF_NO_SAMPLE) {
            *holder = slot;
            continue;
        }
        uint64_t sum = weight + self->blocks[*holder].weight;
        uint32_t kept = lf_draw_random(sum) < weight ? slot : *holder;
        drop(self, kept == slot ? *holder : slot);
        self->blocks[kept].weight = sum;
        self->blocks[kept].is_due = true;
        *holder = sum < floor ? kept : LF_NO_SAMPLE;
    }
}

static uint32_t count_weighted(const lf_blocks *self) {
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < self->set->reach; slot++) {
        count += self->blocks[slot].weight > 0;
    }
    return count;
}

static void release_freed(lf_blocks *self, lf_time now) {
    lf_live_set *set = self->set;
    for (uint32_t slot = 0; (slot = lf_live_set_next(set, LF_MARK_FREED, slot)) != LF_NO_SAMPLE;
         slot++) {
        heap_block *block = &self->blocks[slot];
        const lf_heap_sample *sample = &set->samples[slot];
        if (!block->is_taken) {
            continue; /* its stack is still in the ring */
        }
        if (block->weight) {
            lf_thresholds_on_free(self->thresholds, sample->site, block->weight,
                                  block->is_young ? 0 : now - sample->time, block->was_held);
        }
        *block = (heap_block){.is_in_store = block->is_in_store, .is_due = true};
        lf_live_set_release(set, slot);
    }
}

void lf_blocks_reap(lf_blocks *self, lf_time now) {
    const uint32_t eighth = self->set->capacity / 8;
    release_freed(self, now);
    uint64_t floor = self->thresholds->floor;
    if (self->set->used > 5 * eighth) {
        while (count_weighted(self) > 4 * eighth) {
            floor = 2 * (floor ? floor : LF_HEAP_INTERVAL);
            thin(self, floor);
        }
        release_freed(self, now);
    } else if (self->set->used < eighth) {
        floor = floor > 2 * LF_HEAP_INTERVAL ? floor / 2 : 0;
    }
    self->thresholds->floor = floor;
    lf_thresholds_update(self->thresholds, now);
}

void lf_blocks_forget(lf_blocks *self, unsigned origins) {
    for (uint32_t slot = 0; slot < self->set->reach; slot++) {
        if (self->blocks[slot].is_taken && origins >> self->set->samples[slot].origin & 1) {
            drop(self, slot);
        }
    }
}

static size_t size_of(const lf_blocks *self) {
    return (size_t)self->chains.tree.nodes.rows.count + self->labels.rows.count;
}

/* For the tree of chains, and for the table of labels. */
static void visit_references(void *owner, const lf_table *table, lf_table_action *action) {
    lf_blocks *self = owner;
    for (heap_block *block = self->blocks; block < self->blocks + self->set->reach; block++) {
        if (block->weight) {
            action(table, table == &self->labels ? &block->labels : &block->chain);
        }
    }
}

static void compact(lf_blocks *self) {
    bool is_tight = self->budget->used > self->budget->limit / 8 * 7;
    size_t allowed =
        is_tight ? self->compacted_size / 16 : FEWEST_TO_COMPACT + self->compacted_size;
    if (size_of(self) > self->compacted_size + allowed) {
        lf_table_mark_all(&self->labels, 0);
        visit_references(self, &self->labels, lf_table_keep);
        lf_table_renumber(&self->labels);
        visit_references(self, &self->labels, lf_table_move);
        lf_table_sweep(&self->labels);
        lf_chains_compact(&self->chains, visit_references, self);
        self->compacted_size = size_of(self);
    }
}

/* A request gets its name once it is routed, and the scoreboard soon forgets the new name, so a
 * young block's labels are brought up to date. */
static void follow_young(lf_blocks *self, uint32_t slot, lf_time now) {
    heap_block *block = &self->blocks[slot];
    const lf_heap_sample *sample = &self->set->samples[slot];
    if (block->labels != LF_NO_ROW && lf_py_scoreboard) {
        lf_labels labels = *labels_at(self, block->labels);
        lf_labels_update(lf_py_scoreboard, &labels);
        uint32_t row = intern_labels(self, &labels);
        if (row != LF_NO_ROW && row != block->labels) {
            block->labels = row;
            block->is_due = true;
        }
    }
    if (now - sample->time >= LF_YOUNG_AGE) {
        block->is_young = false;
        lf_thresholds_on_survival(self->thresholds, sample->site);
    }
}

static void measure_mappings(lf_blocks *self, lf_time now) {
    uint32_t slot = lf_live_set_next(self->set, LF_MARK_MAPPING, 0);
    if (slot == LF_NO_SAMPLE || now < self->measure_due) {
        return;
    }
    int64_t began_ns = lf_this_thread_cpu_ns();
    for (; slot != LF_NO_SAMPLE; slot = lf_live_set_next(self->set, LF_MARK_MAPPING, slot + 1)) {
        measure_mapping(self, slot, now);
    }
    int64_t cost_ns = lf_this_thread_cpu_ns() - began_ns;
    self->measure_due = now + cost_ns * TIME_PER_MEASURE / 1000;
}

/* Sends a few slots again each second, so that a store that has lost a record recovers. */
static void resend_some(lf_blocks *self, lf_time now) {
    uint32_t reach = self->set->reach;
    for (uint32_t i = 0; now >= self->resend_due && i < RESENT_EACH_SECOND && i < reach; i++) {
        heap_block *block = &self->blocks[self->next_resent++ % reach];
        block->is_due = block->is_in_store = true;
    }
    self->resend_due = now < self->resend_due ? self->resend_due : now + LF_SECOND;
}

static bool write_free(lf_blocks *self, uint32_t first, uint32_t end) {
    lf_record_free record = {first, end};
    return lf_batch_write_if_roomy(self->batch, LF_RECORD_FREE, &record, sizeof record,
                                   (lf_bytes){0});
}

/* A cache of the numbers that chains have in this batch. `chain` is 1 more than the node. */
typedef struct {
    uint32_t chain, number;
} written_stack;

static bool write_block(lf_blocks *self, uint32_t slot, written_stack *written) {
    const heap_block *block = &self->blocks[slot];
    written_stack *stack = &written[block->chain % WRITTEN_STACKS];
    if (stack->chain != block->chain + 1) {
        *stack = (written_stack){block->chain + 1,
                                 lf_chain_write(&self->chains, block->chain, self->batch)};
    }
    lf_record_block record = {describe(self, slot, bytes_of(block)), .slot = slot};
    record.allocation.stack = stack->number;
    record.allocation.labels = write_labels(self, block);
    return stack->number != LF_MARKER_ID(LF_MARKER_OVERFLOW) &&
           lf_batch_write_if_roomy(self->batch, LF_RECORD_BLOCK, &record, sizeof record,
                                   (lf_bytes){0});
}

/* False if the batch is full. */
static bool write_due(lf_blocks *self) {
    written_stack written[WRITTEN_STACKS] = {{0}};
    for (uint32_t slot = 0; slot < self->set->reach; slot++) {
        heap_block *block = &self->blocks[slot];
        if (!block->is_due) {
            continue;
        }
        bool has_bytes = bytes_of(block);
        if (has_bytes ? !write_block(self, slot, written)
                      : block->is_in_store && !write_free(self, slot, slot + 1)) {
            return false;
        }
        block->is_in_store = has_bytes;
        block->is_due = false;
    }
    return true;
}

void lf_blocks_write(lf_blocks *self, lf_time now, bool afresh) {
    for (uint32_t slot = 0; slot < self->set->reach; slot++) {
        heap_block *block = &self->blocks[slot];
        if (block->is_young && block->weight) {
            follow_young(self, slot, now);
        }
        block->is_due = block->is_due || afresh;
    }
    measure_mappings(self, now);
    resend_some(self, now);
    compact(self);

    lf_record_alloc overflow = {now, self->overflow, 1, LF_NO_THREAD,
                                .stack = LF_MARKER_ID(LF_MARKER_OVERFLOW)};
    self->overflow = 0;
    book_allocation(self, overflow);
    self->must_clear = (self->must_clear || afresh) && !write_free(self, 0, LF_MAX_HEAP_SLOTS);
    self->has_backlog = self->must_clear || !write_due(self);
}

bool lf_blocks_have_backlog(const lf_blocks *self) {
    return self->has_backlog;
}

uint64_t lf_blocks_total(const lf_blocks *self, unsigned origins) {
    uint64_t total = 0;
    for (uint32_t slot = 0; slot < self->set->reach; slot++) {
        uint64_t bytes = bytes_of(&self->blocks[slot]);
        total += bytes && origins >> self->set->samples[slot].origin & 1 ? bytes : 0;
    }
    return total;
}
