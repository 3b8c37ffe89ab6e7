/* One entry into a block: the value of the context variable. */
#include "operations/objects.h"

#include "python/context_variable.h"

_Static_assert(offsetof(lf_scope, sealed) == sizeof(PyObject), "the sampler reads it there");

/* Under the lock, as are the next two. */
static void set_labels(lf_scope *scope, const lf_labels *labels) {
    const lf_labels *old = &scope->sealed.labels;
    int64_t now = old->pairs[0] ? lf_scoreboard_now_ms() : 0;
    for (size_t i = 0; i < LF_MAX_LABELS && (labels->pairs[i] || old->pairs[i]); i++) {
        lf_pairs_hold(labels->pairs[i]);
        lf_pairs_release(old->pairs[i], now);
    }
    for (size_t i = 0; i < LF_MAX_NESTING && (labels->calls[i].name || old->calls[i].name); i++) {
        lf_pairs_hold(labels->calls[i].name);
        lf_pairs_release(old->calls[i].name, now);
    }
    scope->sealed.labels = *labels;
}

static void add_labels(lf_addition *addition, PyObject *texts) {
    int64_t now = lf_scoreboard_now_ms();
    lf_labels labels = {0};
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(texts); i += 2) {
        lf_bytes key = lf_text_bytes(PyTuple_GET_ITEM(texts, i));
        lf_bytes value = lf_text_bytes(PyTuple_GET_ITEM(texts, i + 1));
        lf_pairs_apply(&labels, lf_pairs_intern(key, value, now));
    }
    for (size_t i = 0; i < LF_MAX_LABELS && labels.pairs[i]; i++) {
        lf_pairs_hold(addition->pairs[i] = labels.pairs[i]);
    }
}

static void release_addition(const lf_addition *addition) {
    int64_t now = addition->pairs[0] ? lf_scoreboard_now_ms() : 0;
    for (size_t i = 0; i < LF_MAX_LABELS && addition->pairs[i]; i++) {
        lf_pairs_release(addition->pairs[i], now);
    }
}

void lf_scope_label(lf_scope *scope, const lf_scope *outer) {
    lf_labels labels = outer ? outer->sealed.labels : (lf_labels){0};
    if (scope->phase != LF_SCOPE_VOID) {
        for (size_t i = 0; i < LF_MAX_LABELS && scope->addition.pairs[i]; i++) {
            lf_pairs_apply(&labels, scope->addition.pairs[i]);
        }
        if (scope->addition.is_operation) {
            size_t depth = lf_labels_depth(&labels);
            labels.calls[depth < LF_MAX_NESTING ? depth : depth - 1] = scope->call.ref;
        }
        labels.trace = scope->addition.has_trace ? scope->addition.trace : labels.trace;
    }
    set_labels(scope, &labels);
}

void lf_scope_begin_call(lf_scope *scope, lf_bytes name, lf_call_origin origin, uintptr_t task,
                         const lf_scope *outer) {
    int64_t now = lf_scoreboard_now_ms();
    uint16_t pair = origin == LF_BY_JOB ? lf_pairs_intern_job(name, now)
                                        : lf_pairs_intern((lf_bytes){0}, name, now);
    lf_pairs_hold(scope->addition.pairs[0] = pair);
    size_t depth = outer ? lf_labels_depth(&outer->sealed.labels) : 0;
    scope->addition.is_operation =
        !depth || !lf_post_merge(outer->sealed.labels.calls[depth - 1], pair, origin);
    if (scope->addition.is_operation) {
        scope->call = lf_post_begin(pair, origin, task);
    }
    lf_scope_label(scope, outer);
    lf_post_trace(&scope->sealed.labels);
}

void lf_scope_rename(lf_scope *scope, lf_bytes name, uintptr_t task) {
    if (!scope->addition.is_operation || scope->phase == LF_SCOPE_VOID) {
        return;
    }
    release_addition(&scope->addition);
    uint16_t pair = lf_pairs_intern((lf_bytes){0}, name, lf_scoreboard_now_ms());
    lf_pairs_hold(scope->addition.pairs[0] = pair);
    lf_post_rename(&scope->call, pair, task);
    lf_labels labels = scope->sealed.labels;
    labels.calls[lf_labels_depth(&labels) - 1].name = pair;
    lf_pairs_apply(&labels, pair);
    set_labels(scope, &labels);
}

lf_scope *lf_scope_alloc(PyObject *module, const lf_scope *outer) {
    lf_calls_state *state = PyModule_GetState(module);
    lf_scope *scope = (lf_scope *)PyType_GenericAlloc((PyTypeObject *)state->scope_type, 0);
    if (scope) {
        Py_INCREF(module);
        scope->module = module;
        scope->in_request = outer ? outer->in_request : NULL;
        Py_XINCREF(scope->in_request);
        scope->sealed.serving = outer ? outer->sealed.serving : 0;
        scope->sealed.seal = lf_seal_of((uintptr_t)scope);
    }
    return scope;
}

static void wake_sampler(void) {
    void (*on_begin)(void) = lf_the_scoreboard.on_begin;
    if (on_begin) {
        on_begin();
    }
}

lf_scope *lf_scope_new(PyObject *module, lf_block_labels added, lf_call_origin origin,
                       const lf_scope *outer) {
    uintptr_t task = 0;
    if (added.is_operation && !lf_find_current_task(PyModule_GetState(module), &task)) {
        return NULL;
    }
    lf_scope *scope = lf_scope_alloc(module, outer);
    if (!scope) {
        return NULL;
    }
    lf_post_lock();
    if (added.is_operation) {
        lf_scope_begin_call(scope, lf_text_bytes(added.texts), origin, task, outer);
    } else {
        add_labels(&scope->addition, added.texts);
        lf_scope_label(scope, outer);
    }
    lf_post_unlock();
    if (added.is_operation) {
        wake_sampler();
    }
    return scope;
}

lf_scope *lf_scope_first_valid(lf_scope *scope) {
    while (scope && scope->phase == LF_SCOPE_VOID) {
        scope = scope->previous;
    }
    Py_XINCREF(scope);
    return scope;
}

bool lf_scope_current(PyObject *module, lf_scope **scope) {
    const lf_calls_state *state = PyModule_GetState(module);
    PyObject *value = NULL;
    if (PyContextVar_Get(state->current, NULL, &value)) {
        return false;
    }
    *scope = lf_as_scope(state, value);
    if (!*scope) {
        Py_XDECREF(value);
    }
    return true;
}

bool lf_scope_make_current(PyObject *module, lf_scope *scope) {
    const lf_calls_state *state = PyModule_GetState(module);
    lf_py_guard_context();
    PyObject *token = PyContextVar_Set(state->current, scope ? (PyObject *)scope : Py_None);
    Py_XDECREF(token);
    return token;
}

PyObject *lf_scope_enter(lf_scope *scope, lf_scope *previous) {
    if (!scope) {
        return lf_none_unless_error();
    }
    lf_post_lock();
    scope->previous = lf_scope_first_valid(previous);
    lf_post_unlock();
    if (scope->in_request == scope) {
        wake_sampler();
    }
    if (!lf_scope_make_current(scope->module, scope)) {
        Py_CLEAR(scope);
    }
    return (PyObject *)scope;
}

void lf_scope_finish(lf_scope *scope) {
    lf_post_lock();
    lf_post_end(&scope->call, true);
    lf_post_unlock();
}

static PyObject *finish(PyObject *self, PyObject *unused) {
    (void)unused;
    lf_scope_finish((lf_scope *)self);
    Py_RETURN_NONE;
}

/* One request's handler may write the reply of another, as a chat's does. */
static PyObject *finish_if_from(PyObject *self, PyObject *source) {
    lf_scope *scope = (lf_scope *)self;
    lf_post_lock();
    if ((uintptr_t)source == scope->request.source) {
        lf_post_end(&scope->call, true);
    }
    lf_post_unlock();
    Py_RETURN_NONE;
}

/* Under the lock. */
static void close_call(lf_scope *scope) {
    scope->request.source = 0;
    scope->request.is_routed = true;
    lf_post_end(&scope->call, true);
}

static PyObject *close_request(PyObject *self, PyObject *unused) {
    (void)unused;
    lf_post_lock();
    close_call((lf_scope *)self);
    lf_post_unlock();
    Py_RETURN_NONE;
}

static PyObject *stream(PyObject *self, PyObject *unused) {
    (void)unused;
    lf_request_state *request = &((lf_scope *)self)->request;
    lf_post_lock();
    bool is_first = request->is_automatic && request->source && !request->is_streamed;
    request->is_streamed |= is_first;
    lf_post_unlock();
    return PyBool_FromLong(is_first);
}

/* The collector closes an abandoned coroutine in whatever context is current, which then keeps its
 * own scope. Blocks that were entered inside this one and never left end with it. */
bool lf_scope_leave(lf_scope *scope) {
    lf_scope *current = NULL;
    if (!lf_scope_current(scope->module, &current)) {
        return false;
    }
    lf_scope *previous = NULL;
    lf_post_lock();
    bool stays = scope->request.is_streamed && scope->request.source;
    close_call(scope);
    bool is_current = !stays && current && current->in_request == scope;
    for (const lf_scope *link = current; !stays && link && !is_current; link = link->previous) {
        is_current = link == scope;
    }
    is_current = is_current && scope->phase == LF_SCOPE_OPEN;
    if (is_current) {
        scope->phase = LF_SCOPE_CLOSED;
        previous = scope->previous;
        scope->previous = NULL;
    }
    lf_scope *restored = lf_scope_first_valid(previous);
    lf_post_unlock();
    bool is_left = !is_current || lf_scope_make_current(scope->module, restored);
    Py_XDECREF(restored);
    Py_XDECREF(previous);
    Py_XDECREF(current);
    return is_left;
}

static PyObject *leave(PyObject *self, PyObject *unused) {
    (void)unused;
    if (!lf_scope_leave((lf_scope *)self)) {
        return NULL;
    }
    Py_RETURN_NONE;
}

static void destroy(lf_scope *scope) {
    PyTypeObject *type = Py_TYPE(scope);
    lf_post_lock();
    lf_post_end(&scope->call, false);
    set_labels(scope, &(lf_labels){0});
    release_addition(&scope->addition);
    lf_post_unlock();
    if (scope->in_request != scope) {
        Py_XDECREF(scope->in_request);
    }
    Py_XDECREF(scope->request.outer);
    Py_XDECREF(scope->request.mounts);
    Py_XDECREF(scope->previous);
    Py_DECREF(scope->module);
    type->tp_free(scope);
    Py_DECREF(type);
}

/* A program that enters blocks and never leaves them makes a chain too long for recursion. */
static void dealloc(PyObject *self) {
    static _Thread_local lf_scope *pending;
    static _Thread_local bool is_destroying;
    lf_scope *scope = (lf_scope *)self;
    *(volatile uintptr_t *)&scope->sealed.seal = 0;
    scope->next = pending;
    pending = scope;
    if (!is_destroying) {
        is_destroying = true;
        while ((scope = pending)) {
            pending = scope->next;
            destroy(scope);
        }
        is_destroying = false;
    }
}

static PyMethodDef methods[] = {
    {"finish", finish, METH_NOARGS, NULL},       {"finish_if_from", finish_if_from, METH_O, NULL},
    {"close", close_request, METH_NOARGS, NULL}, {"stream", stream, METH_NOARGS, NULL},
    {"leave", leave, METH_NOARGS, NULL},         {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0, NULL}};

PyType_Spec lf_scope_spec = {"liveflame._operations._calls.Scope", sizeof(lf_scope), 0,
                             Py_TPFLAGS_DEFAULT, slots};
