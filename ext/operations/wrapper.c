/* A library's function with our hooks before and after it. In C, a wrapper adds no frame to a
 * traceback, and costs a fraction of one. In all else it passes for the function, so that `inspect`
 * and `mock` treat it as they did. */
#include "operations/objects.h"

#ifndef Py_TPFLAGS_HAVE_VECTORCALL /* provisional in 3.8 */
#define Py_TPFLAGS_HAVE_VECTORCALL _Py_TPFLAGS_HAVE_VECTORCALL
#define PyObject_Vectorcall _PyObject_Vectorcall
#endif

/* The references are owned. Only `dict`, `weak_references` and `is_on` change. */
typedef struct {
    PyObject base;
    vectorcallfunc call;
    PyObject *function, *before, *after; /* each may be None */
    PyObject *fail;
    PyObject *scope_type;
    PyObject *dict, *weak_references;
    atomic_bool is_on;
} wrapper;

/* Hands a hook's exception to `fail`. NULL if the program must get it all the same. */
static PyObject *run_hook(const wrapper *self, PyObject *hook, PyObject *const *arguments,
                          size_t count, PyObject *keywords) {
    if (hook == Py_None || !self->is_on) {
        Py_RETURN_NONE;
    }
    PyObject *result = PyObject_Vectorcall(hook, arguments, count, keywords);
    if (result || !PyErr_ExceptionMatches(PyExc_Exception)) {
        return result;
    }
    PyObject *type = NULL;
    PyObject *error = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    PyException_SetTraceback(error, traceback ? traceback : Py_None);
    result = PyObject_Vectorcall(self->fail, &error, 1, NULL);
    Py_XDECREF(traceback);
    Py_XDECREF(error);
    Py_XDECREF(type);
    return result;
}

/* The function's exception, if any, stays set. A failure here is for lack of memory, and leaves the
 * scope current until an outer one ends. */
static void leave_quietly(lf_scope *scope) {
    PyObject *type = NULL;
    PyObject *error = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    lf_scope_leave(scope);
    PyErr_Restore(type, error, traceback);
}

static PyObject *call(PyObject *object, PyObject *const *arguments, size_t count,
                      PyObject *keywords) {
    const wrapper *self = (wrapper *)object;
    PyObject *begun = run_hook(self, self->before, arguments, count, keywords);
    if (!begun || self->function == Py_None) {
        return begun;
    }
    /* A greenlet whose thread exits is never unwound. Its query stays posted under the address of
     * its context, which must then not become another's. */
    PyObject *context = begun == Py_None ? NULL : PyThreadState_Get()->context;
    Py_XINCREF(context);
    PyObject *result = PyObject_Vectorcall(self->function, arguments, count, keywords);
    if (result && self->after != Py_None && PyVectorcall_NARGS(count)) {
        PyObject *outcome =
            run_hook(self, self->after, (PyObject *[]){arguments[0], result}, 2, NULL);
        if (!outcome) {
            Py_CLEAR(result);
        }
        Py_XDECREF(outcome);
    }
    if ((PyObject *)Py_TYPE(begun) == self->scope_type) {
        leave_quietly((lf_scope *)begun);
    }
    Py_DECREF(begun); /* which ends a query's run */
    Py_XDECREF(context);
    return result;
}

PyObject *lf_wrapper_new(PyObject *module, PyObject *arguments) {
    const lf_calls_state *state = PyModule_GetState(module);
    PyObject *given[5] = {[4] = state->scope_type};
    if (!PyArg_ParseTuple(arguments, "OOOO", &given[0], &given[1], &given[2], &given[3])) {
        return NULL;
    }
    wrapper *self = (wrapper *)PyType_GenericAlloc((PyTypeObject *)state->wrapper_type, 0);
    if (self) {
        PyObject **fields[] = {&self->function, &self->before, &self->after, &self->fail,
                               &self->scope_type};
        for (size_t i = 0; i < sizeof given / sizeof(PyObject *); i++) {
            Py_INCREF(given[i]);
            *fields[i] = given[i];
        }
        self->call = call;
        self->is_on = true;
    }
    return (PyObject *)self;
}

static PyObject *bind(PyObject *self, PyObject *instance, PyObject *owner) {
    (void)owner;
    if (instance && instance != Py_None) {
        return PyMethod_New(self, instance);
    }
    Py_INCREF(self);
    return self;
}

static PyObject *get_attribute(PyObject *self, PyObject *name) {
    PyObject *value = PyObject_GenericGetAttr(self, name);
    if (value || !PyErr_ExceptionMatches(PyExc_AttributeError)) {
        return value;
    }
    PyErr_Clear();
    return PyObject_GetAttr(((wrapper *)self)->function, name);
}

static PyObject *get_class(PyObject *self, void *unused) {
    (void)unused;
    return PyObject_GetAttrString(((wrapper *)self)->function, "__class__");
}

/* It is pickled and copied by name, as a function is. */
static PyObject *reduce(PyObject *self, PyObject *unused) {
    (void)unused;
    return PyObject_GetAttrString(self, "__qualname__");
}

static PyObject *turn_off(PyObject *self, PyObject *unused) {
    (void)unused;
    ((wrapper *)self)->is_on = false;
    Py_RETURN_NONE;
}

static int traverse(PyObject *object, visitproc visit, void *arg) {
    const wrapper *self = (wrapper *)object;
    PyObject *owned[] = {self->function, self->before, self->after, self->fail, self->dict};
    for (size_t i = 0; i < sizeof owned / sizeof(PyObject *); i++) {
        Py_VISIT(owned[i]);
    }
    return 0;
}

static void dealloc(PyObject *object) {
    wrapper *self = (wrapper *)object;
    PyTypeObject *type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    PyObject_ClearWeakRefs(object);
    PyObject *owned[] = {self->function, self->before, self->after,
                         self->fail,     self->dict,   self->scope_type};
    for (size_t i = 0; i < sizeof owned / sizeof(PyObject *); i++) {
        Py_XDECREF(owned[i]);
    }
    type->tp_free(object);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {"turn_off", turn_off, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyGetSetDef properties[] = {
    {"__class__", get_class, NULL, NULL, NULL},
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
    {NULL, NULL, NULL, NULL, NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_call, PyVectorcall_Call}, {Py_tp_descr_get, bind},
    {Py_tp_getattro, get_attribute}, {Py_tp_traverse, traverse},
    {Py_tp_dealloc, dealloc},        {Py_tp_methods, methods},
    {Py_tp_getset, properties},      {0, NULL},
};

PyObject *lf_wrapper_type_new(void) {
    static PyType_Spec spec = {
        "liveflame._operations._calls.Wrapper", sizeof(wrapper), 0,
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_METHOD_DESCRIPTOR, slots};
    PyTypeObject *type = (PyTypeObject *)lf_private_type_new(&spec);
    if (type) { /* in 3.8, a spec cannot say these */
        type->tp_vectorcall_offset = offsetof(wrapper, call);
        type->tp_dictoffset = offsetof(wrapper, dict);
        type->tp_weaklistoffset = offsetof(wrapper, weak_references);
        type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }
    return (PyObject *)type;
}
