/* What the kinds of stall share. For this folder alone. */
#ifndef LF_SAMPLER_DETECTORS_STALLS_STATE_H
#define LF_SAMPLER_DETECTORS_STALLS_STATE_H

#include "sampler/detectors/stalls/stalls.h"

struct lf_stalls {
    const lf_shared_state *shared;
    const lf_tasks *tasks;
    uint32_t last_serial;
    struct {
        lf_stall_timer timer;
        lf_address state; /* its holder's */
        uint64_t switches;
        const lf_shared_thread *holder; /* once the hold is a long one */
        bool may_be_wanted;
    } gil;
};

/* The stall is LF_STALL_SEEN, and the store does not know of it yet. */
void lf_stall_begin(lf_stalls *stalls, lf_stall_timer *stall, lf_stall_kind kind, lf_time time);

/* Tells the store that it has lasted until then, and its `stack` if that is new. */
void lf_stall_report(lf_stalls *stalls, const lf_shared_thread *thread, lf_stall_timer *stall,
                     lf_time until);

/* Reports the stall with the stack of a thread sample. Once one has had native frames, only those
 * do. */
void lf_stall_give_evidence(lf_stalls *stalls, const lf_shared_thread *thread,
                            lf_stall_timer *stall, const lf_thread_sample *sample);

/* It was found to be over at `now`. Accepts a stall that has not begun. */
void lf_stall_end(lf_stalls *stalls, const lf_shared_thread *thread, lf_stall_timer *stall,
                  lf_time now);

/* --- cpu_wait.c --- */

/* Begins to measure a stall's time without a CPU, from when the thread's clock read `cpu_ns`. */
void lf_cpu_wait_begin(const lf_shared_thread *thread, lf_stall_timer *stall, lf_time time,
                       int64_t cpu_ns);

/* Brings `cpu_wait` up to now. */
void lf_cpu_wait_measure(const lf_shared_thread *thread, lf_stall_timer *stall);

/* --- loop.c --- */
void lf_loop_stall_see(lf_stalls *stalls, const lf_shared_thread *thread,
                       lf_record_activity activity, const lf_thread_sample *sample);
void lf_loop_stall_check(lf_stalls *stalls, const lf_shared_thread *thread, bool ends_batch);

/* --- gil.c --- */
void lf_gil_stall_see(lf_stalls *stalls, const lf_shared_thread *thread,
                      const lf_thread_sample *sample);
void lf_gil_stall_check(lf_stalls *stalls, bool ends_batch);
void lf_gil_stall_end(lf_stalls *stalls);

/* --- spin.c --- */
void lf_spin_see(lf_stalls *stalls, const lf_shared_thread *thread, const lf_thread_sample *sample);
bool lf_spin_needs_polls(const lf_shared_thread *thread);
void lf_spin_end(lf_stalls *stalls, const lf_shared_thread *thread);

#endif
