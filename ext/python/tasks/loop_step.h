/* Tells whether a thread is inside one step of an event loop. Not for the signal handler.
 *
 * A loop enters a contextvars context for each step, and a greenlet brings its own. The interpreter
 * counts those changes for each thread: while `lf_stack.step` is the same, so is the step. */
#ifndef LF_PYTHON_TASKS_LOOP_STEP_H
#define LF_PYTHON_TASKS_LOOP_STEP_H

#include "python/stack.h"

#include <sys/uio.h>

/* Begins to watch for forks. */
void lf_py_loop_prepare(void);

/* Whether this process has been forked since then. */
bool lf_py_is_forked_child(void);

/* The thread's count now. False if its state is gone. */
bool lf_py_step_now(lf_py_thread thread, uint64_t *step);

/* The asyncio loop that the thread is running, or 0. */
lf_address lf_py_running_loop(lf_py_thread thread);

bool lf_py_has_entered_context(lf_py_thread thread);

typedef enum {
    /* These three count only on a thread that runs an asyncio loop. */
    LF_BETWEEN_STEPS,
    LF_IN_STEP,
    LF_IN_NATIVE_LOOP, /* such a loop has no frames: this may be a callback, or its own wait */

    /* The stack itself shows that these are in a loop: Trio's, eventlet's or Twisted's. */
    LF_IN_OTHER_STEP,
    LF_IN_REACTOR_CALLBACK, /* which enters no context, so the count does not tell two apart */
    LF_IN_REACTOR,
} lf_loop_position;

lf_loop_position lf_py_loop_position(const lf_stack *stack);

/* Whether a sleeping thread is in `Thread.start`, as when an executor adds a worker. */
bool lf_py_waits_for_new_thread(const lf_stack *stack);

/* One call of a callback by Twisted's reactor. It is known by the variables of two frames: the main
 * loop's, and the one that made the call. Among them is a time, which no two rounds share. */
typedef struct {
    struct iovec variables[2];
    uint64_t mark; /* a hash of them; 0 if they have no time, or could not be read */
} lf_py_callback;

/* The one that the thread runs now. `stack` is a recent one, in LF_IN_REACTOR_CALLBACK. */
lf_py_callback lf_py_find_callback(lf_py_thread thread, const lf_stack *stack, lf_budget *budget);

bool lf_py_callback_goes_on(const lf_py_callback *callback);

/* Whether the stack keeps gevent's hub from going on, on a thread that has one. */
bool lf_py_holds_hub(const lf_stack *stack);

#endif
