#include "python/internals.h"

#include "python/variable.h"

#include <internal/pycore_context.h>

PyObject *lf_py_new_variable(void) {
    PyObject *variable = PyContextVar_New("liveflame", Py_None);
    PyContextVar *inside = (PyContextVar *)variable;
    /* In a release whose layout differs from the headers', labels are merely not found. */
    if (variable && inside->var_hash == PyObject_Hash(variable)) {
        inside->var_hash = 0;
    }
    return variable;
}
