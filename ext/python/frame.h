/* One frame, as each version of the interpreter lays it out. For ext/python alone.
 * Callable anywhere, the signal handler too. */
#ifndef LF_PYTHON_FRAME_H
#define LF_PYTHON_FRAME_H

#include "python/internals.h"

#include "python/stack.h"

#if LF_PYTHON >= 11
typedef _PyInterpreterFrame lf_raw_frame;
#define LF_FRAME_SIZE offsetof(lf_raw_frame, localsplus)
#define LF_LOCALS_OFFSET offsetof(lf_raw_frame, localsplus)
#else
typedef PyFrameObject lf_raw_frame;
#define LF_FRAME_SIZE offsetof(lf_raw_frame, f_lineno)
#define LF_LOCALS_OFFSET offsetof(lf_raw_frame, f_localsplus)
#endif

typedef struct lf_walked_frame {
    lf_address address;
    lf_address code;
    int64_t instruction; /* an address from 3.11, and an offset in bytes before */
    int32_t bytecode; /* which copy of the bytecode that address is in, on free-threaded builds */
    uint32_t entry;   /* as in lf_stack_frame */
    bool in_generator;
    bool is_mapped; /* surely, and its first argument too: it may be loaded directly */
    bool under_gc;  /* the frames inside this one run for the garbage collector */
} lf_walked_frame;

/* From 3.12, a call from C puts an entry frame on the C stack. */
typedef enum { LF_BROKEN_FRAME, LF_PYTHON_FRAME, LF_ENTRY_FRAME } lf_frame_kind;

typedef struct {
    lf_frame_kind kind;
    lf_address caller;
    lf_walked_frame frame;
} lf_parsed_frame;

/* The object in one of a frame's slots. From 3.14 a reference has a tag, and with both of its bits
 * set it is a number. */
static inline lf_address lf_untagged(lf_address reference) {
    return (reference & 3) == 3 ? 0 : reference & ~(lf_address)3;
}

/* From an aligned copy of the first LF_FRAME_SIZE bytes of the frame at `address`. */
LF_LOADS_JUNK static inline lf_parsed_frame lf_frame_parse(const void *copy, lf_address address) {
    const lf_raw_frame *raw = copy;
    lf_walked_frame frame = {.address = address};
#if LF_PYTHON <= 10
    frame.code = (lf_address)raw->f_code;
    frame.instruction = (int64_t)raw->f_lasti * (LF_PYTHON == 10 ? 2 : 1);
    frame.entry = LF_ENTRY_UNKNOWN;
    bool is_python = ((const PyObject *)raw)->ob_type == &PyFrame_Type;
    return (lf_parsed_frame){is_python ? LF_PYTHON_FRAME : LF_BROKEN_FRAME, (lf_address)raw->f_back,
                             frame};
#else
#if LF_PYTHON == 11
    frame.code = (lf_address)raw->f_code;
    frame.instruction = (int64_t)raw->prev_instr;
    frame.entry = *(const uint8_t *)&raw->is_entry ? LF_ENTRY_UNKNOWN : 0; /* junk is no bool */
    bool is_entry = false;
#elif LF_PYTHON == 12
    frame.code = (lf_address)raw->f_code;
    frame.instruction = (int64_t)raw->prev_instr;
    bool is_entry = raw->owner == FRAME_OWNED_BY_CSTACK;
#elif LF_PYTHON == 13
    frame.code = (lf_address)raw->f_executable;
    frame.instruction = (int64_t)raw->instr_ptr;
    bool is_entry = raw->owner == FRAME_OWNED_BY_CSTACK;
#else
    frame.code = lf_untagged(raw->f_executable.bits);
    frame.instruction = (int64_t)raw->instr_ptr;
    bool is_entry = raw->owner == FRAME_OWNED_BY_INTERPRETER;
#if LF_PYTHON == 14
    is_entry = is_entry || raw->owner == FRAME_OWNED_BY_CSTACK;
#endif
#ifdef Py_GIL_DISABLED
    frame.bytecode = raw->tlbc_index;
#endif
#endif
    frame.in_generator = raw->owner == FRAME_OWNED_BY_GENERATOR;
    bool is_python = frame.in_generator || raw->owner == FRAME_OWNED_BY_THREAD;
    lf_frame_kind kind = is_python ? LF_PYTHON_FRAME : is_entry ? LF_ENTRY_FRAME : LF_BROKEN_FRAME;
    return (lf_parsed_frame){kind, (lf_address)raw->previous, frame};
#endif
}

static inline lf_parsed_frame lf_frame_at(lf_address address) {
    lf_raw_frame raw;
    return lf_read(&raw, address, LF_FRAME_SIZE) ? lf_frame_parse(&raw, address)
                                                 : (lf_parsed_frame){0};
}

/* The frame of a generator or a coroutine. */
static inline lf_address lf_generator_frame(lf_address generator) {
#if LF_PYTHON >= 11
    return LF_FIELD(generator, PyGenObject, gi_iframe);
#else
    return LF_READ_FIELD(generator, PyGenObject, gi_frame);
#endif
}

#endif
