/* What a sleeping thread waits for, and which locks a thread may hold, read without the GIL. If the
 * thread runs meanwhile, the answer holds only for the frames that it has not left. Not for the
 * signal handler. */
#ifndef LF_PYTHON_LOCKS_LOCKS_H
#define LF_PYTHON_LOCKS_LOCKS_H

#include "base/budget.h"
#include "python/stack.h"

typedef enum {
    LF_PY_WAIT_OTHER, /* a condition, a queue, or nothing of Python's */
    LF_PY_WAIT_LOCK,  /* before 3.13, a join too */
    LF_PY_WAIT_RLOCK,
    LF_PY_WAIT_JOIN,
} lf_py_wait_kind;

typedef struct {
    lf_py_wait_kind kind;
    lf_address lock;  /* a Lock is known by the semaphore or mutex behind it */
    lf_address owner; /* where an RLock or a join keeps the pthread that is waited for */
} lf_py_wait;

typedef enum {
    LF_PY_HELD_PERHAPS,    /* code that has called `acquire` refers to it */
    LF_PY_HELD_IN_WITH,    /* the thread is in a `with` block on it */
    LF_PY_HELD_UNTIL_EXIT, /* it is released when the thread ends */
} lf_py_hold_kind;

typedef struct {
    lf_address lock;
    lf_py_hold_kind kind;
    uint16_t frame;       /* that took it, from the innermost */
    int32_t offset;       /* of the statement that took it, in that frame's code; or -1 */
    lf_address generator; /* the `contextmanager` that took it for that frame; or 0 */
} lf_py_held_lock;

enum { LF_PY_MAX_HELD = 32 };

/* The Locks and RLocks that a thread may hold, each with the best evidence for that. */
typedef struct {
    bool calls_acquire; /* some frame has, more often than `release` */
    size_t count;
    lf_py_held_lock locks[LF_PY_MAX_HELD];
} lf_py_held_locks;

typedef struct lf_py_lock_reader lf_py_lock_reader;

/* NULL without memory. It is large. Free it with `lf_free`. */
lf_py_lock_reader *lf_py_lock_reader_new(lf_budget *budget);

/* The reader remembers at which instructions no lock is held. If it is kept for long, call this now
 * and then: other code may have come to the same addresses. */
void lf_py_lock_reader_forget(lf_py_lock_reader *reader);

lf_py_wait lf_py_read_wait(lf_py_lock_reader *reader, lf_py_thread thread, lf_address futex);

/* The wait that taking a lock would be, or joining a thread's handle. For checking the layouts. */
lf_py_wait lf_py_wait_for_object(lf_address object);

/* `wait` is the thread's own, or zeros. Guessing which locks `acquire` has taken can cost
 * milliseconds. The locks last until the reader reads a thread again. */
const lf_py_held_locks *lf_py_read_held_locks(lf_py_lock_reader *reader, lf_py_thread thread,
                                              lf_py_wait wait, bool guesses);

/* NULL if `lock` is not among `held`. */
static inline const lf_py_held_lock *lf_py_find_held(const lf_py_held_lock *held, size_t count,
                                                     lf_address lock) {
    for (size_t i = 0; i < count; i++) {
        if (held[i].lock == lock) {
            return &held[i];
        }
    }
    return NULL;
}

/* The hold of a thread that is known to have the lock; or NULL. It guesses only if it must. */
const lf_py_held_lock *lf_py_read_hold(lf_py_lock_reader *reader, lf_py_thread thread,
                                       lf_py_wait wait, lf_address lock);

/* --- For one of the locks that were read last --- */

/* The thread's stack as it took the lock. It points into `stacks`. False if that is not known. */
bool lf_py_held_lock_origin(lf_py_lock_reader *reader, const lf_py_held_lock *held,
                            lf_stack_reader *stacks, lf_stack *origin);

/* What the code that took the lock calls it, such as `self._lock`, padded with zeros. This can take
 * milliseconds. If no name leads to the lock, or `held` is NULL, it goes by its address. */
void lf_py_lock_name(lf_py_lock_reader *reader, lf_address lock, const lf_py_held_lock *held,
                     char name[LF_LOCK_NAME_SIZE]);

#endif
