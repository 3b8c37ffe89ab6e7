/* One HTTP request as a call, whose name comes once the framework has routed it. */
#include "operations/hooks.h"

/* A name that is longer than the cap is cut later, with an ellipsis. */
typedef struct {
    char text[LF_MAX_LABEL_SIZE + 8];
    size_t size;
} request_name;

static void extend(request_name *name, lf_bytes text) {
    size_t room = sizeof name->text - name->size;
    size_t size = text.size < room ? text.size : room;
    memcpy(name->text + name->size, text.data, size);
    name->size += size;
}

static const char WEBSOCKET[] = "WEBSOCKET ";

/* A client may send any word, and must not be able to use up the names. */
static const char *method_of(PyObject *method) {
    static const char *const known[] = {"GET ",  "POST ",  "PUT ",     "DELETE ", "PATCH ",
                                        "HEAD ", "QUERY ", "OPTIONS ", "TRACE ",  "CONNECT "};
    if (method == Py_Ellipsis) {
        return WEBSOCKET;
    }
    Py_ssize_t size = 0;
    const char *text = PyUnicode_Check(method) ? PyUnicode_AsUTF8AndSize(method, &size) : NULL;
    if (!text) {
        PyErr_Clear();
    }
    for (size_t i = 0; text && i < sizeof known / sizeof *known; i++) {
        if (strlen(known[i]) == (size_t)size + 1 && !memcmp(known[i], text, (size_t)size)) {
            return known[i];
        }
    }
    return "OTHER ";
}

/* Under the lock. Whether something further out has made a request of this one. An integration's
 * source may have been copied on the way, but no other request begins before it is routed. */
static bool is_handled(lf_scope *earlier, const lf_request_state *request) {
    if (!earlier || !earlier->request.source) {
        return false;
    }
    earlier->request.has_framework |= request->is_automatic;
    return earlier->request.source == request->source ||
           (earlier->request.has_framework && !earlier->request.is_routed &&
            earlier->call.generation);
}

/* NULL without an exception if it is handled already. */
static lf_scope *new_request(PyObject *module, lf_scope *current, lf_request_state request) {
    uintptr_t task = 0;
    lf_scope *scope = lf_find_current_task(PyModule_GetState(module), &task)
                          ? lf_scope_alloc(module, NULL)
                          : NULL;
    if (!scope) {
        return NULL;
    }
    request_name name;
    name.size = 0;
    extend(&name, lf_bytes_of(request.method));
    extend(&name, lf_bytes_of(LF_UNROUTED));
    lf_post_lock();
    lf_scope *earlier = current ? current->in_request : NULL;
    bool is_new = !is_handled(earlier, &request);
    if (is_new) {
        /* A server may begin a connection's next request in a copy of the last one's context. */
        request.outer = earlier ? earlier->request.outer : current;
        Py_XINCREF(request.outer);
        scope->request = request;
        scope->in_request = scope;
        scope->sealed.serving = request.method == WEBSOCKET ? 0 : (uintptr_t)&scope->request.source;
        if (earlier && earlier->call.generation) {
            scope->addition.has_trace = true;
            scope->addition.trace = current->sealed.labels.trace;
        }
        lf_scope_begin_call(scope, (lf_bytes){name.text, name.size}, LF_BY_REQUEST, task,
                            request.outer);
    }
    lf_post_unlock();
    if (!is_new) {
        Py_CLEAR(scope);
    }
    return scope;
}

PyObject *lf_request_begin(PyObject *module, PyObject *method, PyObject *source,
                           bool is_automatic) {
    if (is_automatic && !lf_the_scoreboard.integrates) {
        Py_RETURN_NONE;
    }
    lf_scope *current = NULL;
    if (!lf_scope_current(module, &current)) {
        return NULL;
    }
    lf_request_state request = {.method = method_of(method),
                                .source = (uintptr_t)source,
                                .is_automatic = is_automatic,
                                .has_framework = is_automatic};
    lf_scope *scope = new_request(module, current, request);
    /* A stream that its server has never closed is not kept by the requests after it. */
    const lf_scope *earlier = current ? current->in_request : NULL;
    bool is_stale = scope && earlier && earlier->request.is_streamed;
    PyObject *result = lf_scope_enter(scope, is_stale ? scope->request.outer : current);
    if (scope && result) {
        scope->request.context = lf_current_context();
    }
    Py_XDECREF(current);
    return result;
}

static PyObject *begin_request(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    return lf_check_arguments(count, 2) ? lf_request_begin(module, arguments[0], arguments[1], true)
                                        : NULL;
}

/* Under the lock. A user's operation that turns out to have the request's name counts for both. */
static void merge_with_same_name(lf_scope *request, const lf_labels *labels) {
    for (size_t i = 0; i < lf_labels_depth(labels); i++) {
        if (lf_post_merge(labels->calls[i], request->call.ref.name, LF_BY_REQUEST)) {
            lf_post_end(&request->call, false);
        }
    }
}

/* `*mounts` is exchanged for the request's, if the template is that of a mount. */
static void rename_request(lf_scope *current, lf_bytes template, PyObject **mounts,
                           uintptr_t task) {
    lf_scope *scope = current->in_request;
    lf_request_state *request = &scope->request;
    request_name name;
    name.size = 0;
    lf_post_lock();
    if (!request->is_routed) {
        extend(&name,
               request->mounts ? lf_text_bytes(request->mounts) : lf_bytes_of(request->method));
        extend(&name, template);
        if (*mounts) {
            memcpy(PyBytes_AS_STRING(*mounts), name.text, name.size);
            ((PyVarObject *)*mounts)->ob_size = (Py_ssize_t)name.size;
            PyObject *before = request->mounts;
            request->mounts = *mounts;
            *mounts = before;
            extend(&name, lf_bytes_of("/{path}"));
        } else {
            /* The first route stands: a view may call another application in the same process. */
            request->is_routed = true;
        }
        lf_scope_rename(scope, (lf_bytes){name.text, name.size}, task);
        merge_with_same_name(scope, &current->sealed.labels);
    }
    lf_post_unlock();
}

static PyObject *apply_template(PyObject *module, PyObject *template, bool is_mount) {
    lf_scope *current = NULL;
    if (!lf_scope_current(module, &current)) {
        return NULL;
    }
    if (current && current->in_request) {
        /* A middleware may have passed the request on to another task. */
        bool has_moved = current->in_request->request.context != lf_current_context();
        uintptr_t task = 0;
        PyObject *text = lf_text_of(template);
        PyObject *mounts =
            text && is_mount ? PyBytes_FromStringAndSize(NULL, sizeof(request_name)) : NULL;
        if (text && (mounts || !is_mount) &&
            (!has_moved || lf_find_current_task(PyModule_GetState(module), &task))) {
            rename_request(current, lf_text_bytes(text), &mounts, task);
        }
        Py_XDECREF(mounts);
        Py_XDECREF(text);
    }
    Py_XDECREF(current);
    return lf_none_unless_error();
}

static PyObject *route(PyObject *module, PyObject *template) {
    return apply_template(module, template, false);
}

static PyObject *mount(PyObject *module, PyObject *template) {
    return apply_template(module, template, true);
}

static PyObject *current_request(PyObject *module, PyObject *unused) {
    (void)unused;
    lf_scope *current = NULL;
    if (!lf_scope_current(module, &current)) {
        return NULL;
    }
    PyObject *request = current && current->in_request ? (PyObject *)current->in_request : Py_None;
    Py_INCREF(request);
    Py_XDECREF(current);
    return request;
}

PyMethodDef lf_request_functions[] = {
    {"begin_request", (PyCFunction)(void (*)(void))begin_request, METH_FASTCALL, NULL},
    {"route", route, METH_O, NULL},
    {"mount", mount, METH_O, NULL},
    {"current_request", current_request, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};
