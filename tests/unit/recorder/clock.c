#include "clock.h"

#include <time.h>

_Atomic lf_time elapsed;

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) {
        return __real_clock_gettime(clock, now);
    }
    /* In the year 2100, so that no real deadline has passed. */
    lf_time time = elapsed + (clock == CLOCK_REALTIME ? 4102444800 : 1000) * LF_SECOND;
    *now = (struct timespec){time / LF_SECOND, time % LF_SECOND * 1000};
    return 0;
}
