/* What the middlewares and the integrations call: requests, jobs, queries and spans. _calls.pyi
 * describes each function. They need the GIL. */
#ifndef LF_OPERATIONS_HOOKS_H
#define LF_OPERATIONS_HOOKS_H

#include "operations/objects.h"

extern PyMethodDef lf_request_functions[], lf_gateway_functions[], lf_query_functions[],
    lf_hook_functions[];

/* As `begin_request`. `is_automatic` is false for a middleware, which works with the integrations
 * off too. */
PyObject *lf_request_begin(PyObject *module, PyObject *method, PyObject *source, bool is_automatic);

/* False with an exception set. */
static inline bool lf_check_arguments(Py_ssize_t count, Py_ssize_t wanted) {
    if (count != wanted) {
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", wanted, count);
    }
    return count == wanted;
}

#endif
