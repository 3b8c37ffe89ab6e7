/* Lets a fork go ahead while the server thread lives. Joining that thread means waiting until it is
 * scheduled and has finished its work, which takes seconds on a crowded core.
 *
 * The thread allows forks where a child needs nothing that it is in the middle of: where it opens
 * and closes no descriptor, changes no link between processes, and holds no lock but malloc's. That
 * covers its sleep, the store, encoding and sending. A fork waits for such a place, and the thread
 * cannot leave it until the fork is over. */
#ifndef LF_BASE_FORK_GATE_H
#define LF_BASE_FORK_GATE_H

#include "base/clock.h"

#include <pthread.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_busy; /* the thread is where no fork may be */
    bool is_held; /* by a fork */
} lf_fork_gate;

void lf_fork_gate_init(lf_fork_gate *gate);

/* --- On the server thread, or another that has a gate --- */

/* As it starts. It must allow forks before it ends. */
void lf_fork_gate_enter(lf_fork_gate *gate);

/* Returns whether they were allowed before. On any other thread it does nothing. */
bool lf_allow_forks(bool allowed);

/* --- On the thread that forks --- */

/* False if the server thread is still busy at the deadline. Either way, release it afterwards. */
bool lf_fork_gate_hold(lf_fork_gate *gate, lf_time deadline);
void lf_fork_gate_release(lf_fork_gate *gate);

#endif
