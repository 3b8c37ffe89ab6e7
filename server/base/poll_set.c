#include "base/poll_set.h"

void lf_poll_set_sleep(lf_poll_set *poll_set) {
    lf_time left = lf_time_max(poll_set->deadline - lf_clock_now(), 0);
    struct timespec timeout = {.tv_sec = left / LF_SECOND, .tv_nsec = left % LF_SECOND * 1000};
    if (ppoll(poll_set->items, poll_set->count, poll_set->deadline == LF_NEVER ? NULL : &timeout,
              NULL) < 0) {
        /* It fails again at once if, say, the descriptor limit is now below our count. */
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    for (nfds_t i = 0; i < poll_set->count; i++) {
        poll_set->checks_descriptors |= (poll_set->items[i].revents & (POLLNVAL | POLLHUP)) != 0;
    }
}
