/* Begins a request from a WSGI environ or an ASGI scope. */
#include "operations/hooks.h"

/* A new reference, which is None if the key is missing; or NULL. */
static PyObject *get_item(PyObject *mapping, PyObject *key) {
    int has_key = PySequence_Contains(mapping, key);
    if (!has_key) {
        Py_RETURN_NONE;
    }
    return has_key < 0 ? NULL : PyObject_GetItem(mapping, key);
}

static bool is_text(PyObject *value, const char *text) {
    return PyUnicode_Check(value) && !PyUnicode_CompareWithASCIIString(value, text);
}

static PyObject *begin_http(PyObject *module, PyObject *source, lf_calls_name method_key,
                            bool is_automatic) {
    const lf_calls_state *state = PyModule_GetState(module);
    PyObject *method = get_item(source, state->names[method_key]);
    PyObject *request = method ? lf_request_begin(module, method, source, is_automatic) : NULL;
    Py_XDECREF(method);
    return request;
}

static PyObject *begin_from_environ(PyObject *module, PyObject *variables, bool is_automatic) {
    const lf_calls_state *state = PyModule_GetState(module);
    PyObject *upgrade = get_item(variables, state->names[LF_NAME_HTTP_UPGRADE]);
    if (!upgrade) {
        return NULL;
    }
    PyObject *text = PyUnicode_Check(upgrade) ? lf_text_of(upgrade) : NULL;
    bool is_websocket = text && !strcasecmp(lf_text_bytes(text).data, "websocket");
    Py_XDECREF(text);
    Py_DECREF(upgrade);
    if (PyErr_Occurred()) {
        return NULL;
    }
    if (!is_websocket) {
        return begin_http(module, variables, LF_NAME_REQUEST_METHOD, is_automatic);
    }
    /* The server has made the handshake already, so the view's whole conversation comes after it.
     */
    PyObject *request = lf_request_begin(module, Py_Ellipsis, variables, is_automatic);
    if (request && request != Py_None) {
        lf_scope_finish((lf_scope *)request);
    }
    return request;
}

static PyObject *begin_from_scope(PyObject *module, PyObject *scope, bool is_automatic) {
    const lf_calls_state *state = PyModule_GetState(module);
    PyObject *type = get_item(scope, state->names[LF_NAME_TYPE]);
    if (!type) {
        return NULL;
    }
    bool is_http = is_text(type, "http");
    bool is_websocket = !is_http && is_text(type, "websocket");
    Py_DECREF(type);
    if (is_http) {
        return begin_http(module, scope, LF_NAME_METHOD, is_automatic);
    }
    if (is_websocket) {
        return lf_request_begin(module, Py_Ellipsis, scope, is_automatic);
    }
    Py_RETURN_NONE;
}

/* PEP 3333 has servers pass the arguments by position. Any other call is not counted. */
static PyObject *begin_wsgi(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords) {
    (void)keywords;
    if (count < 2) {
        Py_RETURN_NONE;
    }
    return begin_from_environ(module, arguments[1], true);
}

static PyObject *begin_asgi(PyObject *module, PyObject *scope) {
    return begin_from_scope(module, scope, true);
}

static PyObject *begin_wsgi_in_middleware(PyObject *module, PyObject *variables) {
    return begin_from_environ(module, variables, false);
}

static PyObject *begin_asgi_in_middleware(PyObject *module, PyObject *scope) {
    return begin_from_scope(module, scope, false);
}

PyMethodDef lf_gateway_functions[] = {
    {"begin_wsgi", (PyCFunction)(void (*)(void))begin_wsgi, METH_FASTCALL | METH_KEYWORDS, NULL},
    {"begin_asgi", begin_asgi, METH_O, NULL},
    {"begin_wsgi_in_middleware", begin_wsgi_in_middleware, METH_O, NULL},
    {"begin_asgi_in_middleware", begin_asgi_in_middleware, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
