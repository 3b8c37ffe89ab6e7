/* Where the server thread sleeps, and how other threads wake it. With no socket it sleeps on a
 * condition and needs no descriptor. With one it sleeps in `poll`, and is woken through a socket
 * pair: unlike an eventfd, a pair also wakes the sleeper when the host closes it. */
#ifndef LF_BELL_H
#define LF_BELL_H

#include "net/descriptor.h"
#include "net/watch.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t condition;
    bool rung;
    bool is_held;
    lf_descriptor near; /* the end that is polled */
    lf_descriptor far;
} lf_bell;

void lf_bell_init(lf_bell *bell);
void lf_bell_destroy(lf_bell *bell);

/* Any thread. Ends the current sleep, or the next. */
void lf_bell_ring(lf_bell *bell);

/* Gives a descriptor a high number if it can, and returns the number. A woken `poll` looks its
 * numbers up again, and would sleep on if the host had closed ours and already reused them; the
 * lowest are reused first. Accepts -1. */
int lf_bell_move_up(int descriptor);

/* --- On the server thread, or while it is paused --- */

/* Makes sure of the socket pair, replacing one that is lost. False: see errno. */
bool lf_bell_connect(lf_bell *bell);
void lf_bell_disconnect(lf_bell *bell);

/* The same for the link between processes, which goes first: while it holds the pair, a disconnect
 * does nothing. Once it lets go, the listeners must connect again. */
bool lf_bell_hold(lf_bell *bell);
void lf_bell_let_go(lf_bell *bell);
bool lf_bell_is_lost(const lf_bell *bell);

/* Sleeps until a ring or the deadline and, if it is connected, until a descriptor is ready. */
void lf_bell_sleep(lf_bell *bell, lf_watch *watch);

/* For a forked child: takes no lock. */
void lf_bell_abandon(lf_bell *bell);

#endif
