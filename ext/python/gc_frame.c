#include "python/internals.h"

#include "python/gc_frame.h"

#include <stdatomic.h>

static bool is_collecting(lf_address interpreter) {
#if LF_PYTHON >= 9
    lf_address flag = interpreter + lf_py_layout.collecting;
#else
    (void)interpreter;
    lf_address flag = (lf_address)&_PyRuntime.gc.collecting;
#endif
    int collecting = 0;
    return lf_py_can_read(LF_PY_GC) && lf_read(&collecting, flag, sizeof collecting) && collecting;
}

/* The interpreter's own flag does not say which thread collects, and a finalizer may let others
 * run meanwhile. An entry in gc.callbacks learns the frame, and so the thread. From 3.15 the
 * interpreter records the frame itself. */
static _Atomic lf_address collecting_frame;

/* An object with its own vectorcall, not a built-in function: calling one of those checks the
 * recursion limit, and would print a RecursionError for a collection at the limit. */
typedef struct {
    PyObject ob_base;
    vectorcallfunc call;
} gc_callback;

static PyObject *on_collection(PyObject *self, PyObject *const *arguments, size_t count,
                               PyObject *keywords) {
    (void)self;
    (void)keywords;
    bool starts = PyVectorcall_NARGS(count) > 0 && PyUnicode_Check(arguments[0]) &&
                  PyUnicode_CompareWithASCIIString(arguments[0], "start") == 0;
    collecting_frame = starts ? lf_py_own_top_frame() : 0;
    Py_RETURN_NONE;
}

static PyTypeObject gc_callback_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0).tp_name = "liveflame._native._CollectionWatcher",
    .tp_basicsize = sizeof(gc_callback),
    .tp_flags = Py_TPFLAGS_DEFAULT | _Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(gc_callback, call),
    .tp_call = PyVectorcall_Call,
};

static atomic_bool is_unwatched;

static PyObject *get_callbacks(void) {
    PyObject *module = PyImport_ImportModule("gc");
    PyObject *callbacks = module ? PyObject_GetAttrString(module, "callbacks") : NULL;
    Py_XDECREF(module);
    return callbacks;
}

bool lf_py_watch_gc(void) {
    if (LF_PYTHON >= 15) {
        return true;
    }
    PyObject *callbacks = PyType_Ready(&gc_callback_type) ? NULL : get_callbacks();
    gc_callback *callback = callbacks ? PyObject_New(gc_callback, &gc_callback_type) : NULL;
    bool added = false;
    if (callback) {
        callback->call = on_collection;
        added = PyList_Append(callbacks, &callback->ob_base) == 0;
        Py_DECREF(callback);
    }
    Py_XDECREF(callbacks);
    return added;
}

void lf_py_unwatch_gc(void) {
    PyObject *callbacks = LF_PYTHON >= 15 ? NULL : get_callbacks();
    for (Py_ssize_t i = callbacks ? PySequence_Size(callbacks) : 0; i-- > 0;) {
        PyObject *each = PySequence_GetItem(callbacks, i);
        if (each && Py_TYPE(each) == &gc_callback_type && !PySequence_DelItem(callbacks, i)) {
            is_unwatched = true;
        }
        Py_XDECREF(each);
    }
    Py_XDECREF(callbacks);
    PyErr_Clear();
}

bool lf_py_rewatch_gc(void) {
    return !atomic_exchange(&is_unwatched, false) || lf_py_watch_gc();
}

lf_address lf_py_gc_frame(lf_address interpreter) {
    lf_address frame =
        LF_PYTHON >= 15 ? lf_read_pointer(interpreter + lf_py_layout.gc_frame) : collecting_frame;
    /* The flag covers a host that removes our callback in the middle of a collection. */
    return frame && is_collecting(interpreter) ? frame : 0;
}
