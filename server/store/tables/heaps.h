/* The sampled blocks that each process still has allocated: a copy of its sampler's slots (see
 * model/heap_record.h). They are no part of the history, since a free takes a weight back.
 * Inside the store; server thread only.
 *
 * When they outgrow their share, the store samples them again. A block that weighs less than the
 * threshold is kept with a chance in proportion, and then weighs the threshold: so every sum stays
 * right on average, and a large block exact. The draw is a hash, and the same when it is sent
 * again. */
#ifndef LF_STORE_TABLES_HEAPS_H
#define LF_STORE_TABLES_HEAPS_H

#include "base/table.h"
#include "store/store.h"
#include "store/tables/history.h"

typedef struct {
    lf_key key;
    lf_time time;    /* of the allocation */
    lf_weight bytes; /* 0 if the slot is empty */
    uint64_t trace;  /* see lf_trace_hash */
    uint32_t objects;
    uint32_t slot;
} lf_heap_block;

typedef struct {
    uint32_t pid;
    lf_time ended;           /* 0 while the process lives */
    lf_record_memory memory; /* the last, or zeros */
    lf_weight interval;      /* the last of those with heap sampling on */
    lf_array blocks;         /* in the order of their slots */
} lf_heap;

static inline lf_heap *lf_heaps_at(const lf_array *heaps, uint32_t index) {
    return lf_array_at(heaps, index);
}

static inline lf_heap_block *lf_heap_block_at(const lf_heap *heap, uint32_t index) {
    return lf_array_at(&heap->blocks, index);
}

static inline lf_bucket_entry lf_heap_block_entry(const lf_heap_block *block) {
    return (lf_bucket_entry){block->key, .columns = {block->bytes, block->objects}};
}

void lf_heaps_release(lf_store *store);

/* NULL if there is none, or no room for one. A heap moves when another is added or dropped. */
lf_heap *lf_heaps_find(const lf_store *store, uint32_t pid);
lf_heap *lf_heaps_intern(lf_store *store, uint32_t pid);

/* Both tell the feeds. Without room, a block counts as a loss. */
void lf_heap_put(lf_store *store, lf_heap *heap, lf_heap_block block);
void lf_heap_free(lf_store *store, lf_heap *heap, lf_record_free slots);

/* Its heap stays for a while, to show what a process that was killed had held. */
void lf_heaps_end_process(lf_store *store, uint32_t pid, lf_time time);

/* Drops the heaps of the processes that have ended: that one's, or for NULL all. */
void lf_heaps_drop_ended(lf_store *store, const uint32_t *pid);

/* Between batches. The first keeps them within their share; the second gives up about half, and is
 * false if that is not possible. */
void lf_heaps_fit(lf_store *store);
bool lf_heaps_thin(lf_store *store);

void lf_heaps_each_key(lf_store *store, lf_key_change *change);
void lf_heaps_each_stack(lf_store *store, lf_table_action *act);

/* The blocks that were allocated in a window; unless `trace` is 0, only those of that trace. */
void lf_heap_visit(const lf_heap *heap, lf_time from, lf_time to, uint64_t trace, lf_sink sink);

#endif
