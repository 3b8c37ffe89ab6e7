/* Heap sampling, as one of the sampler's parts.
 *
 *   hooks --> draw --> live set, and a ring of stacks --> blocks --> batch
 *
 * A stop ends the sampling, but frees are still seen, so what has been sampled stays true.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_HEAP_HEAP_H
#define LF_SAMPLER_HEAP_HEAP_H

#include "model/sampler_ops.h"
#include "sampler/heap/python_hooks.h"
#include "sampler/native/native.h"
#include "sampler/shared/shared_state.h"

typedef struct lf_heap_sampler lf_heap_sampler;

/* It comes from the threads' budget, and takes from `budget` once it first samples. NULL without
 * memory.
 */
lf_heap_sampler *lf_heap_new(const lf_shared_state *shared, lf_native *native, lf_budget *budget);

/* As sampling starts, or its settings change. Turning it off forgets all samples. */
void lf_heap_start(lf_heap_sampler *self, bool is_on);

/* Writes a last MEMORY record. */
void lf_heap_stop(lf_heap_sampler *self);

/* Takes in the samples. On each poll, before the threads' own. */
void lf_heap_poll(lf_heap_sampler *self);

/* Writes its records, last in a batch. */
void lf_heap_collect(lf_heap_sampler *self, lf_wanted wanted);

/* Whether a batch now would have new records; and whether the last had no room for all. */
bool lf_heap_has_changes(const lf_heap_sampler *self);
bool lf_heap_has_backlog(const lf_heap_sampler *self);

/* As `heap_note` in sampler_ops.h. */
const char *lf_heap_note(const lf_heap_sampler *self);

/* For a forked child, before it has a second thread. The parent's heap is not its own. */
void lf_heap_forget(void);

#endif
