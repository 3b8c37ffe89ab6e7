/* Which task begins a call, so that the sampler can read it without a search. Only modules that
 * the program has imported are asked, and only through what they have written in C. */
#include "operations/objects.h"

/* Borrowed, since the state keeps it; or NULL, perhaps because the module is still being run. */
static PyObject *find(const lf_calls_state *state, PyObject *_Atomic *kept, PyObject *module_name,
                      const char *name) {
    PyObject *found = *kept;
    if (found) {
        return found;
    }
    PyObject *module = PyDict_GetItemWithError(state->modules, module_name);
    found = module && PyModule_Check(module) ? PyDict_GetItemString(PyModule_GetDict(module), name)
                                             : NULL;
    PyObject *none = NULL;
    if (!found || !(PyCFunction_Check(found) || PyDict_CheckExact(found))) {
        return NULL;
    }
    if (atomic_compare_exchange_strong(kept, &none, found)) {
        Py_INCREF(found);
    }
    return *kept;
}

static uintptr_t address_of(PyObject *owned) {
    uintptr_t address = owned == Py_None ? 0 : (uintptr_t)owned;
    Py_XDECREF(owned);
    return address;
}

static uintptr_t running_task(lf_calls_state *state) {
    PyObject *get_loop =
        find(state, &state->running_loop, state->names[LF_NAME_ASYNCIO], "_get_running_loop");
    PyObject *loop = get_loop ? PyObject_CallObject(get_loop, NULL) : NULL;
    uintptr_t task = 0;
    if (loop && loop != Py_None) {
        /* Before 3.12 the function is written in Python, and reads this dict. */
        PyObject *source =
            find(state, &state->current_task, state->names[LF_NAME_ASYNCIO], "current_task");
        source = source ? source
                        : find(state, &state->current_task, state->names[LF_NAME_ASYNCIO],
                               "_current_tasks");
        if (source) {
            task = PyDict_CheckExact(source)
                       ? (uintptr_t)PyDict_GetItemWithError(source, loop)
                       : address_of(PyObject_CallFunctionObjArgs(source, loop, NULL));
        }
    }
    Py_XDECREF(loop);
    return task;
}

static uintptr_t running_greenlet(lf_calls_state *state) {
    PyObject *get =
        find(state, &state->current_greenlet, state->names[LF_NAME_GREENLET], "getcurrent");
    uintptr_t greenlet = get ? address_of(PyObject_CallObject(get, NULL)) : 0;
    /* It refuses while the interpreter shuts down. */
    if (!greenlet && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_RuntimeError)) {
        PyErr_Clear();
    }
    return greenlet ? greenlet | 1 : 0;
}

bool lf_find_current_task(lf_calls_state *state, uintptr_t *task) {
    /* A call that begins before sampling does is found by its labels. */
    if (!lf_the_scoreboard.counts) {
        *task = 0;
        return true;
    }
    *task = running_task(state);
    if (!*task && lf_the_scoreboard.follows_greenlets && !PyErr_Occurred()) {
        *task = running_greenlet(state);
    }
    return !PyErr_Occurred();
}
