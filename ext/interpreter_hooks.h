/* Ties the profiler to the interpreter's life: new threads, collections, forks and the exit. */
#ifndef LF_INTERPRETER_HOOKS_H
#define LF_INTERPRETER_HOOKS_H

#include <stdbool.h>

/* Installs the hooks, if that has not been done. Needs the GIL. False with an exception set. */
bool lf_hooks_install(void);

/* As `lf_engine_follow`, and the new worker's samples then outlive a SIGTERM. Needs no GIL. */
bool lf_hooks_follow(void);

#endif
