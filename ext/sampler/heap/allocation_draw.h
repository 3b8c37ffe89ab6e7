/* Chooses the allocations to sample, in two steps. Each keeps the estimate unbiased.
 *
 * A countdown of bytes picks a candidate about every LF_HEAP_INTERVAL. Its gaps are uniform from a
 * half to one and a half of that, which errs less than exponential gaps, and needs no floating
 * point: numpy reads the processor's flags. An allocation larger than any gap stands for itself.
 *
 * A candidate that weighs less than a threshold is then kept with the chance weight / threshold,
 * and weighs the threshold. That is high at sites whose samples die young, so churn costs few
 * stacks, and a site that holds memory beside it loses no accuracy.
 *
 * For any thread, inside the allocator, except where noted. */
#ifndef LF_SAMPLER_HEAP_ALLOCATION_DRAW_H
#define LF_SAMPLER_HEAP_ALLOCATION_DRAW_H

#include "base/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { LF_HEAP_INTERVAL = 256 << 10, LF_COUNTDOWNS = 256, LF_SITES = 8192 };

/* A sample that is freed sooner than this is churn. */
#define LF_YOUNG_AGE LF_SECOND

typedef struct {
    _Alignas(64) _Atomic size_t bytes;
} lf_countdown;

extern __attribute__((visibility("hidden"))) lf_countdown lf_countdowns[LF_COUNTDOWNS];

/* Threads are told apart by their stacks, which are usually 8 MiB apart. Thread-local storage would
 * cost a call that may allocate, or static room that a later library needs. Threads that share a
 * countdown can overwrite each other's updates, which only shifts the next sample. */
static inline lf_countdown *lf_own_countdown(void) {
    return &lf_countdowns[((uintptr_t)__builtin_dwarf_cfa() >> 23) % LF_COUNTDOWNS];
}

/* True if the allocation is no candidate. Otherwise call `lf_draw_candidate`. */
static inline bool lf_draw_passes(lf_countdown *countdown, size_t size) {
    size_t left = atomic_load_explicit(&countdown->bytes, memory_order_relaxed);
    if (__builtin_expect(size >= left, false)) {
        return false;
    }
    atomic_store_explicit(&countdown->bytes, left - size, memory_order_relaxed);
    return true;
}

/* The bytes that it stands for. */
uint64_t lf_draw_candidate(lf_countdown *countdown, size_t size);

/* Starts all countdowns and the random numbers afresh. */
void lf_draw_seed(uint64_t seed);

/* Below `bound`, which is not 0. */
uint64_t lf_draw_random(uint64_t bound);

/* Starts as zeros. A site is any hash of where an allocation is made. */
typedef struct {
    _Atomic uint64_t floor;    /* the least threshold, which thinning sets */
    _Atomic uint64_t usual;    /* the threshold of most sites */
    _Atomic uint64_t of_churn; /* and of those in this table */
    _Atomic int64_t exempt;    /* bytes of small objects to which only the floor applies */
    _Atomic uint16_t churning[LF_SITES];

    /* The sampler's own. */
    int16_t credit[LF_SITES]; /* young frees left before it enters `churning` */
    lf_time since;
    uint64_t freed, churned; /* bytes, since then */
} lf_thresholds;

typedef struct {
    uint32_t site;
    uint64_t weight;
    bool is_small; /* it is pymalloc's own */
} lf_candidate;

/* The second step. Returns the weight, or 0. The threshold is doubled `pressure` times. */
uint64_t lf_draw_keep(lf_thresholds *thresholds, lf_candidate candidate, unsigned pressure);

/* pymalloc has grown by so many bytes. Some small objects are being kept, so the next ones are all
 * worth their stacks, whatever their sites have done before. */
void lf_thresholds_on_growth(lf_thresholds *thresholds, int64_t bytes);

/* These are for the sampler, which tells what has become of the samples. One is `held` if it was
 * still allocated when the sampler took it in. */
void lf_thresholds_on_held(lf_thresholds *thresholds, uint32_t site);
void lf_thresholds_on_free(lf_thresholds *thresholds, uint32_t site, uint64_t weight, lf_time age,
                           bool was_held);
void lf_thresholds_on_survival(lf_thresholds *thresholds, uint32_t site);
void lf_thresholds_update(lf_thresholds *thresholds, lf_time now);

#endif
