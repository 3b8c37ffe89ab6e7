#include "binding.h"

#include "engine.h"
#include "hooks.h"
#include "server_bindings.h"

static bool copy_text(char *into, size_t capacity, const char *text) {
    size_t size = strlen(text) + 1;
    if (size > capacity) {
        PyErr_Format(PyExc_ValueError, "a value is over its limit of %zu bytes", capacity - 1);
        return false;
    }
    memcpy(into, text, size);
    return true;
}

static bool copy_path(char *into, size_t capacity, PyObject *path) {
    PyObject *encoded = NULL;
    bool copied = PyUnicode_FSConverter(path, &encoded) &&
                  copy_text(into, capacity, PyBytes_AS_STRING(encoded));
    Py_XDECREF(encoded);
    return copied;
}

#define COPY_TEXT(array, text) copy_text(array, sizeof(array), text)
#define COPY_PATH(array, path) copy_path(array, sizeof(array), path)

static bool read_endpoint(PyObject *fields, lf_endpoint *endpoint) {
    const char *host = NULL;
    const char *token = NULL;
    const char *certificate = NULL;
    const char *key = NULL;
    PyObject *path = NULL;
    PyObject *registry = NULL;
    int or_next = 0;
    int token_is_given = 0;
    if (!PyArg_ParseTuple(fields, "sHpOspyyO", &host, &endpoint->port, &or_next, &path, &token,
                          &token_is_given, &certificate, &key, &registry)) {
        return false;
    }
    endpoint->or_next = or_next;
    endpoint->token_is_given = token_is_given;
    return COPY_TEXT(endpoint->host, host) && COPY_PATH(endpoint->path, path) &&
           COPY_TEXT(endpoint->token, token) && COPY_TEXT(endpoint->certificate, certificate) &&
           COPY_TEXT(endpoint->key, key) && COPY_PATH(endpoint->registry, registry);
}

static PyObject *start_listening(PyObject *module, PyObject *arguments) {
    (void)module;
    /* Too large for the stack of a host's thread. */
    lf_endpoint *endpoint = PyMem_Calloc(1, sizeof *endpoint);
    if (!endpoint) {
        return PyErr_NoMemory();
    }
    lf_listening listening = {0};
    bool listens = read_endpoint(arguments, endpoint) && lf_hooks_install();
    if (listens) {
        PyThreadState *state = PyEval_SaveThread();
        listens = lf_return_with(state, lf_engine_listen(endpoint, &listening));
    }
    PyMem_Free(endpoint);
    return listens ? Py_BuildValue("KH", (unsigned long long)listening.id, listening.port) : NULL;
}

static PyObject *stop_listening(PyObject *module, PyObject *arguments) {
    (void)module;
    unsigned long long handle = 0;
    if (!PyArg_ParseTuple(arguments, "K", &handle)) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    lf_engine_unlisten(handle);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *timeline(PyObject *module, PyObject *arguments) {
    (void)module;
    long long proposed = 0;
    return PyArg_ParseTuple(arguments, "L", &proposed)
               ? PyLong_FromLongLong(lf_clock_origin(proposed))
               : NULL;
}

static PyObject *enter(PyObject *module, PyObject *arguments) {
    (void)module;
    lf_ticket ticket = {0};
    const char *name = NULL;
    const char *secret = NULL;
    int may_own = 0;
    if (!PyArg_ParseTuple(arguments, "ssIp", &name, &secret, &ticket.founder, &may_own) ||
        !COPY_TEXT(ticket.name, name) || !COPY_TEXT(ticket.secret, secret) || !lf_hooks_install()) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    return lf_return_with(state, lf_engine_enter(&ticket, may_own)) ? Py_BuildValue("") : NULL;
}

static PyObject *set_failover(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *endpoint = NULL;
    const char *note = NULL;
    Py_ssize_t size = 0;
    PyObject *folder = NULL;
    unsigned long long limit = 0;
    int is_quiet = 0;
    if (!PyArg_ParseTuple(arguments, "O!y#(OKp)", &PyTuple_Type, &endpoint, &note, &size, &folder,
                          &limit, &is_quiet)) {
        return NULL;
    }
    if (size > LF_NOTE_SIZE) {
        return PyErr_Format(PyExc_ValueError, "the options come to over %d bytes", LF_NOTE_SIZE);
    }
    lf_failover_settings *failover = PyMem_Calloc(1, sizeof *failover);
    if (!failover) {
        return PyErr_NoMemory();
    }
    bool is_read = read_endpoint(endpoint, &failover->endpoint) &&
                   COPY_PATH(failover->evidence.folder, folder);
    if (is_read) {
        failover->evidence.limit = limit;
        failover->evidence.is_quiet = is_quiet;
        failover->note_size = (uint32_t)size;
        memcpy(failover->note, note, (size_t)size);
        PyThreadState *state = PyEval_SaveThread();
        lf_engine_set_failover(failover);
        PyEval_RestoreThread(state);
    }
    PyMem_Free(failover);
    return is_read ? Py_BuildValue("") : NULL;
}

static PyObject *read_note(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    char *text = PyMem_Malloc(LF_NOTE_SIZE);
    if (!text) {
        return PyErr_NoMemory();
    }
    PyThreadState *state = PyEval_SaveThread();
    size_t size = lf_engine_read_note(text);
    PyEval_RestoreThread(state);
    PyObject *note = PyBytes_FromStringAndSize(text, (Py_ssize_t)size);
    PyMem_Free(text);
    return note;
}

static PyObject *read_role(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    PyThreadState *state = PyEval_SaveThread();
    lf_role role = lf_engine_role();
    PyEval_RestoreThread(state);
    return PyLong_FromLong(role);
}

/* It keeps the GIL, as the fork did: the child has no other thread to give it to. */
static PyObject *follow(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyBool_FromLong(lf_engine_follow());
}

static PyObject *without_gil(void (*action)(void)) {
    PyThreadState *state = PyEval_SaveThread();
    action();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *leave(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return without_gil(lf_engine_leave);
}

static PyObject *retire(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return without_gil(lf_engine_shut_down);
}

int lf_page_add_functions(PyObject *module) {
    static PyMethodDef functions[] = {
        {"listen", start_listening, METH_VARARGS, NULL},
        {"unlisten", stop_listening, METH_VARARGS, NULL},
        {"timeline", timeline, METH_VARARGS, NULL},
        {"enter", enter, METH_VARARGS, NULL},
        {"set_failover", set_failover, METH_VARARGS, NULL},
        {"note", read_note, METH_NOARGS, NULL},
        {"role", read_role, METH_NOARGS, NULL},
        {"follow", follow, METH_NOARGS, NULL},
        {"leave", leave, METH_NOARGS, NULL},
        {"retire", retire, METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    return PyModule_AddFunctions(module, functions);
}
