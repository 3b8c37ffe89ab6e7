/* The one timeline that samples, buckets and deadlines share. Callable anywhere, and in the signal
 * handler once it has been called outside it. */
#ifndef LF_BASE_CLOCK_H
#define LF_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Microseconds: a point on the timeline, or a duration. */
typedef int64_t lf_time;

#define LF_MILLISECOND ((lf_time)1000)
#define LF_SECOND ((lf_time)1000000)

static inline lf_time lf_time_min(lf_time a, lf_time b) {
    return a < b ? a : b;
}

static inline lf_time lf_time_max(lf_time a, lf_time b) {
    return a > b ? a : b;
}

static inline lf_time lf_time_clamp(lf_time time, lf_time low, lf_time high) {
    return lf_time_max(low, lf_time_min(time, high));
}

/* Unix time at the first call, and monotonic from there: setting the date weighs nothing. */
lf_time lf_clock_now(void);

/* The timeline less CLOCK_MONOTONIC. A process that has not yet read the clock takes `proposed`, if
 * that is not 0, and so shares another's timeline. */
lf_time lf_clock_origin(lf_time proposed);

/* What to add to a point on the timeline to get Unix time. It is 0 until the date is set or the
 * machine suspended, and always whole seconds, so that bucket bounds stay whole. */
lf_time lf_clock_skew(void);

/* A point on the timeline as a CLOCK_MONOTONIC deadline. */
struct timespec lf_clock_deadline(lf_time point);

#endif
