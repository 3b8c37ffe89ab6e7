/* One entry into a block: the value of the context variable. */
#include "operations/objects.h"

_Static_assert(offsetof(lf_scope, sealed) == sizeof(PyObject), "the sampler reads it there");

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Under the lock, as are the next two. */
static void set_labels(lf_scope *scope, const lf_labels *labels) {
    const lf_labels *old = &scope->sealed.labels;
    int64_t now = old->pairs[0] ? now_ms() : 0;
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

static lf_addition intern_and_hold(lf_block_labels added) {
    int64_t now = now_ms();
    lf_labels labels = {0};
    if (added.is_operation) {
        labels.pairs[0] = lf_pairs_intern((lf_bytes){0}, lf_text_bytes(added.texts), now);
    }
    for (Py_ssize_t i = 0; !added.is_operation && i < PyTuple_GET_SIZE(added.texts); i += 2) {
        lf_bytes key = lf_text_bytes(PyTuple_GET_ITEM(added.texts, i));
        lf_bytes value = lf_text_bytes(PyTuple_GET_ITEM(added.texts, i + 1));
        lf_pairs_apply(&labels, lf_pairs_intern(key, value, now));
    }
    lf_addition addition = {.is_operation = added.is_operation};
    for (size_t i = 0; i < LF_MAX_LABELS && labels.pairs[i]; i++) {
        lf_pairs_hold(addition.pairs[i] = labels.pairs[i]);
    }
    return addition;
}

static void release_addition(const lf_addition *addition) {
    int64_t now = now_ms();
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
    }
    set_labels(scope, &labels);
}

lf_scope *lf_scope_new(PyObject *module, lf_block_labels added, const lf_scope *outer) {
    lf_calls_state *state = PyModule_GetState(module);
    uintptr_t task = 0;
    if (added.is_operation && !lf_find_current_task(state, &task)) {
        return NULL;
    }
    lf_scope *scope = (lf_scope *)PyType_GenericAlloc((PyTypeObject *)state->scope_type, 0);
    if (!scope) {
        return NULL;
    }
    Py_INCREF(module);
    scope->module = module;
    lf_post_lock();
    scope->addition = intern_and_hold(added);
    if (added.is_operation) {
        scope->call = lf_post_begin(scope->addition.pairs[0], task);
    }
    lf_scope_label(scope, outer);
    lf_post_unlock();
    scope->sealed.seal = lf_seal_of((uintptr_t)scope);
    void (*on_begin)(void) = lf_the_board.on_begin;
    if (on_begin && added.is_operation) {
        on_begin();
    }
    return scope;
}

static PyObject *finish(PyObject *self, PyObject *unused) {
    (void)unused;
    lf_post_lock();
    lf_post_end(&((lf_scope *)self)->call, true);
    lf_post_unlock();
    Py_RETURN_NONE;
}

static PyObject *rename_call(PyObject *self, PyObject *name) {
    lf_scope *scope = (lf_scope *)self;
    PyObject *text = lf_text_of(name);
    /* A middleware may have passed the request on to another task. */
    uintptr_t task = 0;
    if (!text || !lf_find_current_task(PyModule_GetState(scope->module), &task)) {
        Py_XDECREF(text);
        return NULL;
    }
    lf_post_lock();
    if (scope->addition.is_operation && scope->phase != LF_SCOPE_VOID) {
        release_addition(&scope->addition);
        scope->addition = intern_and_hold((lf_block_labels){text, true});
        uint16_t pair = scope->addition.pairs[0];
        lf_post_rename(&scope->call, pair, task);
        lf_labels labels = scope->sealed.labels;
        labels.calls[lf_labels_depth(&labels) - 1].name = pair;
        lf_pairs_apply(&labels, pair);
        set_labels(scope, &labels);
    }
    lf_post_unlock();
    Py_DECREF(text);
    Py_RETURN_NONE;
}

/* A program that enters blocks and never leaves them makes a chain too long for recursion. */
static void release(lf_scope *previous) {
    static _Thread_local lf_scope *next;
    static _Thread_local bool is_releasing;
    next = previous;
    if (!is_releasing) {
        is_releasing = true;
        while ((previous = next)) {
            next = NULL;
            Py_DECREF(previous);
        }
        is_releasing = false;
    }
}

static void dealloc(PyObject *self) {
    lf_scope *scope = (lf_scope *)self;
    PyTypeObject *type = Py_TYPE(self);
    lf_scope *previous = scope->previous;
    *(volatile uintptr_t *)&scope->sealed.seal = 0;
    lf_post_lock();
    lf_post_end(&scope->call, false);
    set_labels(scope, &(lf_labels){0});
    release_addition(&scope->addition);
    lf_post_unlock();
    Py_DECREF(scope->module);
    type->tp_free(self);
    Py_DECREF(type);
    if (previous) {
        release(previous);
    }
}

static PyMethodDef methods[] = {
    {"finish", finish, METH_NOARGS, NULL},
    {"rename", rename_call, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0, NULL}};

PyType_Spec lf_scope_spec = {"liveflame._operations._calls.Scope", sizeof(lf_scope), 0,
                             Py_TPFLAGS_DEFAULT, slots};
