/* How much of a stall was no fault of its code: the thread was ready, or waited for a holder of the
 * GIL that was, and the machine or a quota gave it no CPU. Arithmetic only; any thread. */
#ifndef LF_SAMPLER_DETECTORS_STALLS_CPU_WAIT_H
#define LF_SAMPLER_DETECTORS_STALLS_CPU_WAIT_H

#include "model/record.h"

/* A thread's time between two looks at it. */
typedef struct {
    lf_time passed;
    lf_time ran;
    lf_time queued;     /* in the run queue */
    lf_time others_ran; /* the CPU time of the process's other threads */
    lf_state began, ended;
} lf_stall_interval;

static inline bool lf_state_wants_to_run(lf_state state) {
    return state == LF_STATE_RUNNING || state == LF_STATE_GIL_WAIT;
}

/* Whether the thread's sleep was a wait for the GIL. A starved process starves its sampler too,
 * and then whole waits for the GIL go unseen between two looks. */
static inline bool lf_interval_waits_for_gil(lf_stall_interval interval) {
    return lf_state_wants_to_run(interval.began) && lf_state_wants_to_run(interval.ended) &&
           (interval.began == LF_STATE_GIL_WAIT || interval.ended == LF_STATE_GIL_WAIT ||
            interval.queued > interval.ran);
}

static inline lf_time lf_interval_cpu_wait(lf_stall_interval interval) {
    lf_time off_cpu = interval.passed - interval.ran;
    lf_time queued = lf_time_clamp(interval.queued, 0, off_cpu);
    /* A wait for the GIL is one for a CPU, for as long as the holder has none. */
    return lf_interval_waits_for_gil(interval)
               ? lf_time_clamp(off_cpu - interval.others_ran, queued, off_cpu)
               : queued;
}

#endif
