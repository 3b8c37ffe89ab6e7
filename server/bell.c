#include "bell.h"

#include "base/thread.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Near the end of the kernel's first table, since growing that stalls a process with threads. */
enum { HIGH_NUMBER = 60 };

int lf_bell_move_up(int descriptor) {
    int high = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_NUMBER);
    if (high < 0) {
        return descriptor;
    }
    close(descriptor);
    return high;
}

void lf_bell_init(lf_bell *bell) {
    *bell = (lf_bell){.lock = PTHREAD_MUTEX_INITIALIZER};
    lf_thread_init_condition(&bell->condition);
}

void lf_bell_destroy(lf_bell *bell) {
    lf_bell_abandon(bell);
    pthread_cond_destroy(&bell->condition);
    pthread_mutex_destroy(&bell->lock);
}

void lf_bell_ring(lf_bell *bell) {
    pthread_mutex_lock(&bell->lock);
    if (!bell->rung && bell->far.held && !lf_descriptor_is_lost(&bell->far)) {
        send(bell->far.number, "", 1, MSG_NOSIGNAL);
    }
    bell->rung = true;
    pthread_cond_signal(&bell->condition);
    pthread_mutex_unlock(&bell->lock);
}

bool lf_bell_is_lost(const lf_bell *bell) {
    return lf_descriptor_is_lost(&bell->near) || lf_descriptor_is_lost(&bell->far);
}

static void close_pair(lf_bell *bell) {
    pthread_mutex_lock(&bell->lock);
    lf_bell_abandon(bell);
    pthread_mutex_unlock(&bell->lock);
}

bool lf_bell_connect(lf_bell *bell) {
    if (bell->near.held && !lf_bell_is_lost(bell)) {
        return true;
    }
    close_pair(bell);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends)) {
        return false;
    }
    ends[0] = lf_bell_move_up(ends[0]);
    ends[1] = lf_bell_move_up(ends[1]);
    pthread_mutex_lock(&bell->lock);
    bool near = lf_descriptor_claim(&bell->near, ends[0]);
    bool far = lf_descriptor_claim(&bell->far, ends[1]);
    if (!near || !far) {
        lf_bell_abandon(bell);
    }
    pthread_mutex_unlock(&bell->lock);
    return near && far;
}

void lf_bell_disconnect(lf_bell *bell) {
    if (!bell->is_held) {
        close_pair(bell);
    }
}

bool lf_bell_hold(lf_bell *bell) {
    bell->is_held = lf_bell_connect(bell);
    return bell->is_held;
}

void lf_bell_let_go(lf_bell *bell) {
    if (bell->is_held) {
        bell->is_held = false;
        close_pair(bell);
    }
}

void lf_bell_abandon(lf_bell *bell) {
    lf_descriptor_close(&bell->near);
    lf_descriptor_close(&bell->far);
}

static void poll_until(lf_watch *watch, lf_time deadline) {
    lf_time left = deadline - lf_clock_now();
    left = left > 0 ? left : 0;
    struct timespec timeout = {.tv_sec = left / LF_SECOND, .tv_nsec = left % LF_SECOND * 1000};
    if (ppoll(watch->items, watch->count, deadline == LF_NEVER ? NULL : &timeout, NULL) < 0) {
        /* It fails again at once if, say, the descriptor limit is now below our count. */
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
}

void lf_bell_sleep(lf_bell *bell, lf_watch *watch) {
    pthread_mutex_lock(&bell->lock);
    if (bell->near.held) {
        lf_time deadline = bell->rung ? 0 : watch->deadline;
        pthread_mutex_unlock(&bell->lock);
        lf_watch_add(watch, bell->near.number, POLLIN);
        poll_until(watch, deadline);
        pthread_mutex_lock(&bell->lock);
        char rings[8];
        if (lf_watch_events(watch, bell->near.number) && !lf_descriptor_is_lost(&bell->near)) {
            recv(bell->near.number, rings, sizeof rings, 0);
        }
    } else {
        while (!bell->rung && lf_clock_now() < watch->deadline) {
            if (watch->deadline == LF_NEVER) {
                pthread_cond_wait(&bell->condition, &bell->lock);
            } else {
                struct timespec deadline = lf_clock_deadline(watch->deadline);
                pthread_cond_timedwait(&bell->condition, &bell->lock, &deadline);
            }
        }
    }
    bell->rung = false;
    pthread_mutex_unlock(&bell->lock);
    watch->woken_at = lf_clock_now();
}
