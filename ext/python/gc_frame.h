/* Tells where the garbage collector is at work. */
#ifndef LF_PYTHON_GC_FRAME_H
#define LF_PYTHON_GC_FRAME_H

#include "os/memory.h"

/* Needs the GIL. False with an exception set. */
bool lf_py_watch_gc(void);

/* These need the GIL too. The second undoes the first, and otherwise does nothing. */
void lf_py_unwatch_gc(void);
bool lf_py_rewatch_gc(void);

/* The frame that set off the interpreter's current collection, or 0.
 * Callable anywhere, the signal handler too. */
lf_address lf_py_gc_frame(lf_address interpreter);

#endif
