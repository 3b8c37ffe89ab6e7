#include "python/internals.h"

#include "base/clock.h"
#include "python/fork.h"

#include <stdatomic.h>

/* The child inherits the queue. It could not safely add to it: a lost thread may hold the lock. */
static void (*_Atomic queued)(void);

static int call_queued(void *unused) {
    (void)unused;
    atomic_exchange(&queued, NULL)();
    return 0;
}

void lf_py_call_in_child(void (*action)(void)) {
    /* One is enough for a parent that forks often and runs no Python. The queue is short. */
    if (PyThread_get_thread_ident() == _PyRuntime.main_thread &&
        !atomic_exchange(&queued, action) && Py_AddPendingCall(call_queued, NULL)) {
        queued = NULL;
    }
}

#if LF_PYTHON == 13 || LF_PYTHON == 14

/* Early releases of these count the threads after the hooks have run. A pending call comes later
 * still, unless another hook runs Python code: hence the wait for the forking frame. */
static struct {
    void (*resume)(void);
    lf_address frame;
    lf_time give_up;
} waiting;

static int resume_in_forking_frame(void *unused) {
    if (lf_py_own_top_frame() == waiting.frame || lf_clock_now() > waiting.give_up ||
        Py_AddPendingCall(resume_in_forking_frame, unused)) {
        waiting.resume();
    }
    return 0;
}

void lf_py_after_fork(void (*resume)(void)) {
    bool counts_late = Py_Version < (LF_PYTHON == 13 ? 0x030d0c00 : 0x030e0200);
    /* Pending calls run on the main thread, in Python code. A fork from another thread warns in any
     * case, and one from a host with no Python frame may never be followed by one. */
    lf_address frame = lf_py_own_top_frame();
    if (counts_late && frame && PyThread_get_thread_ident() == _PyRuntime.main_thread) {
        waiting.resume = resume;
        waiting.frame = frame;
        waiting.give_up = lf_clock_now() + 250 * LF_MILLISECOND;
        if (Py_AddPendingCall(resume_in_forking_frame, NULL) == 0) {
            return;
        }
    }
    resume();
}

#else

void lf_py_after_fork(void (*resume)(void)) {
    resume();
}

#endif
