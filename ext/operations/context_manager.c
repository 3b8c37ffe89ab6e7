/* The context manager. Any number of threads and tasks may be inside one at once. Leaving never
 * raises: a generator may be closed in any order, and from another context. */
#include "operations/objects.h"
#include "python/context_variable.h"

typedef struct {
    PyObject base;
    PyObject *module;
    uint64_t serial;
    lf_block_labels labels; /* owned */
    size_t inside;
    lf_scope *only; /* owned: the entry that found it empty, until that leaves */
} label_block;

PyObject *lf_block_new(PyObject *module, lf_block_labels labels) {
    static _Atomic uint64_t serials;
    lf_calls_state *state = PyModule_GetState(module);
    label_block *self = (label_block *)PyType_GenericAlloc((PyTypeObject *)state->block_type, 0);
    if (self) {
        Py_INCREF(module);
        self->module = module;
        self->serial = ++serials;
        Py_INCREF(labels.texts);
        self->labels = labels;
    }
    return (PyObject *)self;
}

static PyObject *enter(PyObject *object, PyObject *unused) {
    (void)unused;
    label_block *self = (label_block *)object;
    bool is_in_finaliser = lf_py_guard_context();
    lf_scope *outer = NULL;
    if (!lf_scope_current(self->module, &outer)) {
        return NULL;
    }
    lf_scope *scope = lf_scope_new(self->module, self->labels, LF_BY_USER, outer);
    lf_scope *spare = scope;
    bool is_inside = scope && lf_scope_make_current(self->module, scope);
    if (is_inside) {
        lf_post_lock();
        scope->block = self->serial;
        scope->is_in_finaliser = is_in_finaliser;
        scope->previous = lf_scope_first_valid(outer);
        if (!self->inside++) {
            spare = self->only;
            self->only = scope;
        }
        lf_post_unlock();
    }
    Py_XDECREF(spare);
    Py_XDECREF(outer);
    if (!is_inside) {
        return NULL;
    }
    Py_RETURN_NONE;
}

/* Under the lock. Takes the labels of the scope `left` out of every scope from it up to `top`,
 * which may be itself. It also unlinks the void scopes below `left`, or overlapping blocks would
 * make an endless chain. Returns the old `previous`, for the caller to release. */
static lf_scope *make_void(lf_scope *left, lf_scope *top) {
    lf_scope *below = left->previous;
    left->previous = lf_scope_first_valid(below);
    left->phase = LF_SCOPE_VOID;
    top->next = NULL;
    for (lf_scope *scope = top; scope != left; scope = scope->previous) {
        scope->previous->next = scope;
    }
    for (lf_scope *scope = left; scope; scope = scope->next) {
        lf_scope_label(scope, scope->previous);
    }
    return below;
}

static PyObject *leave(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
    (void)arguments;
    (void)count;
    label_block *self = (label_block *)object;
    bool is_in_finaliser = lf_py_guard_context();
    lf_scope *current = NULL;
    if (!lf_scope_current(self->module, &current)) {
        return NULL;
    }
    lf_scope *previous = NULL;
    lf_scope *restored = NULL;
    lf_scope *only = NULL;
    lf_post_lock();
    lf_scope *top = lf_scope_first_valid(current);
    lf_scope *left = top;
    while (left && (left->block != self->serial || left->phase != LF_SCOPE_OPEN)) {
        left = left->previous;
    }
    bool is_in_turn = left && left == top && (!is_in_finaliser || left->is_in_finaliser);
    if (is_in_turn) {
        left->phase = LF_SCOPE_CLOSED;
        previous = left->previous;
        left->previous = NULL;
        restored = lf_scope_first_valid(previous);
    } else if (left) {
        previous = make_void(left, top);
    } else if (self->inside == 1 && self->only) {
        left = self->only;
        previous = make_void(left, left);
    }
    if (left) {
        lf_post_end(&left->call, true);
    }
    self->inside -= self->inside > 0;
    if (left == self->only || !self->inside) {
        only = self->only;
        self->only = NULL;
    }
    lf_post_unlock();
    bool is_left = !is_in_turn || lf_scope_make_current(self->module, restored);
    lf_scope *owned[] = {previous, restored, only, top, current};
    for (size_t i = 0; i < sizeof owned / sizeof(lf_scope *); i++) {
        Py_XDECREF(owned[i]);
    }
    if (!is_left) {
        return NULL;
    }
    Py_RETURN_NONE;
}

static PyObject *begin(PyObject *object, PyObject *outer) {
    label_block *self = (label_block *)object;
    return (PyObject *)lf_scope_new(self->module, self->labels, LF_BY_USER,
                                    lf_as_scope(PyModule_GetState(self->module), outer));
}

static PyObject *copy(PyObject *object, PyObject *unused) {
    (void)unused;
    label_block *self = (label_block *)object;
    return lf_block_new(self->module, self->labels);
}

static PyObject *decorate(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"", NULL};
    PyObject *function = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:decorator", names, &function)) {
        return NULL;
    }
    PyObject *module = PyImport_ImportModule("liveflame._operations.decorators");
    PyObject *result =
        module ? PyObject_CallMethod(module, "decorate", "OO", self, function) : NULL;
    Py_XDECREF(module);
    return result;
}

static void dealloc(PyObject *object) {
    label_block *self = (label_block *)object;
    PyTypeObject *type = Py_TYPE(object);
    Py_XDECREF(self->labels.texts);
    Py_XDECREF(self->only);
    Py_XDECREF(self->module);
    type->tp_free(object);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {
    {"__enter__", enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))leave, METH_FASTCALL, NULL},
    {"begin", begin, METH_O, NULL},
    {"copy", copy, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, dealloc},
    {Py_tp_methods, methods},
    {Py_tp_call, decorate},
    {0, NULL},
};

PyType_Spec lf_block_spec = {"liveflame._operations._calls.Block", sizeof(label_block), 0,
                             Py_TPFLAGS_DEFAULT, slots};
