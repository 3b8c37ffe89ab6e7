/* Runs our code at the right moment after a fork, by the interpreter's pending calls. */
#ifndef LF_PYTHON_FORK_H
#define LF_PYTHON_FORK_H

/* For an `after_in_parent` hook, with the GIL. Calls `resume`, now or soon, once threads can start
 * without causing os.fork()'s warning about a process that has threads. */
void lf_py_after_fork(void (*resume)(void));

/* Just before a fork, with or without the GIL: has `action` called as soon as the child runs
 * Python. It is called in the parent too. Off the main thread, this does nothing. */
void lf_py_call_in_child(void (*action)(void));

#endif
