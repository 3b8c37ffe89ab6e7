/* What the server thread is about to sleep on: descriptors, and the earliest deadline. Each part
 * adds its own before the sleep, and reads what happened after it. Server thread only. */
#ifndef LF_BASE_POLL_SET_H
#define LF_BASE_POLL_SET_H

#include "base/clock.h"

#include <poll.h>
#include <stdbool.h>

#define LF_NEVER INT64_MAX

enum { LF_POLL_SET_CAPACITY = 256 };

/* Starts as `{.deadline = LF_NEVER}`. */
typedef struct {
    struct pollfd items[LF_POLL_SET_CAPACITY];
    nfds_t count;
    lf_time deadline;
    lf_time woken_at; /* when the sleep ended */

    /* The host may have closed descriptors, so each part is to check all of its own. Otherwise it
     * checks only those that it is about to use. */
    bool checks_descriptors;
} lf_poll_set;

static inline void lf_poll_set_until(lf_poll_set *poll_set, lf_time deadline) {
    if (deadline < poll_set->deadline) {
        poll_set->deadline = deadline;
    }
}

static inline void lf_poll_set_add(lf_poll_set *poll_set, int descriptor, short events) {
    if (poll_set->count < LF_POLL_SET_CAPACITY) {
        poll_set->items[poll_set->count++] = (struct pollfd){.fd = descriptor, .events = events};
    }
}

/* What happened to a descriptor; 0 if it was not watched. */
static inline short lf_poll_set_events(const lf_poll_set *poll_set, int descriptor) {
    for (nfds_t i = 0; i < poll_set->count; i++) {
        if (poll_set->items[i].fd == descriptor) {
            return poll_set->items[i].revents;
        }
    }
    return 0;
}

/* Sleeps until a descriptor is ready, or the deadline. */
void lf_poll_set_sleep(lf_poll_set *poll_set);

#endif
