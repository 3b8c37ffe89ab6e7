/* Ends the profiler when `POST /api/v1/detach` has asked for it. The server thread cannot join
 * itself, and the program's threads may all be waiting. So a new thread stops the engine, takes the
 * GIL once to undo what needs it, and ends. */
#ifndef LF_DETACH_H
#define LF_DETACH_H

#include "binding.h"

/* With the GIL, before the engine is first used. */
void lf_detach_install(void);

/* With the GIL. `forget` is called with no arguments, on that thread; it is to call
 * `lf_detach_finish`. */
void lf_detach_set_callback(PyObject *forget);

/* With the GIL, which it lets go meanwhile. Completes a detach that is under way, so that a new
 * start cannot be overtaken by it. True once for each detach. */
bool lf_detach_finish(void);

/* Without the GIL, as the interpreter is about to end: that thread must not ask for it after. */
void lf_detach_before_exit(void);

#endif
