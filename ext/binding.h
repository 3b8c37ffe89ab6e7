/* What the functions of liveflame._native have in common. */
#ifndef LF_BINDING_H
#define LF_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/status.h"

#include <stdbool.h>

/* Takes the GIL back, and raises for a failure. True on success. */
static inline bool lf_return_with(PyThreadState *state, lf_status status) {
    int error = errno;
    PyEval_RestoreThread(state);
    errno = error;
    if (status == LF_NO_MEMORY) {
        PyErr_NoMemory();
    } else if (status == LF_INVALID) {
        PyErr_SetString(PyExc_ValueError, "the host is not an address");
    } else if (status) {
        PyErr_SetFromErrno(PyExc_OSError);
    }
    return status == LF_OK;
}

#endif
