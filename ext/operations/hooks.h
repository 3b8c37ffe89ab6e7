/* What the middlewares and the integrations call: requests, jobs, queries and spans. _calls.pyi
 * describes each function. They need the GIL. */
#ifndef LF_OPERATIONS_HOOKS_H
#define LF_OPERATIONS_HOOKS_H

#include "operations/objects.h"

extern PyMethodDef lf_request_functions[], lf_hook_functions[];

/* False with an exception set. */
static inline bool lf_check_arguments(Py_ssize_t count, Py_ssize_t wanted) {
    if (count != wanted) {
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", wanted, count);
    }
    return count == wanted;
}

#endif
