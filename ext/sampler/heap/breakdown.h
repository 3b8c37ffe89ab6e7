/* Divides the process's resident memory by kind. The kernel's counters are cheap, and read each
 * time. What takes a walk over the pages is measured when someone asks, and otherwise rarely.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_HEAP_BREAKDOWN_H
#define LF_SAMPLER_HEAP_BREAKDOWN_H

#include "model/heap_record.h"

#include <stdbool.h>

/* Starts as zeros. */
typedef struct {
    lf_time due;       /* the next record that nobody has asked for */
    uint64_t baseline; /* anonymous memory that no sample stood for when sampling began */

    /* As last measured. */
    lf_time measured, cost, malloc_measured, malloc_cost;
    uint64_t python_free, malloc_free, stacks, shared_anonymous;
} lf_breakdown;

/* Heap sampling begins, or begins again with `sampled` bytes still live. */
void lf_breakdown_begin(lf_breakdown *self, uint64_t sampled);

/* The caller sets `allocated`, `interval` and `heap`, which is `allocated` less shared mappings.
 * This fills in the rest. */
void lf_breakdown_measure(lf_breakdown *self, bool is_asked, lf_record_memory *memory);

#endif
