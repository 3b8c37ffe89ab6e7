/* What the GIL itself records. Callable anywhere, the signal handler too. */
#ifndef LF_PYTHON_GIL_H
#define LF_PYTHON_GIL_H

#include "python/threads.h"

typedef struct {
    lf_address holder; /* a PyThreadState, or 0 if it is free or there is none */
    uint64_t switches; /* grows whenever another thread takes it */
    bool is_wanted;    /* a thread has waited for a whole switch interval, and told the holder */
} lf_py_gil;

/* These are about the GIL that the thread would wait for. */
lf_address lf_py_gil_address(lf_py_thread thread);
lf_py_gil lf_py_read_gil(lf_py_thread thread);

/* Whether `address` lies in it. */
bool lf_py_is_in_gil(lf_py_thread thread, lf_address address);

/* Tells, with no system call, that no other thread has run Python: it would have to ask for the
 * GIL. */
typedef struct {
    /* Changes when a thread other than the last holder takes the GIL, or any begins to wait for it.
     * 0 on a build that may have no GIL. */
    uint64_t version;
    lf_address last_holder; /* a PyThreadState */
} lf_py_gil_version;

/* Of the main interpreter's GIL. */
lf_py_gil_version lf_py_read_gil_version(void);

#endif
