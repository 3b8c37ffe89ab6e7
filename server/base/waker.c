#include "base/waker.h"

#include "base/thread.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Near the end of the kernel's first table, since growing that stalls a process with threads. */
enum { HIGH_NUMBER = 60 };

int lf_waker_move_up(int descriptor) {
    int high = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_NUMBER);
    if (high < 0) {
        return descriptor;
    }
    close(descriptor);
    return high;
}

void lf_waker_init(lf_waker *waker) {
    *waker = (lf_waker){.lock = PTHREAD_MUTEX_INITIALIZER};
    lf_thread_init_condition(&waker->condition);
}

void lf_waker_destroy(lf_waker *waker) {
    lf_waker_abandon(waker);
    pthread_cond_destroy(&waker->condition);
    pthread_mutex_destroy(&waker->lock);
}

static void wake_and_unlock(lf_waker *waker) {
    if (!waker->is_woken && waker->far.held && !lf_descriptor_is_lost(&waker->far)) {
        send(waker->far.number, "", 1, MSG_NOSIGNAL);
    }
    waker->is_woken = true;
    pthread_cond_signal(&waker->condition);
    pthread_mutex_unlock(&waker->lock);
}

void lf_waker_wake(lf_waker *waker) {
    pthread_mutex_lock(&waker->lock);
    wake_and_unlock(waker);
}

bool lf_waker_try_wake(lf_waker *waker) {
    if (pthread_mutex_trylock(&waker->lock)) {
        return false;
    }
    wake_and_unlock(waker);
    return true;
}

bool lf_waker_is_lost(const lf_waker *waker) {
    return lf_descriptor_is_lost(&waker->near) || lf_descriptor_is_lost(&waker->far);
}

static void close_pair(lf_waker *waker) {
    pthread_mutex_lock(&waker->lock);
    lf_waker_abandon(waker);
    pthread_mutex_unlock(&waker->lock);
}

bool lf_waker_connect(lf_waker *waker) {
    if (waker->near.held && !lf_waker_is_lost(waker)) {
        return true;
    }
    close_pair(waker);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends)) {
        return false;
    }
    ends[0] = lf_waker_move_up(ends[0]);
    ends[1] = lf_waker_move_up(ends[1]);
    pthread_mutex_lock(&waker->lock);
    bool near = lf_descriptor_claim(&waker->near, ends[0]);
    bool far = lf_descriptor_claim(&waker->far, ends[1]);
    if (!near || !far) {
        lf_waker_abandon(waker);
    }
    pthread_mutex_unlock(&waker->lock);
    return near && far;
}

void lf_waker_disconnect(lf_waker *waker) {
    if (!waker->is_held) {
        close_pair(waker);
    }
}

bool lf_waker_hold(lf_waker *waker) {
    waker->is_held = lf_waker_connect(waker);
    return waker->is_held;
}

void lf_waker_release(lf_waker *waker) {
    if (waker->is_held) {
        waker->is_held = false;
        close_pair(waker);
    }
}

void lf_waker_abandon(lf_waker *waker) {
    lf_descriptor_close(&waker->near);
    lf_descriptor_close(&waker->far);
}

void lf_waker_sleep(lf_waker *waker, lf_poll_set *poll_set) {
    pthread_mutex_lock(&waker->lock);
    if (waker->near.held) {
        poll_set->deadline = waker->is_woken ? 0 : poll_set->deadline;
        pthread_mutex_unlock(&waker->lock);
        lf_poll_set_add(poll_set, waker->near.number, POLLIN);
        lf_poll_set_sleep(poll_set);
        pthread_mutex_lock(&waker->lock);
        if (lf_poll_set_events(poll_set, waker->near.number)) {
            char bytes[8];
            poll_set->checks_descriptors |= lf_descriptor_is_lost(&waker->near) ||
                                            recv(waker->near.number, bytes, sizeof bytes, 0) <= 0;
        }
    } else {
        while (!waker->is_woken && lf_clock_now() < poll_set->deadline) {
            if (poll_set->deadline == LF_NEVER) {
                pthread_cond_wait(&waker->condition, &waker->lock);
            } else {
                struct timespec deadline = lf_clock_deadline(poll_set->deadline);
                pthread_cond_timedwait(&waker->condition, &waker->lock, &deadline);
            }
        }
    }
    waker->is_woken = false;
    pthread_mutex_unlock(&waker->lock);
    poll_set->woken_at = lf_clock_now();
}
