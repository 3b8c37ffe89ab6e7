/* CPython's own headers, internal ones included, and the small differences between its versions.
 * Only files in this folder include it, and they include it first. */
#ifndef LF_PYTHON_INTERNALS_H
#define LF_PYTHON_INTERNALS_H

#include <patchlevel.h>

#define LF_PYTHON PY_MINOR_VERSION
#if PY_MAJOR_VERSION != 3 || LF_PYTHON < 8 || LF_PYTHON > 15
#error "liveflame knows the layouts of CPython 3.8 to 3.15 only"
#endif

#define Py_BUILD_CORE_MODULE
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if LF_PYTHON >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if LF_PYTHON >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if LF_PYTHON >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "os/memory.h"
#include "python/layout.h"

#if SIZEOF_VOID_P != 8
#error "liveflame needs a 64-bit interpreter"
#endif

/* The address of a field of the `type` that lies at `address`. */
#define LF_FIELD(address, type, field) ((address) + offsetof(type, field))

static inline bool lf_py_is(const void *copy_of_object, const PyTypeObject *type) {
    return ((const PyObject *)copy_of_object)->ob_type == type;
}

/* Of a code object or a class. Code that runs is held by its frame and its function, and a class by
 * its instances and its own MRO. An object that is being made has one reference, and so has one
 * whose watchers are being told of its end. In a freed one, the count is 0, or the allocator has
 * put an address there. */
static inline bool lf_py_is_in_use(const void *copy_of_object) {
#ifdef Py_GIL_DISABLED
    const PyObject *object = copy_of_object;
    return (int64_t)object->ob_ref_local + (object->ob_ref_shared >> _Py_REF_SHARED_SHIFT) >= 2;
#else
    uint64_t count = 0;
    memcpy(&count, copy_of_object, sizeof count);
    return (uint32_t)count >= 2 && !(uint16_t)(count >> 32); /* the top bits are flags, from 3.14 */
#endif
}

static inline lf_address lf_type_at(lf_address object) {
    return object ? lf_read_pointer(LF_FIELD(object, PyObject, ob_type)) : 0;
}

/* A longer list has been led into a circle by freed memory. */
enum { LF_MAX_INTERPRETERS = 4096 };

static inline lf_address lf_py_first_interpreter(void) {
    return lf_read_pointer((lf_address)&_PyRuntime.interpreters.head);
}

static inline lf_address lf_py_next_interpreter(lf_address interpreter) {
    return lf_read_pointer(LF_FIELD(interpreter, PyInterpreterState, next));
}

static inline lf_address lf_py_first_state(lf_address interpreter) {
#if LF_PYTHON >= 11
    return lf_read_pointer(LF_FIELD(interpreter, PyInterpreterState, threads.head));
#else
    return lf_read_pointer(LF_FIELD(interpreter, PyInterpreterState, tstate_head));
#endif
}

/* The garbage collector of the calling thread, which holds the GIL. */
static inline struct _gc_runtime_state *lf_py_collector(void) {
#if LF_PYTHON >= 9
    return &PyThreadState_Get()->interp->gc;
#else
    return &_PyRuntime.gc;
#endif
}

/* The innermost frame of a copied thread state. False if it cannot be read. */
static inline bool lf_py_top_frame(const PyThreadState *state, lf_address *frame) {
#if LF_PYTHON == 11 || LF_PYTHON == 12
    return lf_read(frame, LF_FIELD((lf_address)state->cframe, _PyCFrame, current_frame),
                   sizeof *frame);
#elif LF_PYTHON >= 15
    *frame = state->current_frame == state->base_frame ? 0 : (lf_address)state->current_frame;
    return true;
#elif LF_PYTHON >= 13
    *frame = (lf_address)state->current_frame;
    return true;
#else
    *frame = (lf_address)state->frame;
    return true;
#endif
}

/* The state that holds the one GIL of 3.11 and earlier, or 0. */
#if LF_PYTHON <= 11
static inline lf_address lf_py_gil_holder(void) {
    return _Py_atomic_load_relaxed(&_PyRuntime.gilstate.tstate_current);
}
#endif

/* The innermost frame of the calling thread, which holds the GIL; or 0. */
static inline lf_address lf_py_own_top_frame(void) {
#if LF_PYTHON == 11 || LF_PYTHON == 12
    return (lf_address)PyThreadState_Get()->cframe->current_frame;
#else
    lf_address frame = 0;
    return lf_py_top_frame(PyThreadState_Get(), &frame) ? frame : 0;
#endif
}

#endif
