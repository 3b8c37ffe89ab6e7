/* One entry into a block: the value of the context variable. */
#include "operations/objects.h"

_Static_assert(offsetof(lf_scope, sealed) == sizeof(PyObject), "the sampler looks there");

void lf_scope_label(lf_scope *scope, const lf_scope *outer) {
    lf_labels labels = outer ? outer->sealed.labels : (lf_labels){0};
    if (scope->phase != LF_SCOPE_VOID) {
        for (size_t i = 0; i < LF_MAX_LABELS && scope->addition.pairs[i]; i++) {
            lf_post_apply(&labels, scope->addition.pairs[i]);
        }
        if (scope->addition.is_operation) {
            size_t depth = lf_labels_depth(&labels);
            labels.calls[depth < LF_MAX_NESTING ? depth : depth - 1] = scope->call.ref;
        }
    }
    scope->sealed.labels = labels;
}

lf_scope *lf_scope_new(PyObject *module, const lf_addition *addition, const lf_scope *outer) {
    lf_calls_state *state = PyModule_GetState(module);
    uintptr_t task = 0;
    if (addition->is_operation && !lf_whereabouts(state, &task)) {
        return NULL;
    }
    lf_scope *scope = (lf_scope *)PyType_GenericAlloc((PyTypeObject *)state->scope_type, 0);
    if (!scope) {
        return NULL;
    }
    Py_INCREF(module);
    scope->module = module;
    scope->addition = *addition;
    lf_post_lock();
    if (addition->is_operation) {
        scope->call = lf_post_begin(addition->pairs[0], task);
    }
    lf_scope_label(scope, outer);
    lf_post_unlock();
    scope->sealed.seal = lf_seal_of((uintptr_t)scope);
    void (*on_begin)(void) = lf_the_board.on_begin;
    if (on_begin && addition->is_operation) {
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
    uint16_t pair = lf_pair_of(NULL, name);
    /* A middleware may have passed the request on to another task. */
    uintptr_t task = 0;
    if (!pair || !lf_whereabouts(PyModule_GetState(scope->module), &task)) {
        return NULL;
    }
    lf_labels *labels = &scope->sealed.labels;
    lf_post_lock();
    if (scope->addition.is_operation && scope->phase != LF_SCOPE_VOID) {
        lf_post_rename(&scope->call, pair, task);
        scope->addition.pairs[0] = labels->calls[lf_labels_depth(labels) - 1].name = pair;
        lf_post_apply(labels, pair);
    }
    lf_post_unlock();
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
    if (scope->call.generation) {
        lf_post_lock();
        lf_post_end(&scope->call, false);
        lf_post_unlock();
    }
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
