/* Finds threads that wait for each other, and writes DEADLOCK records.
 * For whoever holds the sampler's lock, except where noted. */
#ifndef LF_SAMPLER_DETECTORS_DEADLOCKS_DEADLOCKS_H
#define LF_SAMPLER_DETECTORS_DEADLOCKS_DEADLOCKS_H

#include "sampler/state.h"

/* Once, with the GIL. False with an exception set. */
bool lf_deadlocks_prepare(void);

/* A look has found the thread off the CPU, in this wait. */
void lf_deadlocks_see(lf_sampled_thread *thread, const lf_task_wait *wait, const lf_stack *stack);

/* At the end of each batch while sampling, after the rows. */
void lf_deadlocks_check(lf_sampler_state *watch);

/* Whether threads are waiting to be examined, or a cycle is being followed. */
bool lf_deadlocks_have_backlog(const lf_sampler_state *watch);

/* When a thread leaves the thread table, before it is freed. */
void lf_deadlocks_forget(lf_sampler_state *watch, lf_sampled_thread *thread);

#endif
