/* Where the server thread sleeps, and how other threads wake it. With no socket it sleeps on a
 * condition and needs no descriptor. With one it sleeps in `poll`, and is woken through a socket
 * pair: unlike an eventfd, a pair also wakes the sleeper when the host closes it. */
#ifndef LF_BASE_WAKER_H
#define LF_BASE_WAKER_H

#include "base/descriptor.h"
#include "base/poll_set.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t condition;
    bool is_woken;
    bool is_held;
    lf_descriptor near; /* the end that is polled */
    lf_descriptor far;
} lf_waker;

void lf_waker_init(lf_waker *waker);
void lf_waker_destroy(lf_waker *waker);

/* Any thread. Ends the current sleep, or the next. */
void lf_waker_wake(lf_waker *waker);

/* The same for a signal handler, whose thread may hold the lock. False if it is to try again. */
bool lf_waker_try_wake(lf_waker *waker);

/* Gives a descriptor a high number if it can, and returns the number. A woken `poll` looks its
 * numbers up again, and would sleep on if the host had closed ours and already reused them; the
 * lowest are reused first. Accepts -1. */
int lf_waker_move_up(int descriptor);

/* --- On the server thread, or while it is paused --- */

/* Makes sure of the socket pair, replacing one that is lost. False: see errno. */
bool lf_waker_connect(lf_waker *waker);
void lf_waker_disconnect(lf_waker *waker);

/* The same for the link between processes. While the link holds the pair, `lf_waker_disconnect`
 * does nothing. Once it releases the pair, the listeners must connect again. */
bool lf_waker_hold(lf_waker *waker);
void lf_waker_release(lf_waker *waker);
bool lf_waker_is_lost(const lf_waker *waker);

/* Sleeps until it is woken or the deadline and, if it is connected, until a descriptor is ready. */
void lf_waker_sleep(lf_waker *waker, lf_poll_set *poll_set);

/* For a forked child: takes no lock. */
void lf_waker_abandon(lf_waker *waker);

#endif
