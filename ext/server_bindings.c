#include "binding.h"

#include "detach.h"
#include "endings.h"
#include "engine.h"
#include "exec.h"
#include "hooks.h"
#include "http/secret_files.h"
#include "model/cells.h"
#include "model/integration_notes.h"
#include "recorder/output.h"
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
    PyObject *files[3] = {NULL};
    int or_next = 0;
    int token_is_given = 0;
    if (!PyArg_ParseTuple(fields, "sHpOspyyO(OOO)", &host, &endpoint->port, &or_next, &path, &token,
                          &token_is_given, &certificate, &key, &registry, &files[0], &files[1],
                          &files[2])) {
        return false;
    }
    endpoint->or_next = or_next;
    endpoint->token_is_given = token_is_given;
    return COPY_TEXT(endpoint->host, host) && COPY_PATH(endpoint->path, path) &&
           COPY_TEXT(endpoint->token, token) && COPY_TEXT(endpoint->certificate, certificate) &&
           COPY_TEXT(endpoint->key, key) && COPY_PATH(endpoint->registry, registry) &&
           COPY_PATH(endpoint->token_file, files[0]) &&
           COPY_PATH(endpoint->certificate_file, files[1]) &&
           COPY_PATH(endpoint->key_file, files[2]);
}

static PyObject *read_secret(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path = NULL;
    unsigned longest = 0;
    if (!PyArg_ParseTuple(arguments, "yI", &path, &longest)) {
        return NULL;
    }
    char *text = PyMem_Malloc((size_t)longest + 1);
    if (!text) {
        return PyErr_NoMemory();
    }
    size_t size = 0;
    PyThreadState *state = PyEval_SaveThread();
    errno = lf_secret_read(path, text, (size_t)longest + 1, &size);
    PyObject *content = lf_return_with(state, errno ? LF_SYSTEM : LF_OK)
                            ? PyBytes_FromStringAndSize(text, (Py_ssize_t)size)
                            : NULL;
    PyMem_Free(text);
    return content;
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
    if (!PyArg_ParseTuple(arguments, "ssIIp", &name, &secret, &ticket.founder, &ticket.founder_pid,
                          &may_own) ||
        !COPY_TEXT(ticket.name, name) || !COPY_TEXT(ticket.secret, secret) || !lf_hooks_install()) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    if (!lf_return_with(state, lf_engine_enter(&ticket, may_own))) {
        return NULL;
    }
    lf_endings_catch_signals();
    Py_RETURN_NONE;
}

static bool read_push(PyObject *fields, lf_push_options *push) {
    const char *texts[5] = {NULL};
    const char *headers = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(fields, "yyy#yyy", &texts[0], &texts[1], &headers, &size, &texts[2],
                          &texts[3], &texts[4])) {
        return false;
    }
    if ((size_t)size >= sizeof push->headers) {
        PyErr_Format(PyExc_ValueError, "the headers come to over %zu bytes",
                     sizeof push->headers - 1);
        return false;
    }
    memcpy(push->headers, headers, (size_t)size);
    return COPY_TEXT(push->url, texts[0]) && COPY_TEXT(push->shown_url, texts[1]) &&
           COPY_TEXT(push->proxy, texts[2]) && COPY_TEXT(push->no_proxy, texts[3]) &&
           COPY_TEXT(push->trusted_file, texts[4]);
}

static PyObject *set_failover(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *endpoint = NULL;
    const char *note = NULL;
    Py_ssize_t size = 0;
    PyObject *folder = NULL;
    unsigned long long limit = 0;
    int is_quiet = 0;
    const char *outputs = NULL;
    Py_ssize_t outputs_size = 0;
    PyObject *push = NULL;
    const char *service = NULL;
    const char *tags = NULL;
    Py_ssize_t tags_size = 0;
    if (!PyArg_ParseTuple(arguments, "O!y#(yy#)(OKpy#)O!", &PyTuple_Type, &endpoint, &note, &size,
                          &service, &tags, &tags_size, &folder, &limit, &is_quiet, &outputs,
                          &outputs_size, &PyTuple_Type, &push)) {
        return NULL;
    }
    if (size > LF_NOTE_SIZE || outputs_size >= LF_OUTPUTS_SIZE || tags_size >= LF_TAGS_SIZE) {
        return PyErr_Format(PyExc_ValueError, "the options come to over %d bytes", LF_NOTE_SIZE);
    }
    lf_failover_settings *failover = PyMem_Calloc(1, sizeof *failover);
    if (!failover) {
        return PyErr_NoMemory();
    }
    bool is_read = read_endpoint(endpoint, &failover->endpoint) &&
                   read_push(push, &failover->recorder.push) &&
                   COPY_TEXT(failover->identity.service, service) &&
                   COPY_PATH(failover->recorder.folder, folder);
    if (is_read) {
        memcpy(failover->identity.tags, tags, (size_t)tags_size);
        failover->recorder.limit = limit;
        failover->recorder.is_quiet = is_quiet;
        memcpy(failover->recorder.outputs, outputs, (size_t)outputs_size);
        failover->note_size = (uint32_t)size;
        memcpy(failover->note, note, (size_t)size);
        PyThreadState *state = PyEval_SaveThread();
        lf_exec_take_history(lf_engine_take_history);
        lf_engine_set_failover(failover);
        lf_endings_catch_signals();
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
    return PyBool_FromLong(lf_hooks_follow());
}

static PyObject *leave(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    PyThreadState *state = PyEval_SaveThread();
    lf_engine_leave();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *on_detach(PyObject *module, PyObject *forget) {
    (void)module;
    lf_detach_set_callback(forget);
    Py_RETURN_NONE;
}

static PyObject *finish_detach(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyBool_FromLong(lf_detach_finish());
}

static PyObject *write_output(PyObject *module, PyObject *arguments) {
    (void)module;
    lf_output output = {0};
    const char *content = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "ysy#", &output.path, &output.encoding, &content, &size)) {
        return NULL;
    }
    _Atomic lf_time progress_at;
    PyThreadState *state = PyEval_SaveThread();
    errno = lf_output_write(&output, (lf_bytes){content, (size_t)size}, &progress_at);
    return lf_return_with(state, errno ? LF_SYSTEM : LF_OK) ? Py_BuildValue("") : NULL;
}

static PyObject *follow_exec(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *variables = NULL;
    Py_ssize_t size = 0;
    const char *preload = NULL;
    if (!PyArg_ParseTuple(arguments, "y#y", &variables, &size, &preload)) {
        return NULL;
    }
    if (!lf_exec_configure((lf_bytes){variables, (size_t)size}, preload)) {
        return PyErr_NoMemory();
    }
    return PyBool_FromLong(lf_exec_has_carried_history());
}

static PyObject *add_cell(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *file = NULL;
    const char *source = NULL;
    Py_ssize_t file_size = 0;
    Py_ssize_t source_size = 0;
    unsigned number = 0;
    if (!PyArg_ParseTuple(arguments, "y#Iy#", &file, &file_size, &number, &source, &source_size)) {
        return NULL;
    }
    lf_cells_add((lf_bytes){file, (size_t)file_size}, number,
                 (lf_bytes){source, (size_t)source_size});
    Py_RETURN_NONE;
}

static PyObject *add_integration_note(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *text = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "y#", &text, &size)) {
        return NULL;
    }
    lf_integration_note_add((lf_bytes){text, (size_t)size});
    Py_RETURN_NONE;
}

int lf_server_bindings_add(PyObject *module) {
    static PyMethodDef functions[] = {
        {"read_secret", read_secret, METH_VARARGS, NULL},
        {"listen", start_listening, METH_VARARGS, NULL},
        {"unlisten", stop_listening, METH_VARARGS, NULL},
        {"timeline", timeline, METH_VARARGS, NULL},
        {"enter", enter, METH_VARARGS, NULL},
        {"set_failover", set_failover, METH_VARARGS, NULL},
        {"note", read_note, METH_NOARGS, NULL},
        {"role", read_role, METH_NOARGS, NULL},
        {"follow", follow, METH_NOARGS, NULL},
        {"leave", leave, METH_NOARGS, NULL},
        {"on_detach", on_detach, METH_O, NULL},
        {"finish_detach", finish_detach, METH_NOARGS, NULL},
        {"write_output", write_output, METH_VARARGS, NULL},
        {"follow_exec", follow_exec, METH_VARARGS, NULL},
        {"add_cell", add_cell, METH_VARARGS, NULL},
        {"add_integration_note", add_integration_note, METH_VARARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    return PyModule_AddFunctions(module, functions);
}
