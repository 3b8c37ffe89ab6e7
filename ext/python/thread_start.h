/* Lets a new thread tell of itself before it runs any Python code. Needs the GIL. */
#ifndef LF_PYTHON_THREAD_START_H
#define LF_PYTHON_THREAD_START_H

/* From now on `notice` is called early in each new Python thread, and often later too, from inside
 * an allocator. The hook is never removed: another one may have been chained to it. */
void lf_py_hook_thread_starts(void (*notice)(void));

#endif
