/* The sampler's parts, put together: what starting, stopping and collecting a batch ask of each.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_SESSION_H
#define LF_SAMPLER_SESSION_H

#include "sampler/accounting/gauges.h"
#include "sampler/heap/heap.h"
#include "sampler/threads/threads.h"

typedef struct {
    size_t memory_limit;
    lf_budget budget;
    /* Apart, so that none can crowd another out. */
    lf_budget task_budget, native_budget, heap_budget;
    lf_own_threads own;
    lf_threads *threads;
    const lf_shared_state *shared;
    lf_observers parts;
    lf_heap_sampler *heap;
    lf_gauges gauges;
    uint64_t runs;       /* the threads' count of runs, at the last batch */
    lf_time still_since; /* the last batch before which a thread had run */
    lf_time check_due;   /* the next batch that needs the sampler's thread even if none has */
} lf_session;

/* Sets the budgets' limits, from `memory_limit` and from what each uses. */
void lf_session_share_memory(lf_session *self);

/* For a session that is all zeros but for its budgets and `own`. False without memory. */
bool lf_session_init(lf_session *self);

void lf_session_start(lf_session *self);
void lf_session_stop(lf_session *self);

/* As `collect` in sampler_ops.h. */
lf_bytes lf_session_collect(lf_session *self, lf_wanted wanted);

/* The same for a program that has not run since the last batch, on any thread. False, with nothing
 * done, if the sampler's own thread is needed. */
bool lf_session_collect_if_still(lf_session *self, lf_wanted wanted, lf_bytes *batch);

/* As `is_quiet` in sampler_ops.h, after that batch. */
bool lf_session_is_quiet(const lf_session *self, lf_bytes batch);

#endif
