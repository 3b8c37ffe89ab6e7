/* What the sampler measures with: CPU clocks, in nanoseconds, and moving averages.
 * Callable anywhere, the signal handler too. */
#ifndef LF_SAMPLER_ACCOUNTING_MEASURE_H
#define LF_SAMPLER_ACCOUNTING_MEASURE_H

#include "base/thread.h"

static inline int64_t lf_this_thread_cpu_ns(void) {
    return lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static inline int64_t lf_process_cpu_ns(void) {
    return lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

/* -1 if the thread has exited. */
static inline int64_t lf_cpu_ns_of(int tid) {
    return lf_thread_read_clock(lf_thread_clock(tid));
}

enum { LF_USUAL_SMOOTHING = 16 };

/* Adds a value to an exponential moving average of about the last `count` values. */
static inline void lf_smooth(int64_t *average, int64_t value, int64_t count) {
    *average += (value - *average) / count;
}

#endif
