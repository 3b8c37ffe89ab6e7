/* The interpreters' threads, found without the GIL. Callable anywhere, the signal handler too,
 * except where noted. */
#ifndef LF_PYTHON_THREADS_H
#define LF_PYTHON_THREADS_H

#include "os/safe_read.h"

/* A state can be freed at any moment, and its memory given to another thread. */
typedef struct {
    lf_address state; /* its PyThreadState, or 0 */
    lf_address pthread;
} lf_py_thread;

/* The calling thread. */
lf_py_thread lf_py_this_thread(void);

/* What to read for the calling thread's stack at this moment. It can differ while the thread runs
 * a subinterpreter, and its `pthread` is then that of the thread that made the state. */
lf_py_thread lf_py_now_running(lf_py_thread this_thread);

/* The same for any thread whose C stack, and no other's, lies between these addresses. */
lf_py_thread lf_py_state_on_stack(lf_py_thread thread, lf_address low, lf_address high);

/* A thread can have several states: one in each interpreter, and before 3.12 those of the threads
 * that it is starting. The one with the highest rank is the one that it runs. */
typedef void lf_py_state_visitor(void *context, lf_py_thread thread, int rank);

/* Visits every state of every interpreter. False if a list changed under it, and was cut short. */
bool lf_py_list_states(lf_py_state_visitor *visit, void *context);

/* A number that changes whenever a state is made. `several` tells of subinterpreters, between which
 * a thread can move without that. */
uint64_t lf_py_states_version(bool *several);

/* The main thread's pthread if a signal has come whose Python handler has not run yet; or 0. */
lf_address lf_py_thread_with_pending_signal(void);

enum { LF_THREAD_NAME_SIZE = 128 };

/* The name that `threading` has for the thread, in UTF-8. Returns its size, or 0. */
size_t lf_py_thread_name(lf_address pthread, char name[LF_THREAD_NAME_SIZE]);

/* Makes names readable: a part of `lf_py_prepare`. Needs the GIL. */
void lf_py_prepare_thread_names(void);

#endif
