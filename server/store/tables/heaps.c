#include "store/tables/heaps.h"

#include "base/hash.h"
#include "store/query/subscription.h"

/* How many ended processes keep their heaps: at most, and when memory is short. */
enum { MOST_ENDED = 32, FEWEST_ENDED = 2 };

#define LEAST_THRESHOLD ((lf_weight)64 << 10)
#define MOST_THRESHOLD ((lf_weight)1 << 40)

void lf_heaps_release(lf_store *store) {
    for (uint32_t i = 0; i < store->heaps.count; i++) {
        lf_array_release(&lf_heaps_at(&store->heaps, i)->blocks);
    }
    lf_array_release(&store->heaps);
}

lf_heap *lf_heaps_find(const lf_store *store, uint32_t pid) {
    for (uint32_t i = 0; i < store->heaps.count; i++) {
        if (lf_heaps_at(&store->heaps, i)->pid == pid) {
            return lf_heaps_at(&store->heaps, i);
        }
    }
    return NULL;
}

lf_heap *lf_heaps_intern(lf_store *store, uint32_t pid) {
    lf_heap added = {pid, .blocks = lf_array_of(store->budget, sizeof(lf_heap_block))};
    if (!lf_heaps_find(store, pid)) {
        lf_array_append(&store->heaps, &added, 1);
    }
    return lf_heaps_find(store, pid);
}

static bool is_before_slot(const void *block, int64_t slot) {
    return ((const lf_heap_block *)block)->slot < slot;
}

/* The index of the first block in that slot or a later one, or the number of blocks. */
static uint32_t search(const lf_heap *heap, uint32_t slot) {
    return lf_array_search(&heap->blocks, slot, is_before_slot);
}

/* Empties a light block, or raises it to the threshold. */
static void resample(lf_heap_block *block, lf_weight threshold) {
    if (!block->bytes || block->bytes >= threshold) {
        return;
    }
    /* Its weight is in the hash, so that a block which has passed one draw gets a new one. */
    uint64_t draw =
        lf_hash_word(lf_hash_word((uint64_t)block->time, block->slot), (uint64_t)block->bytes);
    double objects = (double)block->objects * (double)threshold / (double)block->bytes;
    block->objects = objects < UINT32_MAX ? (uint32_t)objects : UINT32_MAX;
    block->bytes = draw % (uint64_t)threshold < (uint64_t)block->bytes ? threshold : 0;
}

void lf_heap_put(lf_store *store, lf_heap *heap, lf_heap_block block) {
    /* It takes every draw that the older blocks took, so one that is sent again fares the same. */
    for (lf_weight step = LEAST_THRESHOLD; step <= store->heap_threshold; step *= 2) {
        resample(&block, step);
    }
    uint32_t index = search(heap, block.slot);
    bool is_new = index == heap->blocks.count || lf_heap_block_at(heap, index)->slot != block.slot;
    if (is_new && (!block.bytes || !lf_array_insert(&heap->blocks, index, &(lf_heap_block){0}))) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT] += block.bytes != 0;
        return;
    }
    lf_heap_block *kept = lf_heap_block_at(heap, index);
    if (kept->bytes && kept->time == block.time && kept->key.stack == block.key.stack) {
        block.key.thread = kept->key.thread; /* it is sent again, and its thread may have exited */
    }
    store->sources |= 1U << LF_SOURCE_HEAP;
    if (memcmp(kept, &block, sizeof block) != 0) {
        lf_subscriptions_block(store, kept, -1);
        *kept = block;
        lf_subscriptions_block(store, kept, 1);
    }
}

void lf_heap_free(lf_store *store, lf_heap *heap, lf_record_free slots) {
    for (uint32_t i = search(heap, slots.first), end = search(heap, slots.end); i < end; i++) {
        lf_subscriptions_block(store, lf_heap_block_at(heap, i), -1);
        lf_heap_block_at(heap, i)->bytes = 0;
    }
}

/* Returns the bytes that its blocks then take. */
static size_t drop_empty_slots(lf_heap *heap) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < heap->blocks.count; i++) {
        if (lf_heap_block_at(heap, i)->bytes) {
            *lf_heap_block_at(heap, kept++) = *lf_heap_block_at(heap, i);
        }
    }
    heap->blocks.count = kept;
    lf_array_trim(&heap->blocks);
    return kept * sizeof(lf_heap_block);
}

static void drop(lf_store *store, lf_heap *heap) {
    lf_array_release(&heap->blocks);
    *heap = *lf_heaps_at(&store->heaps, --store->heaps.count);
    lf_subscriptions_invalidate(store, LF_FEEDS_OF_HEAP);
}

/* Drops the heap of the process that ended first, if more than `most` have ended. */
static bool drop_oldest(lf_store *store, uint32_t most) {
    lf_heap *oldest = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; i < store->heaps.count; i++) {
        lf_heap *heap = lf_heaps_at(&store->heaps, i);
        count += heap->ended != 0;
        oldest = heap->ended && (!oldest || heap->ended < oldest->ended) ? heap : oldest;
    }
    if (oldest && count > most) {
        drop(store, oldest);
    }
    return count > most;
}

void lf_heaps_end_process(lf_store *store, uint32_t pid, lf_time time) {
    lf_heap *heap = lf_heaps_find(store, pid);
    if (heap && !heap->ended) {
        heap->ended = lf_time_max(time, 1);
        drop_empty_slots(heap);
        lf_subscriptions_invalidate(store, LF_FEEDS_OF_HEAP);
        drop_oldest(store, MOST_ENDED);
    }
}

void lf_heaps_drop_ended(lf_store *store, const uint32_t *pid) {
    for (uint32_t i = store->heaps.count; i--;) {
        lf_heap *heap = lf_heaps_at(&store->heaps, i);
        if (heap->ended && (!pid || heap->pid == *pid)) {
            drop(store, heap);
        }
    }
}

bool lf_heaps_thin(lf_store *store) {
    if (drop_oldest(store, FEWEST_ENDED)) {
        return true;
    }
    bool has_changed = false;
    while (!has_changed && store->heap_threshold < MOST_THRESHOLD) {
        store->heap_threshold = lf_time_max(2 * store->heap_threshold, LEAST_THRESHOLD);
        for (uint32_t i = 0; i < store->heaps.count; i++) {
            lf_heap *heap = lf_heaps_at(&store->heaps, i);
            for (uint32_t k = 0; k < heap->blocks.count; k++) {
                lf_heap_block *block = lf_heap_block_at(heap, k);
                has_changed |= block->bytes && block->bytes < store->heap_threshold;
                resample(block, store->heap_threshold);
            }
            drop_empty_slots(heap);
        }
    }
    store->heap_thinned_at = store->watermark;
    lf_subscriptions_invalidate(store, LF_FEEDS_OF_HEAP);
    return has_changed;
}

static size_t bytes_of(lf_store *store, bool without_empty_slots) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < store->heaps.count; i++) {
        lf_heap *heap = lf_heaps_at(&store->heaps, i);
        bytes += without_empty_slots ? drop_empty_slots(heap)
                                     : heap->blocks.count * sizeof(lf_heap_block);
    }
    return bytes;
}

void lf_heaps_fit(lf_store *store) {
    const lf_time hold_time = 60 * LF_SECOND;
    size_t share = lf_store_sixteenths(store, 3);
    if (bytes_of(store, false) > share) {
        while (bytes_of(store, true) > share - share / 4 && lf_heaps_thin(store)) {
        }
    } else if (store->heap_threshold && store->watermark - store->heap_thinned_at > hold_time) {
        /* The blocks that were left out come back as they are sent again. */
        store->heap_threshold /= bytes_of(store, true) < share / 4 ? 2 : 1;
        store->heap_thinned_at = store->watermark;
    }
}

void lf_heaps_each_key(lf_store *store, lf_key_change *change) {
    for (uint32_t i = 0; i < store->heaps.count; i++) {
        const lf_heap *heap = lf_heaps_at(&store->heaps, i);
        for (uint32_t k = 0; k < heap->blocks.count; k++) {
            if (lf_heap_block_at(heap, k)->bytes) {
                change(store, &lf_heap_block_at(heap, k)->key);
            }
        }
    }
}

void lf_heaps_each_stack(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->heaps.count; i++) {
        const lf_heap *heap = lf_heaps_at(&store->heaps, i);
        for (uint32_t k = 0; k < heap->blocks.count; k++) {
            if (lf_heap_block_at(heap, k)->bytes) {
                act(&store->stacks.nodes, &lf_heap_block_at(heap, k)->key.stack);
            }
        }
    }
}

void lf_heap_visit(const lf_heap *heap, lf_time from, lf_time to, uint64_t trace, lf_sink sink) {
    for (uint32_t i = 0; i < heap->blocks.count; i++) {
        const lf_heap_block *block = lf_heap_block_at(heap, i);
        if (block->bytes && block->time >= from && block->time < to &&
            (!trace || block->trace == trace)) {
            lf_bucket_entry entry = lf_heap_block_entry(block);
            lf_weights weights = lf_entry_weights(&entry);
            sink.take(sink.context, block->key, &weights);
        }
    }
}
