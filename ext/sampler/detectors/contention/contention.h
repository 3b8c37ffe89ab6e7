/* Finds who holds the locks and the GIL that threads wait for, and gives their waiting time to the
 * holder's stack. It writes CONTENTION, HOLDER and EVIDENCE records. No lock is wrapped: a poll
 * finds the waiters, and stands for the time since the one before.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_DETECTORS_CONTENTION_CONTENTION_H
#define LF_SAMPLER_DETECTORS_CONTENTION_CONTENTION_H

#include "python/locks/locks.h"
#include "sampler/shared/shared_state.h"

typedef struct lf_contention lf_contention;

/* What a thread that sleeps on a futex waits for. */
typedef enum {
    LF_NO_FUTEX,
    LF_FUTEX_OF_LOCK,    /* one that another thread may hold */
    LF_FUTEX_OF_SIGNAL,  /* an event, a semaphore or a join */
    LF_FUTEX_OF_QUEUE,   /* or a condition: there is nothing to do */
    LF_FUTEX_OF_LIBRARY, /* native code's own, such as the end of work on its threads */
} lf_futex_use;

/* Private to this folder. */
struct lf_thread_contention {
    lf_futex_use use;
    lf_py_wait wait;         /* of LF_FUTEX_OF_LOCK; a native mutex has no `kind` */
    int64_t searched_cpu_ns; /* its clock when its frames were last searched for locks; or 0 */
    uint64_t held_filter;    /* a bit for each lock that was found then */
    bool may_hold_more;      /* by `acquire`, which that search did not follow */
    lf_time gil_owed;        /* what others have waited for it, until its next sample */
};

/* NULL without memory. It comes from the threads' budget; until it is used, `lf_free` frees it. */
lf_contention *lf_contention_new(const lf_shared_state *shared);

void lf_contention_start(lf_contention *self);

/* A poll has found the thread asleep on a futex that is not the GIL's, with this clock. */
void lf_contention_on_futex(lf_contention *self, const lf_shared_thread *thread, lf_address futex,
                            int64_t cpu_ns, const lf_stack *stack);

/* The thread has run or exited, so it has left its wait. */
void lf_contention_on_wake(lf_contention *self, const lf_shared_thread *thread);

/* The thread has been seen doing this. */
void lf_contention_on_activity(lf_contention *self, const lf_shared_thread *thread,
                               lf_record_activity activity);

static inline lf_futex_use lf_thread_futex_use(const lf_shared_thread *thread) {
    return thread->contention->use;
}

/* After a poll at a random moment. It keeps its own cost down. */
void lf_contention_on_poll(lf_contention *self);

/* At the end of each batch, after the threads' positions.
 * With `is_asked`, somebody waits for the holders, which is worth a longer search. */
void lf_contention_report(lf_contention *self, bool is_asked);

/* Whether threads wait for a lock whose holder is known. */
bool lf_contention_is_under_way(const lf_contention *self);

#endif
