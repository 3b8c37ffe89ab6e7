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

#include "os/safe_read.h"
#include "python/layout.h"
#include "python/threads.h"

#if SIZEOF_VOID_P != 8
#error "liveflame needs a 64-bit interpreter"
#endif

/* For a function that loads live memory which is mapped, but may be stale or changing. */
#define LF_LOADS_JUNK __attribute__((no_sanitize("address", "thread")))

/* The address of a field of the `type` that lies at `address`. */
#define LF_FIELD(address, type, field) ((address) + offsetof(type, field))

static inline lf_address lf_read_word_of(lf_address object, size_t offset) {
    return object ? lf_read_pointer(object + offset) : 0;
}

/* The value of a field that is a word; 0 if it cannot be read, or `object` is 0. */
#define LF_READ_FIELD(object, type, field)                                                         \
    lf_read_word_of((lf_address)(object), offsetof(type, field))

/* Likewise the length of a tuple or a bytes, and an item of a tuple. */
#define LF_READ_SIZE(object) LF_READ_FIELD(object, PyVarObject, ob_size)
#define LF_READ_ITEM(tuple, index)                                                                 \
    lf_read_word_of((lf_address)(tuple),                                                           \
                    offsetof(PyTupleObject, ob_item) + (index) * sizeof(lf_address))

static inline lf_address lf_type_at(lf_address object) {
    return LF_READ_FIELD(object, PyObject, ob_type);
}

static inline lf_address lf_type_in(const void *copy_of_object) {
    return (lf_address)((const PyObject *)copy_of_object)->ob_type;
}

static inline bool lf_py_is(const void *copy_of_object, const PyTypeObject *type) {
    return ((const PyObject *)copy_of_object)->ob_type == type;
}

static inline lf_address lf_unless_none(lf_address object) {
    return object == (lf_address)Py_None ? 0 : object;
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

/* A longer list has been led into a circle by freed memory. */
enum { LF_MAX_INTERPRETERS = 4096 };

static inline lf_address lf_py_first_interpreter(void) {
    return lf_read_pointer((lf_address)&_PyRuntime.interpreters.head);
}

static inline lf_address lf_py_next_interpreter(lf_address interpreter) {
    return LF_READ_FIELD(interpreter, PyInterpreterState, next);
}

static inline lf_address lf_py_first_state(lf_address interpreter) {
#if LF_PYTHON >= 11
    return LF_READ_FIELD(interpreter, PyInterpreterState, threads.head);
#else
    return LF_READ_FIELD(interpreter, PyInterpreterState, tstate_head);
#endif
}

/* Its `sys.modules`. */
static inline lf_address lf_py_modules(lf_address interpreter) {
    return lf_read_word_of(interpreter, lf_py_layout.modules);
}

static inline lf_address lf_py_main_interpreter(void) {
    return (lf_address)_PyRuntime.interpreters.main;
}

/* False if the state is gone, or has become another thread's. */
static inline bool lf_py_read_state(lf_py_thread thread, PyThreadState *copy) {
    return lf_read(copy, thread.state, sizeof *copy) && copy->thread_id == thread.pthread;
}

/* The garbage collector of the calling thread, which holds the GIL. */
static inline struct _gc_runtime_state *lf_py_collector(void) {
#if LF_PYTHON >= 9
    return &PyThreadState_Get()->interp->gc;
#else
    return &_PyRuntime.gc;
#endif
}

/* The innermost frame of the calling thread's state; or 0. */
LF_LOADS_JUNK static inline lf_address lf_py_live_top_frame(const PyThreadState *state) {
#if LF_PYTHON >= 15
    return state->current_frame == state->base_frame ? 0 : (lf_address)state->current_frame;
#elif LF_PYTHON >= 13
    return (lf_address)state->current_frame;
#elif LF_PYTHON >= 11
    return (lf_address)state->cframe->current_frame;
#else
    return (lf_address)state->frame;
#endif
}

/* The same for a copy of any thread's state. False if it cannot be read. */
static inline bool lf_py_top_frame(const PyThreadState *state, lf_address *frame) {
#if LF_PYTHON == 11 || LF_PYTHON == 12
    return lf_read(frame, LF_FIELD((lf_address)state->cframe, _PyCFrame, current_frame),
                   sizeof *frame);
#else
    *frame = lf_py_live_top_frame(state);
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
    return lf_py_live_top_frame(PyThreadState_Get());
}

#endif
