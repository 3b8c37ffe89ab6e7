/* Tells cheaply that no other thread has run Python: to do so, it must ask for the GIL.
 * Callable anywhere, the signal handler too. */
#ifndef LF_PYTHON_GIL_STAMP_H
#define LF_PYTHON_GIL_STAMP_H

#include "os/memory.h"

typedef struct {
    /* Changes when a thread other than the last holder takes the GIL, or any begins to wait for it.
     * 0 on a build that may have none. */
    uint64_t stamp;
    lf_address last_holder; /* a state */
} lf_py_gil_stamp;

/* Of the main interpreter's GIL. */
lf_py_gil_stamp lf_py_read_gil_stamp(void);

#endif
