/* Finds threads that wait for each other, and writes DEADLOCK records.
 * For whoever holds the sampler's lock, except where noted. */
#ifndef LF_SAMPLER_DEADLOCKS_H
#define LF_SAMPLER_DEADLOCKS_H

#include "sampler/watch.h"

/* Once, with the GIL. False with an exception set. */
bool lf_deadlocks_prepare(void);

/* A look has found the thread off the CPU, in this wait. */
void lf_deadlocks_see(lf_watched *thread, const lf_task_wait *wait, const lf_stack *stack);

/* At the end of each batch while sampling, after the rows. */
void lf_deadlocks_check(lf_watch *watch);

/* Whether threads are waiting to be examined, or a cycle is being followed. */
bool lf_deadlocks_have_backlog(const lf_watch *watch);

/* When a thread leaves the roster, before it is freed. */
void lf_deadlocks_forget(lf_watch *watch, lf_watched *thread);

#endif
