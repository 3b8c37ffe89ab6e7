/* The sampled allocations that have not been freed. The program's threads add and remove them from
 * inside the allocator, so nothing here takes a lock, allocates or makes a system call.
 *
 *   filter    by an address's hash: how many samples have that hash. Most frees end here.
 *   buckets   by the same hash: 48 bits of an address, above the number of its slot
 *   slots     claimed by a hook, marked as freed by another, and released by the sampler
 *
 * Mappings are in no bucket: a part of one can be unmapped, so they are searched by range.
 * Any thread, except where noted. */
#ifndef LF_SAMPLER_HEAP_LIVE_SET_H
#define LF_SAMPLER_HEAP_LIVE_SET_H

#include "base/budget.h"
#include "base/clock.h"
#include "os/safe_read.h"

#define LF_NO_SAMPLE UINT32_MAX

enum { LF_FILTER_BITS = 16 };

typedef enum {
    LF_FROM_PYTHON,
    LF_FROM_MALLOC,
    LF_FROM_MMAP,
    LF_FROM_SHARED_MMAP,
    LF_ORIGINS,
} lf_heap_origin;

typedef struct {
    _Atomic lf_address address;
    uint64_t size;
    uint64_t weight; /* the bytes that it stood for when it was drawn */
    lf_time time;
    uint32_t site;
    uint8_t origin;                /* lf_heap_origin */
    _Atomic uint64_t still_mapped; /* of a mapping: its bytes from `address` on */
} lf_heap_sample;

static inline bool lf_is_mapping(const lf_heap_sample *sample) {
    return sample->origin >= LF_FROM_MMAP;
}

/* A bit for each slot. */
typedef enum {
    LF_MARK_CLAIMED,
    LF_MARK_FREED,
    LF_MARK_MAPPING,
    LF_MARK_STACKLESS, /* it is complete, and no stack will come for it */
    LF_MARKS,
} lf_slot_mark;

typedef struct {
    _Atomic uint8_t filter[1 << LF_FILTER_BITS];
    uint32_t capacity;
    _Atomic uint32_t used;
    _Atomic uint32_t reach; /* no slot from here on has ever been claimed */
    _Atomic uint64_t *buckets;
    _Atomic uint64_t *marks[LF_MARKS];
    lf_heap_sample *samples;
} lf_live_set;

/* `capacity` is a power of two, from 64 to 32,768. NULL without memory. Free it with `lf_free`. */
lf_live_set *lf_live_set_new(lf_budget *budget, uint32_t capacity);

static inline size_t lf_live_set_hash(lf_address address) {
    return address * 0x9e3779b97f4a7c15U >> (64 - LF_FILTER_BITS);
}

static inline bool lf_live_set_may_have(const lf_live_set *set, lf_address address) {
    return atomic_load_explicit(&set->filter[lf_live_set_hash(address)], memory_order_relaxed);
}

/* Returns the slot, or LF_NO_SAMPLE if all are claimed. */
uint32_t lf_live_set_add(lf_live_set *set, const lf_heap_sample *sample);

/* Call it before the block is freed, since another thread may get the address at once. Returns the
 * slot, or LF_NO_SAMPLE. The caller must then attach that again or mark it as freed. */
uint32_t lf_live_set_detach(lf_live_set *set, lf_address address);
void lf_live_set_attach(lf_live_set *set, uint32_t slot, lf_address address);

/* Takes a range out of the mappings. One that it splits keeps its larger part. True if any had a
 * part in it. */
bool lf_live_set_unmap(lf_live_set *set, lf_address start, size_t size);

static inline void lf_live_set_mark(lf_live_set *set, lf_slot_mark mark, uint32_t slot) {
    set->marks[mark][slot / 64] |= (uint64_t)1 << slot % 64;
}

static inline void lf_live_set_unmark(lf_live_set *set, lf_slot_mark mark, uint32_t slot) {
    set->marks[mark][slot / 64] &= ~((uint64_t)1 << slot % 64);
}

/* The first slot from `from` on that has the mark, or LF_NO_SAMPLE. */
uint32_t lf_live_set_next(const lf_live_set *set, lf_slot_mark mark, uint32_t from);

static inline bool lf_live_set_is(const lf_live_set *set, lf_slot_mark mark, uint32_t slot) {
    return set->marks[mark][slot / 64] >> slot % 64 & 1;
}

/* These two are for the sampler. The first marks a sample as freed, though it is not. It is false
 * if a hook has the slot detached just now. */
bool lf_live_set_drop(lf_live_set *set, uint32_t slot);
void lf_live_set_release(lf_live_set *set, uint32_t slot);

#endif
