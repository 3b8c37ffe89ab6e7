/* Heap sampling, as one of the sampler's parts.
 *
 *   hooks --> draw --> live set, and a ring of stacks --> blocks --> batch
 *
 * A stop ends the sampling, but frees are still seen, so what has been sampled stays true.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_HEAP_HEAP_H
#define LF_SAMPLER_HEAP_HEAP_H

#include "base/thread.h"
#include "model/sampler_ops.h"
#include "sampler/heap/python_hooks.h"
#include "sampler/native/native.h"
#include "sampler/view/view.h"

typedef struct lf_heap_sampler lf_heap_sampler;

/* It lies in the view's budget, and takes from `budget` once it first samples. `own` is our two
 * threads, which the caller may fill in later. NULL without memory. */
lf_heap_sampler *lf_heap_new(const lf_sampler_view *view, lf_native *native, lf_budget *budget,
                             const lf_thread *const own[2]);

/* As sampling starts, or its settings change. Turning it off forgets all samples. */
void lf_heap_start(lf_heap_sampler *self, bool is_on);
void lf_heap_stop(lf_heap_sampler *self);

/* Takes in the samples. On each poll, before the threads' own. */
void lf_heap_poll(lf_heap_sampler *self);

/* Writes its records, last in a batch. */
void lf_heap_collect(lf_heap_sampler *self, lf_wanted wanted);

/* Whether a batch now would have something to tell; and whether the last could not tell all. */
bool lf_heap_has_news(const lf_heap_sampler *self);
bool lf_heap_has_backlog(const lf_heap_sampler *self);

/* As `heap_note` in sampler_ops.h. */
const char *lf_heap_note(const lf_heap_sampler *self);

/* For a forked child, before it has a second thread. The parent's heap is not its own. */
void lf_heap_forget(void);

#endif
