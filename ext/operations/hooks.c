/* Jobs and spans. Each is a scope, so it is right for every thread, task and greenlet. */
#include "operations/hooks.h"

static PyObject *integrate(PyObject *module, PyObject *is_on) {
    (void)module;
    lf_the_scoreboard.integrates = is_on == Py_True;
    Py_RETURN_NONE;
}

static PyObject *begin_job(PyObject *module, PyObject *name) {
    if (!lf_the_scoreboard.integrates) {
        Py_RETURN_NONE;
    }
    lf_scope *current = NULL;
    PyObject *text = lf_text_of(name);
    if (!text || !lf_scope_current(module, &current)) {
        Py_XDECREF(text);
        return NULL;
    }
    lf_scope *scope = lf_scope_new(module, (lf_block_labels){text, true}, LF_BY_JOB, current);
    PyObject *result = lf_scope_enter(scope, current);
    Py_XDECREF(current);
    Py_DECREF(text);
    return result;
}

static bool read_id(PyObject *bytes, uint8_t *id, size_t size) {
    if (!PyBytes_Check(bytes) || (size_t)PyBytes_GET_SIZE(bytes) != size) {
        PyErr_Format(PyExc_ValueError, "expected an id of %zu bytes", size);
        return false;
    }
    memcpy(id, PyBytes_AS_STRING(bytes), size);
    return true;
}

/* Spans need not end in order. So a span's scope is never left: it is replaced by the next one, or
 * by the scope beneath it once that has the right span. */
static bool replace_span(PyObject *module, lf_scope *current, lf_trace_context trace) {
    lf_post_lock();
    bool is_span = current && current->addition.has_trace && current->in_request != current;
    lf_scope *beneath = lf_scope_first_valid(is_span ? current->previous : current);
    lf_trace_context had = beneath ? beneath->sealed.labels.trace : (lf_trace_context){0};
    lf_post_unlock();
    bool is_done = false;
    if (!memcmp(&had, &trace, sizeof trace)) {
        is_done = beneath == current || lf_scope_make_current(module, beneath);
    } else {
        lf_scope *scope = lf_scope_alloc(module, beneath);
        if (scope) {
            scope->addition = (lf_addition){.has_trace = true, .trace = trace};
            lf_post_lock();
            lf_pairs_prepare();
            lf_scope_label(scope, beneath);
            lf_post_trace(&scope->sealed.labels);
            lf_post_unlock();
        }
        PyObject *entered = lf_scope_enter(scope, beneath);
        is_done = entered;
        Py_XDECREF(entered);
    }
    Py_XDECREF(beneath);
    return is_done;
}

static PyObject *set_span(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    lf_trace_context trace;
    lf_scope *current = NULL;
    if (!lf_check_arguments(count, 2) ||
        !read_id(arguments[0], trace.trace_id, sizeof trace.trace_id) ||
        !read_id(arguments[1], trace.span_id, sizeof trace.span_id) ||
        !lf_scope_current(module, &current)) {
        return NULL;
    }
    bool is_done =
        replace_span(module, current, lf_the_scoreboard.integrates ? trace : (lf_trace_context){0});
    Py_XDECREF(current);
    if (!is_done) {
        return NULL;
    }
    Py_RETURN_NONE;
}

PyMethodDef lf_hook_functions[] = {
    {"integrate", integrate, METH_O, NULL},
    {"wrap", lf_wrapper_new, METH_VARARGS, NULL},
    {"begin_job", begin_job, METH_O, NULL},
    {"set_span", (PyCFunction)(void (*)(void))set_span, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};
