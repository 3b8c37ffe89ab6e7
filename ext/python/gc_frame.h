/* Tells where the garbage collector is at work. */
#ifndef LF_PYTHON_GC_FRAME_H
#define LF_PYTHON_GC_FRAME_H

#include "os/safe_read.h"

/* Adds our entry to gc.callbacks. Needs the GIL. False with an exception set. */
bool lf_py_watch_gc(void);

/* Takes that entry out; and puts it back, if it was taken out. These need the GIL too. */
void lf_py_unwatch_gc(void);
bool lf_py_rewatch_gc(void);

/* The frame that set off the interpreter's current collection, or 0.
 * Callable anywhere, the signal handler too. */
lf_address lf_py_gc_frame(lf_address interpreter);

#endif
