#include "python/tasks/reader.h"

#include "python/tasks/greenlets.h"
#include "python/tasks/sqlalchemy_bridge.h"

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
    lf_address top = lf_py_own_top_frame();
    lf_parsed_frame parsed = top ? lf_frame_parse((const void *)top, top) : (lf_parsed_frame){0};
    if (parsed.kind != LF_PYTHON_FRAME) {
        return false;
    }
    const PyCodeObject *code = (const void *)parsed.frame.code;
    if (!lf_py_is(code, &PyCode_Type) || !(code->co_flags & CO_COROUTINE) ||
        PyUnicode_CompareWithASCIIString(code->co_name, "greenlet_spawn") != 0) {
        return false;
    }
    bridge_code = parsed.frame.code;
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

bool lf_py_bridge_record_driver(lf_address greenlet) {
    lf_address state = (lf_address)PyThreadState_Get();
    size_t slot = slot_of(state);
    slot = slot < DRIVERS ? slot : drivers_added++ % DRIVERS;
    drivers[slot].state = state;
    return atomic_exchange(&drivers[slot].greenlet, greenlet) != greenlet;
}

lf_address lf_py_bridge_caller(lf_address state) {
    size_t slot = slot_of(state);
    lf_address top = slot < DRIVERS ? lf_py_greenlet_top_frame(drivers[slot].greenlet) : 0;
    lf_parsed_frame parsed = lf_frame_at(top);
    return parsed.kind == LF_PYTHON_FRAME && lf_py_is_bridge_code(parsed.frame.code) ? top : 0;
}
