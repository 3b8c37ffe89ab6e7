/* What a sleeping thread waits for, and which locks it may hold, read without the GIL. The thread
 * must not run meanwhile, or the answer is junk. Not for the signal handler. */
#ifndef LF_PYTHON_LOCKS_LOCKS_H
#define LF_PYTHON_LOCKS_LOCKS_H

#include "base/budget.h"
#include "python/threads.h"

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
} lf_py_held_lock;

enum { LF_PY_MAX_HELD = 32 };

/* The Locks that a thread may hold, each with the best evidence for that. */
typedef struct {
    size_t count;
    lf_py_held_lock locks[LF_PY_MAX_HELD];
} lf_py_held_locks;

typedef struct lf_py_lock_reader lf_py_lock_reader;

/* Needs the GIL. False with an exception set. */
bool lf_py_locks_prepare(void);

/* NULL without memory. It is large. Free it with `lf_free`. */
lf_py_lock_reader *lf_py_lock_reader_new(lf_budget *budget);

lf_py_wait lf_py_read_wait(lf_py_lock_reader *reader, lf_py_thread thread, lf_address futex);

/* The wait that taking a lock would be, or joining a thread's handle. For checking the layouts. */
lf_py_wait lf_py_wait_for_object(lf_address object);

/* Of the thread whose wait was read last. They last until the reader's next use. */
const lf_py_held_locks *lf_py_read_held_locks(lf_py_lock_reader *reader);

#endif
