/* The objects of the extension `_calls`; _calls.pyi describes them. Every function needs the GIL.
 *
 *   context variable --> scope --previous--> scope --previous--> ...
 *
 * A block is what `label()` and `operation()` return. Each time that it is entered makes a scope,
 * which has all the labels in force there: a reader never follows `previous`. What may change in
 * either is guarded by the scoreboard's lock. */
#ifndef LF_OPERATIONS_OBJECTS_H
#define LF_OPERATIONS_OBJECTS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "operations/post_calls.h"

/* The strings that each request looks up. */
typedef enum {
    LF_NAME_ASYNCIO,
    LF_NAME_GREENLET,
    LF_NAME_HTTP_UPGRADE,
    LF_NAME_REQUEST_METHOD,
    LF_NAME_TYPE,
    LF_NAME_METHOD,
    LF_NAME_COUNT,
} lf_calls_name;

typedef struct {
    PyObject *names[LF_NAME_COUNT];
    PyObject *current; /* the context variable */
    PyObject *block_type, *scope_type, *query_run_type, *wrapper_type;

    /* See current_task.c. */
    PyObject *modules;
    PyObject *_Atomic running_loop, *_Atomic current_task, *_Atomic current_greenlet;
} lf_calls_state;

/* What a block adds, as objects that `lf_text_of` has made: an operation's name, or a tuple in
 * which keys and values alternate. They are interned at each entry, so that a block which was made
 * during a flood of names, as a decorator's may be, has its name afterwards. */
typedef struct {
    PyObject *texts;
    bool is_operation;
} lf_block_labels;

/* What one scope adds to the labels around it. It holds a reference to each of these pairs. */
typedef struct {
    uint16_t pairs[LF_MAX_LABELS];
    bool is_operation;
    bool has_trace;
    lf_trace_context trace;
} lf_addition;

/* Of a scope that is a request. */
typedef struct {
    const char *method;     /* with a space after it */
    PyObject *mounts;       /* owned, or NULL: the method and the templates of mounts, as bytes */
    struct lf_scope *outer; /* owned, or NULL: what it lies within, which is no request */
    uintptr_t source;       /* the address of its environ or ASGI scope; 0 once it is closed */
    uintptr_t context;      /* the address of the `contextvars` context that it began in */
    bool is_automatic;      /* an integration has begun it, not a middleware */
    bool has_framework;     /* an integration has met it */
    bool is_routed;
    bool is_streamed; /* its labels outlast the application's return */
} lf_request_state;

typedef enum {
    LF_SCOPE_OPEN,
    LF_SCOPE_CLOSED, /* the tasks that were made in it still have it */
    LF_SCOPE_VOID,   /* left out of order, or from another context: it stands for `previous` */
} lf_scope_phase;

typedef struct lf_scope {
    PyObject base;
    lf_sealed_labels sealed;
    PyObject *module;
    struct lf_scope *previous; /* owned, or NULL */
    uint64_t block;            /* the serial of the block that made it */
    struct lf_scope *next;     /* scratch, under the lock */
    lf_scope_phase phase;
    bool is_in_finaliser;
    lf_addition addition;
    lf_posted_call call;
    struct lf_scope *in_request; /* the innermost, or NULL; owned unless it is this scope */
    lf_request_state request;
} lf_scope;

extern PyType_Spec lf_block_spec, lf_scope_spec, lf_query_run_spec;

/* The address of the thread's `contextvars` context; 0 until it has needed one. */
static inline uintptr_t lf_current_context(void) {
    return (uintptr_t)PyThreadState_Get()->context;
}

static inline PyObject *lf_none_unless_error(void) {
    if (PyErr_Occurred()) {
        return NULL;
    }
    Py_RETURN_NONE;
}

/* NULL if the value of the context variable is anything else, as its default is. */
static inline lf_scope *lf_as_scope(const lf_calls_state *state, PyObject *value) {
    return value && (PyObject *)Py_TYPE(value) == state->scope_type ? (lf_scope *)value : NULL;
}

/* These return NULL with an exception set. Only this extension can instantiate a private type. */
PyObject *lf_private_type_new(PyType_Spec *spec);
PyObject *lf_wrapper_type_new(void);
PyObject *lf_wrapper_new(PyObject *module, PyObject *arguments);
PyObject *lf_block_new(PyObject *module, lf_block_labels labels);

/* Begins the call, if it is an operation. `outer` may be NULL. The scope has no `previous`. */
lf_scope *lf_scope_new(PyObject *module, lf_block_labels added, lf_call_origin origin,
                       const lf_scope *outer);

/* One with no labels yet. */
lf_scope *lf_scope_alloc(PyObject *module, const lf_scope *outer);

/* Makes it current until its `leave()`, and returns it. If it is NULL with no exception set, the
 * result is None. It takes over the reference. */
PyObject *lf_scope_enter(lf_scope *scope, lf_scope *previous);

/* These three are false with an exception set. `*scope` is a new reference, or NULL for none. */
bool lf_scope_leave(lf_scope *scope);
bool lf_scope_current(PyObject *module, lf_scope **scope);
bool lf_scope_make_current(PyObject *module, lf_scope *scope);

/* Ends its call, unless that is over. */
void lf_scope_finish(lf_scope *scope);

/* Under the lock. A new reference to the first in the chain that is not void, or NULL. */
lf_scope *lf_scope_first_valid(lf_scope *scope);

/* Under the lock: for a new scope, and then for the same one. `task` is as in a slot. */
void lf_scope_begin_call(lf_scope *scope, lf_bytes name, lf_call_origin origin, uintptr_t task,
                         const lf_scope *outer);
void lf_scope_rename(lf_scope *scope, lf_bytes name, uintptr_t task);

/* Under the lock: sets its labels to those of `outer`, which may be NULL, and its own. */
void lf_scope_label(lf_scope *scope, const lf_scope *outer);

/* A new reference to an exact str, or to bytes if `text` has lone surrogates; or NULL with an
 * exception set. `lf_text_bytes` reads it, and cannot fail or allocate. */
PyObject *lf_text_of(PyObject *text);
lf_bytes lf_text_bytes(PyObject *text);

/* The running task or greenlet, as a slot has it. False with an exception set. */
bool lf_find_current_task(lf_calls_state *state, uintptr_t *task);

#endif
