/* The program's threads: finds them, takes in their samples, polls them and books their time.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_THREADS_THREADS_H
#define LF_SAMPLER_THREADS_THREADS_H

#include "sampler/accounting/own_cost.h"
#include "sampler/calls/calls.h"
#include "sampler/capture/status_notes.h"
#include "sampler/capture/watchdog.h"
#include "sampler/detectors/contention/contention.h"
#include "sampler/detectors/deadlocks/deadlocks.h"
#include "sampler/detectors/stalls/stalls.h"
#include "sampler/native/native.h"
#include "sampler/tasks/tasks.h"

typedef struct lf_threads lf_threads;

/* The parts that are told of each thread's samples and of its exit. */
typedef struct {
    lf_native *native;
    lf_tasks *tasks;
    lf_calls *calls;
    lf_stalls *stalls;
    lf_deadlocks *deadlocks;
    lf_contention *contention;
} lf_observers;

/* NULL without memory. The caller fills in `observers` and `own` before the next call. */
lf_threads *lf_threads_new(lf_budget *budget, const lf_observers *observers,
                           const lf_own_threads *own);

/* Only if sampling has never started. */
void lf_threads_free(lf_threads *self);

const lf_shared_state *lf_threads_shared_state(const lf_threads *self);

/* --- Settings --- */

void lf_threads_set_period(lf_threads *self, lf_time period);

/* Whether threads may be signalled. */
void lf_threads_allow_timers(lf_threads *self, bool is_allowed);

/* Perf timers end with the sampler's thread, and need it to have descriptors of its own. */
typedef enum { LF_PERF_NEVER, LF_PERF_IF_NEEDED, LF_PERF_ALWAYS } lf_perf_use;
void lf_threads_allow_perf(lf_threads *self, lf_perf_use use);

/* Whether samples have native frames, from now on. */
void lf_threads_take_native(lf_threads *self, bool native);

/* --- Sampling --- */

void lf_threads_start(lf_threads *self);
void lf_threads_stop(lf_threads *self);

typedef enum {
    LF_POLL_RANDOM,   /* at a moment that the program has no say in: what it finds has weight */
    LF_POLL_PROMPTED, /* as sampling starts, or by the watchdog: it only begins a rest */
    LF_POLL_REFRESH,  /* someone has asked, perhaps the very thread: it books no CPU time */
} lf_poll_kind;

typedef struct {
    lf_time due;      /* the end of the sampler's sleep */
    lf_time late;     /* how much later it woke */
    int64_t woke_ns;  /* its CPU clock then */
    unsigned stretch; /* of the plan */
} lf_poll_time;

/* Takes in the samples, and polls. */
void lf_threads_poll(lf_threads *self, lf_poll_kind kind, lf_poll_time time);

/* As `lf_poll_policy_plan`; and what came of a sleep by that plan. */
unsigned lf_threads_plan(lf_threads *self, lf_time now, lf_sleep_plan *plan);
void lf_threads_after_sleep(lf_threads *self, lf_sleep_outcome outcome);

/* Between polls at the full rate. */
lf_time lf_threads_interval(const lf_threads *self);

/* --- A batch --- */

/* Whether the batch must say where every thread is now. */
static inline bool lf_wants_positions(lf_wanted wanted) {
    return wanted.threads || wanted.listing || wanted.dump || wanted.afresh;
}

/* Brings the threads up to date, as far as is `wanted`, and writes their records. */
void lf_threads_collect(lf_threads *self, lf_wanted wanted);

/* In place of `lf_threads_collect`, while sampling, if the program has not run since the last
 * batch. It opens no file, so any thread may call it. False, with nothing done, if the program has
 * run. */
bool lf_threads_collect_if_still(lf_threads *self);

/* After either of those two, once the observers have written their records. */
lf_bytes lf_threads_end_batch(lf_threads *self);

/* --- The status --- */

/* Its `time` is not set. */
lf_totals lf_threads_totals(const lf_threads *self);

/* Adds what the threads' timers show. */
void lf_threads_describe_capture(const lf_threads *self, lf_capture_facts *facts);

#endif
