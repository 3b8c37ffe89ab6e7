#include "python/tasks/reader.h"

#include "python/tasks/bridge.h"
#include "python/tasks/greenlets.h"

#include <stdatomic.h>

enum { DRIVERS = 64 };

/* The threads that have used the bridge, of which the latest are kept. No entry is trusted: its
 * thread may have ended, and its greenlet been freed. */
static struct { _Atomic lf_address state, greenlet; } drivers[DRIVERS];
static atomic_size_t drivers_added;

static _Atomic lf_address bridge_code;

bool lf_py_is_bridge_code(lf_address code) {
    return code && code == bridge_code;
}

bool lf_py_bridge_is_caller(void) {
    lf_walked_frame frame = {0};
    lf_address previous = 0;
    const void *top = lf_piece(lf_py_own_top_frame(), 0).iov_base;
    if (!top || lf_walk_parse(top, &frame, &previous) != LF_PYTHON_FRAME) {
        return false;
    }
    const PyCodeObject *code = lf_piece(frame.code, 0).iov_base;
    if (!lf_py_is(code, &PyCode_Type) || !(code->co_flags & CO_COROUTINE) ||
        PyUnicode_CompareWithASCIIString(code->co_name, "greenlet_spawn") != 0) {
        return false;
    }
    bridge_code = frame.code;
    return true;
}

/* DRIVERS if it has none. */
static size_t slot_of(lf_address state) {
    size_t added = drivers_added;
    for (size_t i = 0; i < added && i < DRIVERS; i++) {
        if (drivers[i].state == state) {
            return i;
        }
    }
    return DRIVERS;
}

bool lf_py_bridge_note_driver(lf_address greenlet) {
    lf_address state = (lf_address)PyThreadState_Get();
    size_t slot = slot_of(state);
    slot = slot < DRIVERS ? slot : drivers_added++ % DRIVERS;
    drivers[slot].state = state;
    return atomic_exchange(&drivers[slot].greenlet, greenlet) != greenlet;
}

lf_address lf_py_bridge_caller(lf_address state) {
    size_t slot = slot_of(state);
    lf_address top = slot < DRIVERS ? lf_py_greenlet_top_frame(drivers[slot].greenlet) : 0;
    lf_raw_frame raw;
    lf_walked_frame frame = {0};
    lf_address previous = 0;
    bool is_bridge = lf_read(&raw, top, LF_FRAME_SIZE) &&
                     lf_walk_parse(&raw, &frame, &previous) == LF_PYTHON_FRAME &&
                     lf_py_is_bridge_code(frame.code);
    return is_bridge ? top : 0;
}
