/* Finds the moment after os.fork() at which threads can start without causing its warning about
 * forking a process that has threads. Needs the GIL. */
#ifndef LF_PYTHON_FORK_H
#define LF_PYTHON_FORK_H

/* For an `after_in_parent` hook. Calls `resume`, now or soon, with the GIL held. */
void lf_py_after_fork(void (*resume)(void));

/* Just before a fork, with or without the GIL: has `action` called as soon as the child runs
 * Python. It is called in the parent too. It is not, if this is not the main thread. */
void lf_py_call_in_child(void (*action)(void));

#endif
