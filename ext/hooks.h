/* Ties the profiler to the interpreter's life: new threads, collections, forks and the exit. */
#ifndef LF_HOOKS_H
#define LF_HOOKS_H

#include <stdbool.h>

/* Installs the hooks, unless they are. Needs the GIL. False with an exception set. */
bool lf_hooks_install(void);

#endif
