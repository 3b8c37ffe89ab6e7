/* Tells cheaply that no other thread has run Python: to do so, it must ask for the GIL.
 * Callable anywhere, the signal handler too. */
#ifndef LF_PYTHON_TURNS_H
#define LF_PYTHON_TURNS_H

#include "os/memory.h"

typedef struct {
    /* Changes when a thread other than the last holder takes the GIL, or any begins to wait for it.
     * 0 on a build that may have none. */
    uint64_t stamp;
    lf_address last_holder; /* a state */
} lf_py_turns;

/* Of the main interpreter's GIL. */
lf_py_turns lf_py_read_turns(void);

#endif
