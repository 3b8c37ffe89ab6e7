/* One run of a query. It is posted under the address of its context, where the sampler finds it for
 * any thread, task or greenlet: to set the context variable twice would double the hook's cost. */
#include "operations/hooks.h"

#include "base/hash.h"
#include "operations/queries.h"

typedef struct {
    PyObject base;
    lf_scope *scope;         /* owned, or NULL: that whose calls count the run */
    _Atomic uint64_t *entry; /* on the scoreboard; NULL once the run is over */
    uint64_t posted;         /* what was written there */
    int64_t start_ns;
} query_run;

/* A new reference to an exact str or bytes. NULL without an exception for what is no statement: the
 * driver will say what is wrong with it. */
static PyObject *head_of(PyObject *statement) {
    /* A bulk insert can be megabytes long, and its text is cut anyway. */
    enum { LONGEST = 32768 };
    if (PyUnicode_Check(statement)) {
        return PyUnicode_Substring(statement, 0, LONGEST);
    }
    return PyBytes_Check(statement)
               ? PyBytes_FromStringAndSize(PyBytes_AS_STRING(statement),
                                           Py_MIN(PyBytes_GET_SIZE(statement), LONGEST))
               : NULL;
}

/* Strips a statement that is not known, which is too slow for the lock. 0 if nothing is left. */
static uint16_t intern(PyObject *statement, lf_sql_dialect dialect, uint64_t hash) {
    PyObject *text = PyBytes_Check(statement) ? NULL : lf_text_of(statement);
    if (PyErr_Occurred()) {
        return 0;
    }
    lf_stripped_sql stripped;
    lf_sql_strip(lf_text_bytes(text ? text : statement), dialect, &stripped);
    Py_XDECREF(text);
    lf_post_lock();
    uint16_t query = stripped.size ? lf_queries_intern(hash, &stripped, lf_scoreboard_now_ms()) : 0;
    lf_post_unlock();
    return query;
}

static uint16_t query_of(PyObject *statement, PyObject *dialect_number) {
    long number = PyLong_AsLong(dialect_number);
    lf_sql_dialect dialect =
        number > LF_SQL_OTHER && number < LF_SQL_DIALECTS ? (lf_sql_dialect)number : LF_SQL_OTHER;
    PyObject *head = PyErr_Occurred() ? NULL : head_of(statement);
    if (!head) {
        return 0;
    }
    /* A str keeps its hash, so a statement that the library keeps is not even read. */
    uint64_t hash = lf_hash_word(dialect, (uint64_t)Py_TYPE(head)->tp_hash(head));
    lf_post_lock();
    uint16_t query = lf_queries_find(hash, lf_scoreboard_now_ms());
    lf_post_unlock();
    query = query ? query : intern(head, dialect, hash);
    Py_DECREF(head);
    return query;
}

/* A thread or greenlet gets its context on first use. 0 with an exception set. */
static uintptr_t ensure_context(void) {
    if (!lf_current_context()) {
        Py_XDECREF(PyContext_CopyCurrent());
    }
    return lf_current_context();
}

static PyObject *begin_query(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    if (!lf_the_scoreboard.integrates || !lf_the_scoreboard.counts) {
        Py_RETURN_NONE;
    }
    uintptr_t context = lf_check_arguments(count, 2) ? ensure_context() : 0;
    /* An ORM's query passes through its driver's hook too. */
    uint16_t query = context && !lf_scoreboard_running_query(&lf_the_scoreboard, context)
                         ? query_of(arguments[0], arguments[1])
                         : 0;
    if (!query) {
        return lf_none_unless_error();
    }
    const lf_calls_state *state = PyModule_GetState(module);
    query_run *run = (query_run *)PyType_GenericAlloc((PyTypeObject *)state->query_run_type, 0);
    if (!run || !lf_scope_current(module, &run->scope)) {
        Py_XDECREF(run);
        return NULL;
    }
    run->posted = lf_running_query_entry(context, query);
    lf_post_lock();
    run->entry = lf_queries_post_run(context, query);
    lf_post_unlock();
    run->start_ns = lf_scoreboard_now_ns();
    return (PyObject *)run;
}

/* Runs no Python, and leaves an exception as it is. */
static void end(query_run *run) {
    int64_t end_ns = lf_scoreboard_now_ns();
    bool (*on_repeat)(uint16_t, uint16_t) = lf_the_scoreboard.on_repeat;
    lf_post_lock();
    _Atomic uint64_t *entry = run->entry;
    run->entry = NULL;
    if (entry && run->scope) {
        lf_labels labels = run->scope->sealed.labels;
        labels.query = (uint16_t)run->posted;
        uint16_t repeater = lf_queries_count(&labels, run->start_ns, end_ns);
        if (repeater && on_repeat) {
            lf_post_unlock();
            bool has_stack = on_repeat(repeater, labels.query);
            lf_post_lock();
            if (has_stack) {
                lf_queries_mark_stack_taken(&labels);
            }
        }
    }
    /* A fork has emptied the entry, which may be another run's by now. */
    if (entry && *entry == run->posted) {
        atomic_store_explicit(entry, 0, memory_order_release);
    }
    lf_post_unlock();
}

static PyObject *leave(PyObject *self, PyObject *unused) {
    (void)unused;
    end((query_run *)self);
    Py_RETURN_NONE;
}

static void dealloc(PyObject *self) {
    query_run *run = (query_run *)self;
    PyTypeObject *type = Py_TYPE(self);
    if (run->entry) {
        end(run);
    }
    Py_XDECREF(run->scope);
    type->tp_free(self);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {{"leave", leave, METH_NOARGS, NULL}, {NULL, NULL, 0, NULL}};

static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0, NULL}};

PyType_Spec lf_query_run_spec = {"liveflame._operations._calls.QueryRun", sizeof(query_run), 0,
                                 Py_TPFLAGS_DEFAULT, slots};

PyMethodDef lf_query_functions[] = {
    {"begin_query", (PyCFunction)(void (*)(void))begin_query, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};
