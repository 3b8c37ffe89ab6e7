#include "base/clock.h"

#include <stdatomic.h>

static lf_time read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * LF_SECOND + now.tv_nsec / 1000;
}

static lf_time origin(void) {
    static _Atomic lf_time shared;
    if (!shared) {
        lf_time unset = 0;
        atomic_compare_exchange_strong(&shared, &unset,
                                       read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC));
    }
    return shared;
}

lf_time lf_clock_now(void) {
    lf_time start = origin();
    return start + read_clock(CLOCK_MONOTONIC);
}

lf_time lf_clock_skew(void) {
    lf_time ahead = read_clock(CLOCK_REALTIME) - lf_clock_now();
    return ahead / LF_SECOND * LF_SECOND;
}

struct timespec lf_clock_deadline(lf_time point) {
    lf_time monotonic = point - origin();
    return (struct timespec){monotonic / LF_SECOND, monotonic % LF_SECOND * 1000};
}
