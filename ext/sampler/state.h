/* What the sampler's parts share, and the coming and going of the threads that they watch.
 * Everything that takes an lf_sampler_state is for whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_STATE_H
#define LF_SAMPLER_STATE_H

#include "base/thread.h"
#include "os/cgroup.h"
#include "python/turns.h"
#include "sampler/accounting/own_cost.h"
#include "sampler/calls/calls.h"
#include "sampler/sampler.h"
#include "sampler/threads/thread_table.h"

enum { LF_OWN_THREADS = 2 };

typedef struct {
    union {
        lf_sampler_view view;
        struct {
            lf_budget *budget;
            lf_batch *batch;
            lf_stack_reader *reader;
            bool sampling;
            lf_time period;
            uint64_t stirs;
        };
    };
    const lf_thread *own_threads[LF_OWN_THREADS];
    lf_ledger ledger;
    lf_thread_table thread_table;
    lf_totals totals;
    lf_tasks *tasks;
    lf_calls *calls;
    lf_stalls *stalls;
    lf_deadlocks *deadlocks;

    lf_capture capture;
    bool timers_are_safe;
    lf_perf_support perf_support;
    bool has_perf;       /* see fine.h; only while the sampler's thread runs */
    bool timers;         /* whether threads may be signalled */
    lf_time balance_due; /* with the process's clock */
    lf_time tick;        /* the kernel's */
    lf_time drained;     /* every sample from before then has been taken in */
    int64_t wake_ns;     /* the CPU time that one sleep and wake-up cost our own thread */

    struct {
        uint64_t number;
        uint64_t stamp;
        bool several; /* interpreters */
        bool due;
        lf_time not_before;
    } census;

    struct {
        int64_t elsewhere_ns; /* CPU time that no active thread explained, at the last scan */
        lf_time quiet_until;  /* no idle thread had moved by then */
        int64_t owed_ns;      /* CPU time that their next samples will bring in */
        lf_time scanned, checked;
        lf_time not_before;
        lf_py_turns turns;
        lf_time turns_since;
        bool is_vouched; /* no idle thread can have run Python while `turns` stays as it is */
    } idle;

    struct {
        lf_time from;
        bool is_stretched; /* the time since the last look */
    } calm;

    struct {
        lf_time cause;   /* when a thread other than the first last got our signal */
        int64_t main_ns; /* the main thread's clock at the last check, or 0 */
        int sent;
    } nudge;

    bool takes_native; /* for every sample */
    bool is_dumping;
    lf_budget *native_budget;
    struct lf_native *native; /* or NULL */
    lf_time outsiders_listed;

    struct {
        lf_time written, next_search;
        lf_time throttled; /* the group's total at the last record; -1 if there is no group */
        lf_cgroup group;
    } gauges;

    size_t next_name; /* the thread whose name is read next, though it has not run */
    lf_time names_due;
} lf_sampler_state;

static inline bool lf_sampling_wants_timers(const lf_sampler_state *watch) {
    return watch->capture == LF_CAPTURE_TIMER ||
           (watch->capture != LF_CAPTURE_READ && watch->timers_are_safe);
}

/* The CPU time of our own threads. */
int64_t lf_sampling_own_ns(const lf_sampler_state *watch);

/* Begins to watch a thread whose clock read `cpu_ns` at `now`. It has no timer yet.
 * NULL, and a counted loss, without memory. */
lf_sampled_thread *lf_sampling_add(lf_sampler_state *watch, int tid, lf_py_thread python,
                                   lf_time now, int64_t cpu_ns);

/* Opens the thread's account afresh, when sampling begins. */
void lf_sampling_open_account(lf_sampled_thread *thread, lf_time now, int64_t cpu_ns);

/* The CPU time that the thread's next sample will bring in. */
int64_t lf_sampling_owed_ns(const lf_sampled_thread *thread);

void lf_sampling_idle(lf_sampler_state *watch, lf_sampled_thread *thread);

/* Makes an idle thread active. Its span is good until the last time that all was quiet. */
void lf_sampling_wake(lf_sampler_state *watch, lf_sampled_thread *thread);

/* Ends the watch on a thread that has exited, and frees it, now or at the end of the batch. */
void lf_sampling_retire(lf_sampler_state *watch, lf_sampled_thread *thread);

/* Tells the store who has exited, except for those whom the ledger has still to pay. */
void lf_sampling_report_exits(lf_sampler_state *watch, lf_time now);

#endif
