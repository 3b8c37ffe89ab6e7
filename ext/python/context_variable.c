#include "python/internals.h"

#include "python/context_variable.h"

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

#if LF_PYTHON >= 12
bool lf_py_guard_context(void) {
    return false;
}
#else
bool lf_py_guard_context(void) {
    static const char key[] = "liveflame.context";
    static _Thread_local Py_ssize_t kept_for;
    const struct _gc_runtime_state *collector = lf_py_collector();
    Py_ssize_t collection = collector->collecting != 0;
    for (int i = 0; collection && i < NUM_GENERATIONS; i++) {
        collection += collector->generation_stats[i].collections;
    }
    if (collection != kept_for) {
        kept_for = collection;
        PyObject *own = PyThreadState_GetDict();
        PyObject *copy = collection ? PyContext_CopyCurrent() : NULL;
        if (own) {
            PyDict_SetItemString(own, key, copy ? copy : Py_None);
        }
        Py_XDECREF(copy);
        PyErr_Clear();
    }
    return collection;
}
#endif
