/* What the server thread is about to sleep on: descriptors, and the earliest deadline. Each part
 * adds its own before the sleep, and looks at what happened after it. Server thread only. */
#ifndef LF_NET_WATCH_H
#define LF_NET_WATCH_H

#include "base/clock.h"

#include <poll.h>

#define LF_NEVER INT64_MAX

enum { LF_WATCH_CAPACITY = 256 };

/* Starts as `{.deadline = LF_NEVER}`. */
typedef struct {
    struct pollfd items[LF_WATCH_CAPACITY];
    nfds_t count;
    lf_time deadline;
    lf_time woken_at; /* when the sleep ended */
} lf_watch;

static inline void lf_watch_until(lf_watch *watch, lf_time deadline) {
    if (deadline < watch->deadline) {
        watch->deadline = deadline;
    }
}

static inline void lf_watch_add(lf_watch *watch, int descriptor, short events) {
    if (watch->count < LF_WATCH_CAPACITY) {
        watch->items[watch->count++] = (struct pollfd){.fd = descriptor, .events = events};
    }
}

/* What happened to a descriptor; 0 if it was not watched. */
static inline short lf_watch_events(const lf_watch *watch, int descriptor) {
    for (nfds_t i = 0; i < watch->count; i++) {
        if (watch->items[i].fd == descriptor) {
            return watch->items[i].revents;
        }
    }
    return 0;
}

#endif
