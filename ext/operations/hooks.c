/* Jobs, queries and spans. Each is a scope, so it is right for every thread, task and greenlet. */
#include "operations/hooks.h"

#include "base/hash.h"
#include "operations/queries.h"

static PyObject *integrate(PyObject *module, PyObject *is_on) {
    (void)module;
    lf_the_board.integrates = is_on == Py_True;
    Py_RETURN_NONE;
}

static PyObject *begin_job(PyObject *module, PyObject *name) {
    if (!lf_the_board.integrates) {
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

/* A statement is stripped only the first time, and never under the lock. */
static uint16_t intern_query(lf_bytes statement, lf_sql_dialect dialect) {
    uint64_t hash = lf_hash_bytes(dialect, statement.data, statement.size);
    int64_t now_ms = lf_board_now_ms();
    lf_post_lock();
    uint16_t query = lf_queries_find(hash, now_ms);
    lf_post_unlock();
    if (!query) {
        lf_stripped_sql stripped;
        lf_sql_strip(statement, dialect, &stripped);
        lf_post_lock();
        query = stripped.size ? lf_queries_intern(hash, &stripped, now_ms) : 0;
        lf_post_unlock();
    }
    return query;
}

/* 0 for what is no statement: the driver will say what is wrong with it. */
static uint16_t query_of(PyObject *statement, long dialect) {
    /* A bulk insert can be megabytes long, and its text is cut anyway. */
    enum { LONGEST = 32768 };
    PyObject *text = NULL;
    if (PyUnicode_Check(statement)) {
        PyObject *start = PyUnicode_Substring(statement, 0, LONGEST);
        text = start ? lf_text_of(start) : NULL;
        Py_XDECREF(start);
    } else if (PyBytes_Check(statement)) {
        Py_ssize_t size = PyBytes_GET_SIZE(statement);
        text = PyBytes_FromStringAndSize(PyBytes_AS_STRING(statement), Py_MIN(size, LONGEST));
    }
    bool is_known = dialect > LF_SQL_OTHER && dialect < LF_SQL_DIALECTS;
    uint16_t query =
        text ? intern_query(lf_text_bytes(text), is_known ? (lf_sql_dialect)dialect : LF_SQL_OTHER)
             : 0;
    Py_XDECREF(text);
    return query;
}

/* A scope inside `outer` that adds no label. */
static lf_scope *new_scope(PyObject *module, lf_addition addition, lf_scope *outer) {
    lf_scope *scope = lf_scope_alloc(module, outer);
    if (scope) {
        scope->addition = addition;
        lf_post_lock();
        lf_pairs_prepare();
        lf_scope_label(scope, outer);
        lf_post_unlock();
    }
    return scope;
}

static PyObject *begin_query(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    if (!lf_the_board.integrates || !lf_the_board.counts) {
        Py_RETURN_NONE;
    }
    lf_scope *current = NULL;
    if (!lf_check_arguments(count, 2) || !lf_scope_current(module, &current)) {
        return NULL;
    }
    /* An ORM's query passes through its driver's hook too. */
    bool is_inside_query = current && current->sealed.labels.query;
    uint16_t query = is_inside_query ? 0 : query_of(arguments[0], PyLong_AsLong(arguments[1]));
    lf_scope *scope = query && !PyErr_Occurred()
                          ? new_scope(module, (lf_addition){.query = query}, current)
                          : NULL;
    if (scope) {
        scope->query_start_ns = lf_board_now_ns();
    }
    PyObject *result = lf_scope_enter(scope, current);
    Py_XDECREF(current);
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
        lf_scope *scope =
            new_scope(module, (lf_addition){.has_trace = true, .trace = trace}, beneath);
        if (scope) {
            lf_post_lock();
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
        replace_span(module, current, lf_the_board.integrates ? trace : (lf_trace_context){0});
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
    {"begin_query", (PyCFunction)(void (*)(void))begin_query, METH_FASTCALL, NULL},
    {"set_span", (PyCFunction)(void (*)(void))set_span, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};
