#include "binding.h"

#include "detach.h"
#include "endings.h"
#include "engine.h"
#include "exec.h"
#include "http/registry.h"
#include "http/secret_files.h"
#include "http/token.h"
#include "interpreter_hooks.h"
#include "model/integration_notes.h"
#include "model/notebook_cells.h"
#include "recorder/output.h"
#include "serve_bindings.h"

/* `into` is zeroed. */
static bool copy_text(char *into, size_t capacity, const char *name, lf_bytes text) {
    if (text.size >= capacity) {
        PyErr_Format(PyExc_ValueError, "%s is over its limit of %zu bytes", name, capacity - 1);
        return false;
    }
    memcpy(into, text.data, text.size);
    return true;
}

/* A str is encoded as a path is. Bytes may be a list of words with their terminators. */
static bool read_text(PyObject *fields, const char *name, char *into, size_t capacity) {
    PyObject *value = PyDict_GetItemString(fields, name);
    PyObject *encoded = NULL;
    char *text = NULL;
    Py_ssize_t size = 0;
    bool is_read = !value || ((PyBytes_Check(value) || PyUnicode_FSConverter(value, &encoded)) &&
                              !PyBytes_AsStringAndSize(encoded ? encoded : value, &text, &size) &&
                              copy_text(into, capacity, name, (lf_bytes){text, (size_t)size}));
    Py_XDECREF(encoded);
    return is_read;
}

static unsigned long long read_number(PyObject *fields, const char *name) {
    PyObject *value = PyDict_GetItemString(fields, name);
    return value ? PyLong_AsUnsignedLongLong(value) : 0;
}

/* Python hands a struct over as a dict by the names of its fields; one that it lacks stays zero.
 * These read one field from the caller's `fields` into its `into`. False with an exception set. */
#define TEXT(name) read_text(fields, #name, into->name, sizeof into->name)
#define NUMBER(type, name) (into->name = (type)read_number(fields, #name), !PyErr_Occurred())

static bool read_endpoint(PyObject *fields, lf_endpoint *into) {
    return TEXT(host) && NUMBER(uint16_t, port) && NUMBER(bool, or_next) && TEXT(path) &&
           TEXT(token) && NUMBER(bool, token_is_given) && TEXT(certificate) && TEXT(key) &&
           TEXT(token_file) && TEXT(certificate_file) && TEXT(key_file) && TEXT(registry);
}

static bool read_identity(PyObject *fields, lf_identity_options *into) {
    return TEXT(service) && TEXT(tags);
}

static bool read_recorder(PyObject *fields, lf_recorder_options *into) {
    return TEXT(folder) && NUMBER(uint64_t, limit) && NUMBER(bool, is_quiet) && TEXT(outputs);
}

static bool read_push(PyObject *fields, lf_push_options *into) {
    return TEXT(url) && TEXT(shown_url) && TEXT(headers) && TEXT(proxy) && TEXT(no_proxy) &&
           TEXT(trusted_file);
}

static PyObject *read_secret(PyObject *Py_UNUSED(module), PyObject *arguments) {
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

static PyObject *parse_token(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *text = NULL;
    Py_ssize_t size = 0;
    PyObject *source = NULL;
    if (!PyArg_ParseTuple(arguments, "y#U", &text, &size, &source)) {
        return NULL;
    }
    char token[LF_TOKEN_SIZE];
    return strlen(text) == (size_t)size && lf_token_parse(text, token)
               ? PyUnicode_FromString(token)
               : PyErr_Format(PyExc_ValueError, "%U must be " LF_TOKEN_RULE, source);
}

static PyObject *url_of(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path = NULL;
    const char *host = NULL;
    int has_tls = 0;
    unsigned short port = 0;
    return PyArg_ParseTuple(arguments, "ypsH", &path, &has_tls, &host, &port)
               ? PyUnicode_DecodeFSDefault(lf_url_of(path, has_tls, host, port).text)
               : NULL;
}

static PyObject *registry_places(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    return Py_BuildValue("(ss)s", LF_REGISTRY_FOLDER, LF_REGISTRY_FALLBACK, LF_REGISTRY_PREFIX);
}

static PyObject *start_listening(PyObject *Py_UNUSED(module), PyObject *fields) {
    /* Too large for the stack of a host's thread. */
    lf_endpoint *endpoint = PyMem_Calloc(1, sizeof *endpoint);
    if (!endpoint) {
        return PyErr_NoMemory();
    }
    lf_listening listening = {0};
    bool listens = read_endpoint(fields, endpoint) && lf_hooks_install();
    if (listens) {
        PyThreadState *state = PyEval_SaveThread();
        listens = lf_return_with(state, lf_engine_listen(endpoint, &listening));
    }
    PyMem_Free(endpoint);
    return listens ? Py_BuildValue("KH", (unsigned long long)listening.id, listening.port) : NULL;
}

static PyObject *stop_listening(PyObject *Py_UNUSED(module), PyObject *arguments) {
    unsigned long long handle = 0;
    if (!PyArg_ParseTuple(arguments, "K", &handle)) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    lf_engine_unlisten(handle);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *clock_origin(PyObject *Py_UNUSED(module), PyObject *arguments) {
    long long proposed = 0;
    return PyArg_ParseTuple(arguments, "L", &proposed)
               ? PyLong_FromLongLong(lf_clock_origin(proposed))
               : NULL;
}

static PyObject *enter(PyObject *Py_UNUSED(module), PyObject *arguments) {
    lf_ticket ticket = {0};
    const char *name = NULL;
    const char *secret = NULL;
    int may_own = 0;
    if (!PyArg_ParseTuple(arguments, "ssIIp", &name, &secret, &ticket.founder, &ticket.founder_pid,
                          &may_own) ||
        !copy_text(ticket.name, sizeof ticket.name, "the ticket", lf_bytes_of(name)) ||
        !copy_text(ticket.secret, sizeof ticket.secret, "the ticket", lf_bytes_of(secret)) ||
        !lf_hooks_install()) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    if (!lf_return_with(state, lf_engine_enter(&ticket, may_own))) {
        return NULL;
    }
    lf_endings_catch_signals();
    Py_RETURN_NONE;
}

static PyObject *set_failover(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *endpoint = NULL;
    PyObject *identity = NULL;
    PyObject *recorder = NULL;
    PyObject *push = NULL;
    const char *page_options = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "Oy#OOO", &endpoint, &page_options, &size, &identity,
                          &recorder, &push)) {
        return NULL;
    }
    lf_failover_settings *failover = PyMem_Calloc(1, sizeof *failover);
    if (!failover) {
        return PyErr_NoMemory();
    }
    failover->page_options_size = (uint32_t)size;
    bool is_read = read_endpoint(endpoint, &failover->endpoint) &&
                   read_identity(identity, &failover->identity) &&
                   read_recorder(recorder, &failover->recorder) &&
                   read_push(push, &failover->recorder.push) &&
                   copy_text(failover->page_options, sizeof failover->page_options,
                             "the text of the options", (lf_bytes){page_options, (size_t)size});
    if (is_read) {
        PyThreadState *state = PyEval_SaveThread();
        lf_exec_take_history(lf_engine_take_history);
        lf_engine_set_failover(failover);
        lf_endings_catch_signals();
        PyEval_RestoreThread(state);
    }
    PyMem_Free(failover);
    return is_read ? Py_BuildValue("") : NULL;
}

static PyObject *read_page_options(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    char *text = PyMem_Malloc(LF_PAGE_OPTIONS_SIZE);
    if (!text) {
        return PyErr_NoMemory();
    }
    PyThreadState *state = PyEval_SaveThread();
    size_t size = lf_engine_read_page_options(text);
    PyEval_RestoreThread(state);
    PyObject *page_options = PyBytes_FromStringAndSize(text, (Py_ssize_t)size);
    PyMem_Free(text);
    return page_options;
}

static PyObject *read_role(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    PyThreadState *state = PyEval_SaveThread();
    lf_role role = lf_engine_role();
    PyEval_RestoreThread(state);
    return PyLong_FromLong(role);
}

/* It keeps the GIL, as the fork did: the child has no other thread to give it to. */
static PyObject *follow(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    return PyBool_FromLong(lf_hooks_follow());
}

static PyObject *leave(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    PyThreadState *state = PyEval_SaveThread();
    lf_engine_leave();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *on_detach(PyObject *Py_UNUSED(module), PyObject *forget) {
    lf_detach_set_callback(forget);
    Py_RETURN_NONE;
}

static PyObject *finish_detach(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    return PyBool_FromLong(lf_detach_finish());
}

static PyObject *write_output(PyObject *Py_UNUSED(module), PyObject *arguments) {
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

static PyObject *follow_exec(PyObject *Py_UNUSED(module), PyObject *arguments) {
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

static PyObject *add_cell(PyObject *Py_UNUSED(module), PyObject *arguments) {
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

static PyObject *add_integration_note(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *text = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "y#", &text, &size)) {
        return NULL;
    }
    lf_integration_note_add((lf_bytes){text, (size_t)size});
    Py_RETURN_NONE;
}

PyMethodDef lf_server_functions[] = {
    {"read_secret", read_secret, METH_VARARGS, NULL},
    {"parse_token", parse_token, METH_VARARGS, NULL},
    {"url_of", url_of, METH_VARARGS, NULL},
    {"registry_places", registry_places, METH_NOARGS, NULL},
    {"listen", start_listening, METH_O, NULL},
    {"unlisten", stop_listening, METH_VARARGS, NULL},
    {"clock_origin", clock_origin, METH_VARARGS, NULL},
    {"enter", enter, METH_VARARGS, NULL},
    {"set_failover", set_failover, METH_VARARGS, NULL},
    {"page_options", read_page_options, METH_NOARGS, NULL},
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
