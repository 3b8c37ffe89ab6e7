#include "base/clock.h"

#include <stdatomic.h>

static lf_time read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * LF_SECOND + now.tv_nsec / 1000;
}

lf_time lf_clock_origin(lf_time proposed) {
    static _Atomic lf_time shared;
    if (!shared) {
        lf_time unset = 0;
        lf_time own = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
        atomic_compare_exchange_strong(&shared, &unset, proposed ? proposed : own);
    }
    return shared;
}

lf_time lf_clock_now(void) {
    lf_time start = lf_clock_origin(0);
    return start + read_clock(CLOCK_MONOTONIC);
}

lf_time lf_clock_skew(void) {
    lf_time ahead = read_clock(CLOCK_REALTIME) - lf_clock_now();
    return ahead / LF_SECOND * LF_SECOND;
}

struct timespec lf_clock_deadline(lf_time point) {
    lf_time monotonic = point - lf_clock_origin(0);
    return (struct timespec){monotonic / LF_SECOND, monotonic % LF_SECOND * 1000};
}
