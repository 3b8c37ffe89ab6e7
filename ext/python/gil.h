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

#endif
