/* Notices new Python threads as they start, which the interpreter offers no way to do. */
#ifndef LF_PYTHON_THREAD_START_H
#define LF_PYTHON_THREAD_START_H

/* From now on `notice` runs early on each new thread, and now and then on any thread, with or
 * without the GIL. It must be quick. NULL ends that, and takes the hook out unless another has been
 * chained to it. For callers as in allocator.h. */
void lf_py_hook_thread_starts(void (*notice)(void));

#endif
