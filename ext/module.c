/* liveflame._native: the engine, as Python functions. _native.pyi describes them. */
#include "binding.h"

#include "engine.h"
#include "interpreter_hooks.h"
#include "os/safe_read.h"
#include "os/symbol_imports.h"
#include "os/timer.h"
#include "python/tasks/greenlets.h"
#include "serve_bindings.h"
#include "terminal_bindings.h"

/* How long a waiting call keeps Ctrl-C waiting. */
#define SIGNAL_CHECK (50 * LF_MILLISECOND)

enum { MAX_PARAMETERS = 32 };

/* `given` is a dict of whole numbers. A name that it lacks keeps its value. */
static bool read_options(PyObject *given, lf_options *into) {
    PyObject *value = NULL;
#define READ_OPTION(type, name)                                                                    \
    value = PyDict_GetItemString(given, #name);                                                    \
    into->name = value ? (type)PyLong_AsLongLong(value) : into->name;
    LF_OPTIONS(READ_OPTION)
#undef READ_OPTION
    return !PyErr_Occurred();
}

static PyObject *set_defaults(PyObject *Py_UNUSED(module), PyObject *given) {
    lf_options defaults = {0};
    if (!read_options(given, &defaults)) {
        return NULL;
    }
    lf_engine_set_defaults(defaults);
    Py_RETURN_NONE;
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *given) {
    if (!lf_hooks_install()) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    lf_options settings = lf_engine_settings();
    PyEval_RestoreThread(state);
    if (!read_options(given, &settings)) {
        return NULL;
    }
    state = PyEval_SaveThread();
    return lf_return_with(state, lf_engine_configure(settings)) ? Py_BuildValue("") : NULL;
}

static PyObject *follow_greenlets(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *package = NULL;
    int has_run = 0;
    if (!PyArg_ParseTuple(arguments, "Op", &package, &has_run)) {
        return NULL;
    }
    lf_py_greenlets_follow(package, has_run);
    Py_RETURN_NONE;
}

static PyObject *await_reply(lf_engine_call call) {
    for (;;) {
        PyThreadState *state = PyEval_SaveThread();
        bool answered = lf_call_wait(call.call, SIGNAL_CHECK);
        PyEval_RestoreThread(state);
        if (answered) {
            lf_bytes body = {0};
            unsigned status = lf_call_reply(call.call, &body);
            return Py_BuildValue("Iy#", status, body.size ? body.data : "", (Py_ssize_t)body.size);
        }
        if (PyErr_CheckSignals()) {
            return NULL;
        }
        if (!lf_engine_is_current(call)) {
            PyErr_SetString(PyExc_RuntimeError, "the process forked while it waited for liveflame");
            return NULL;
        }
    }
}

static PyObject *call_with(const char *method, const char *path, PyObject *pairs) {
    lf_parameter parameters[MAX_PARAMETERS];
    Py_ssize_t count = PyTuple_GET_SIZE(pairs);
    if (count > MAX_PARAMETERS) {
        return PyErr_Format(PyExc_ValueError, "a request takes at most %d parameters",
                            MAX_PARAMETERS);
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "ss", &parameters[i].name,
                              &parameters[i].value)) {
            return NULL;
        }
    }
    lf_engine_call call;
    PyThreadState *state = PyEval_SaveThread();
    if (!lf_return_with(state,
                        lf_engine_begin_call(method, path, parameters, (size_t)count, &call))) {
        return NULL;
    }
    PyObject *reply = await_reply(call);
    state = PyEval_SaveThread();
    lf_engine_finish_call(call);
    PyEval_RestoreThread(state);
    return reply;
}

static PyObject *make_call(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *method = NULL;
    const char *path = NULL;
    PyObject *list = NULL;
    if (!PyArg_ParseTuple(arguments, "ssO", &method, &path, &list) || !lf_hooks_install()) {
        return NULL;
    }
    /* A tuple keeps the strings alive while the GIL is released. */
    PyObject *pairs = PySequence_Tuple(list);
    PyObject *reply = pairs ? call_with(method, path, pairs) : NULL;
    Py_XDECREF(pairs);
    return reply;
}

static PyObject *facts(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    static const char *const methods[] = {
        [LF_READ_BY_VM_WRITE] = "process_vm_writev",
        [LF_READ_BY_VM_READ] = "process_vm_readv",
        [LF_READ_BY_PIPE] = "pipe",
    };
    return Py_BuildValue("sNi", methods[lf_read_method_in_use()],
                         PyBool_FromLong(lf_timer_spares_waits()),
                         (int)(LF_SECOND / lf_timer_tick()));
}

static PyMethodDef functions[] = {
    {"set_defaults", set_defaults, METH_O, NULL},
    {"configure", configure, METH_O, NULL},
    {"call", make_call, METH_VARARGS, NULL},
    {"follow_greenlets", follow_greenlets, METH_VARARGS, NULL},
    {"facts", facts, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static int add_functions(PyObject *module) {
    return PyModule_AddFunctions(module, lf_terminal_functions)
               ? -1
               : PyModule_AddFunctions(module, lf_server_functions);
}

/* The module has no state of its own, and the engine has its own lock. */
static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, (void *)add_functions},
#ifdef Py_MOD_PER_INTERPRETER_GIL_SUPPORTED
    {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
#ifdef Py_MOD_GIL_NOT_USED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "liveflame._native",
    .m_methods = functions,
    .m_slots = slots,
};

/* Python 3.8's PyMODINIT_FUNC does not export it. */
__attribute__((visibility("default"))) PyMODINIT_FUNC PyInit__native(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, lf_imports_use_real_clock);
    return PyModuleDef_Init(&definition);
}
