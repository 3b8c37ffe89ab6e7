/* liveflame._operations._calls: `label` and `operation`. It links to no library and starts nothing,
 * so a program can use it without the profiler. */
#include "operations/hooks.h"
#include "operations/sql.h"
#include "os/symbol_imports.h"
#include "python/context_variable.h"

PyObject *lf_text_of(PyObject *text) {
    if (PyUnicode_CheckExact(text) && PyUnicode_IS_COMPACT_ASCII(text)) {
        Py_INCREF(text);
        return text;
    }
    /* A subclass of str, such as an enum's member, stands for its characters. */
    PyObject *exact = PyUnicode_FromObject(text);
    if (!exact || PyUnicode_AsUTF8(exact)) {
        return exact;
    }
    PyErr_Clear();
    PyObject *encoded = PyUnicode_AsEncodedString(exact, "utf-8", "surrogatepass");
    Py_DECREF(exact);
    return encoded;
}

lf_bytes lf_text_bytes(PyObject *text) {
    if (PyBytes_CheckExact(text)) {
        return (lf_bytes){PyBytes_AS_STRING(text), (size_t)PyBytes_GET_SIZE(text)};
    }
    if (PyUnicode_IS_COMPACT_ASCII(text)) {
        return (lf_bytes){PyUnicode_DATA(text), (size_t)PyUnicode_GET_LENGTH(text)};
    }
    Py_ssize_t size = 0;
    const char *data = PyUnicode_AsUTF8AndSize(text, &size);
    return (lf_bytes){data, (size_t)size};
}

static PyObject *key_text(PyObject *key) {
    PyObject *text = lf_text_of(key);
    lf_bytes bytes = text ? lf_text_bytes(text) : (lf_bytes){0};
    if (text && (!bytes.size || memchr(bytes.data, ':', bytes.size))) {
        Py_DECREF(text);
        return PyErr_Format(PyExc_ValueError, "a label's key must not be empty or have a colon: %R",
                            key);
    }
    return text;
}

static PyObject *value_text(PyObject *value) {
    PyObject *string = (PyUnicode_Check(value) ? PyUnicode_FromObject : PyObject_Str)(value);
    PyObject *text = string ? lf_text_of(string) : NULL;
    Py_XDECREF(string);
    return text;
}

/* Takes over the reference to `texts`, which is NULL if an exception is set. */
static PyObject *block_of(PyObject *module, PyObject *texts, bool is_operation) {
    PyObject *block = texts ? lf_block_new(module, (lf_block_labels){texts, is_operation}) : NULL;
    Py_XDECREF(texts);
    return block;
}

static PyObject *label(PyObject *module, PyObject *const *values, Py_ssize_t positional,
                       PyObject *keys) {
    if (positional) {
        return PyErr_Format(PyExc_TypeError, "label() takes only keywords: label(tenant=\"acme\")");
    }
    PyObject *texts = PyTuple_New(keys ? 2 * PyTuple_GET_SIZE(keys) : 0);
    for (Py_ssize_t i = 0; texts && i < PyTuple_GET_SIZE(texts); i++) {
        PyObject *text =
            i % 2 ? value_text(values[i / 2]) : key_text(PyTuple_GET_ITEM(keys, i / 2));
        PyTuple_SET_ITEM(texts, i, text);
        if (!text) {
            Py_CLEAR(texts);
        }
    }
    return block_of(module, texts, false);
}

static PyObject *operation(PyObject *module, PyObject *const *arguments, Py_ssize_t positional,
                           PyObject *keywords) {
    Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    if (positional + named != 1 ||
        (named && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), "name"))) {
        return PyErr_Format(PyExc_TypeError, "operation() takes one argument, the name");
    }
    PyObject *name = arguments[0];
    if (!PyUnicode_Check(name)) {
        return PyErr_Format(PyExc_TypeError, "an operation's name must be a str, not %.100s%s",
                            Py_TYPE(name)->tp_name,
                            PyCallable_Check(name) ? ": write @operation(\"name\")" : "");
    }
    if (!PyUnicode_GetLength(name)) {
        return PyErr_Format(PyExc_ValueError, "an operation's name must not be empty");
    }
    return block_of(module, lf_text_of(name), true);
}

PyObject *lf_private_type_new(PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    if (type) {
        ((PyTypeObject *)type)->tp_new = NULL;
    }
    return type;
}

static bool publish(PyObject *module, const char *name, PyObject *value) {
    return value && !PyObject_SetAttrString(module, name, value);
}

static bool intern_names(lf_calls_state *state) {
    static const char *const names[LF_NAME_COUNT] = {
        [LF_NAME_ASYNCIO] = "_asyncio",
        [LF_NAME_GREENLET] = "greenlet",
        [LF_NAME_HTTP_UPGRADE] = "HTTP_UPGRADE",
        [LF_NAME_REQUEST_METHOD] = "REQUEST_METHOD",
        [LF_NAME_TYPE] = "type",
        [LF_NAME_METHOD] = "method",
    };
    for (size_t i = 0; i < LF_NAME_COUNT; i++) {
        state->names[i] = PyUnicode_InternFromString(names[i]);
        if (state->names[i] == NULL) {
            return false;
        }
    }
    return true;
}

static int execute(PyObject *module) {
    lf_calls_state *state = PyModule_GetState(module);
    lf_post_prepare();
    /* To ask for it late in the interpreter's exit is a fatal error. */
    state->modules = PyImport_GetModuleDict();
    Py_INCREF(state->modules);
    PyObject *scoreboard = PyCapsule_New(&lf_the_scoreboard, LF_SCOREBOARD_CAPSULE, NULL);
    bool is_done =
        publish(module, "scoreboard", scoreboard) &&
        publish(module, "current", state->current = lf_py_new_variable()) &&
        publish(module, "Block", state->block_type = lf_private_type_new(&lf_block_spec)) &&
        publish(module, "Scope", state->scope_type = lf_private_type_new(&lf_scope_spec)) &&
        publish(module, "QueryRun",
                state->query_run_type = lf_private_type_new(&lf_query_run_spec)) &&
        publish(module, "Wrapper", state->wrapper_type = lf_wrapper_type_new()) &&
        !PyModule_AddFunctions(module, lf_request_functions) &&
        !PyModule_AddFunctions(module, lf_gateway_functions) &&
        !PyModule_AddFunctions(module, lf_query_functions) &&
        !PyModule_AddFunctions(module, lf_hook_functions) &&
        !PyModule_AddIntConstant(module, "OTHER_DIALECT", LF_SQL_OTHER) &&
        !PyModule_AddIntConstant(module, "SQLITE", LF_SQL_SQLITE) &&
        !PyModule_AddIntConstant(module, "POSTGRESQL", LF_SQL_POSTGRESQL) &&
        !PyModule_AddIntConstant(module, "MYSQL", LF_SQL_MYSQL) && intern_names(state);
    Py_XDECREF(scoreboard);
    return is_done ? 0 : -1;
}

static void free_state(void *module) {
    lf_calls_state *state = PyModule_GetState(module);
    if (state) {
        PyObject *owned[] = {state->current,      state->block_type,   state->scope_type,
                             state->running_loop, state->current_task, state->current_greenlet,
                             state->modules,      state->wrapper_type, state->query_run_type};
        for (size_t i = 0; i < sizeof owned / sizeof(PyObject *); i++) {
            Py_XDECREF(owned[i]);
        }
        for (size_t i = 0; i < LF_NAME_COUNT; i++) {
            Py_XDECREF(state->names[i]);
        }
    }
}

static PyMethodDef functions[] = {
    {"label", (PyCFunction)(void (*)(void))label, METH_FASTCALL | METH_KEYWORDS,
     "label(**labels)\n--\n\n"
     "Label the samples of a `with` block, or of a decorated function.\n\n"
     "The labels follow contextvars. A value that is no str is passed through str()."},
    {"operation", (PyCFunction)(void (*)(void))operation, METH_FASTCALL | METH_KEYWORDS,
     "operation(name)\n--\n\n"
     "Count and time a `with` block, or the calls of a decorated function.\n\n"
     "Its samples get the label `operation`, and its slowest calls keep their own."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, execute},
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
    .m_name = "liveflame._operations._calls",
    .m_size = sizeof(lf_calls_state),
    .m_methods = functions,
    .m_slots = slots,
    .m_free = free_state,
};

/* Python 3.8's PyMODINIT_FUNC does not export it. */
__attribute__((visibility("default"))) PyMODINIT_FUNC PyInit__calls(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, lf_imports_use_real_clock);
    return PyModuleDef_Init(&definition);
}
