/* Finds threads that wait for each other, and writes DEADLOCK records.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_DETECTORS_DEADLOCKS_DEADLOCKS_H
#define LF_SAMPLER_DETECTORS_DEADLOCKS_DEADLOCKS_H

#include "os/thread_info.h"
#include "sampler/shared/shared_state.h"

typedef struct lf_deadlocks lf_deadlocks;

/* Private to this folder. */
struct lf_thread_deadlocks {
    struct lf_lock_waiter *waiter; /* or NULL */
    uint64_t condition_line; /* a hash of the line at which it sleeps in Condition.wait; or 0 */
    bool has_timeout;
    bool has_left; /* the wait in which it was last seen */
};

/* NULL without memory. It comes from the threads' budget; until it is used, `lf_free` frees it. */
lf_deadlocks *lf_deadlocks_new(const lf_shared_state *shared);

/* A poll has found the thread off the CPU, in this wait. */
void lf_deadlocks_on_wait(const lf_shared_thread *thread, const lf_kernel_wait *wait,
                          const lf_stack *stack);

/* A poll has found that the thread may have run, and has read this on its clock. */
void lf_deadlocks_on_run(lf_deadlocks *deadlocks, const lf_shared_thread *thread, int64_t cpu_ns);

/* At the end of each batch while sampling, after the threads' positions. */
void lf_deadlocks_check(lf_deadlocks *deadlocks);

/* Whether threads are waiting to be examined, or a cycle is being followed. */
bool lf_deadlocks_have_backlog(const lf_deadlocks *deadlocks);

/* The thread has exited. */
void lf_deadlocks_forget(lf_deadlocks *deadlocks, const lf_shared_thread *thread);

#endif
