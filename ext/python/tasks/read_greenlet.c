/* The stages of reading a greenlet:
 *
 *   greenlet -> its C++ object -> its innermost frame -> that one's caller ...
 *
 * As it switches out, the library links its frames past those that lie on the C stack. */
#include "python/tasks/reader.h"

#include "python/tasks/greenlets.h"

/* greenlet's C++ object, after its table of virtual functions and its pointer back to the Python
 * object, as far as every known release agrees. */
typedef struct {
    lf_address exception;
    _PyErr_StackItem exception_state;
    lf_address arguments, keywords;
    lf_address stack_start; /* 0 unless it is active; 1 until it first switches out */
    lf_address stack_stop;  /* 0 until it starts; all ones for a thread's main greenlet */
    lf_address stack_copy, stack_saved, stack_previous;
    lf_address context;
    lf_address top_frame; /* 0 while it runs */
} greenlet_state;

static void on_frame(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    (void)reader;
    lf_parsed_frame parsed = lf_frame_parse(copy, lf_cursor_address(cursor));
    if (parsed.kind != LF_PYTHON_FRAME) {
        /* It has been switched to since. */
        cursor->task.state = LF_TASK_RUNNING;
        cursor->task.chain_hash = cursor->depth = 0;
    } else if (lf_cursor_add(cursor, parsed.frame)) {
        lf_cursor_request(cursor, on_frame, parsed.caller, LF_FRAME_SIZE);
    }
}

#if LF_PYTHON >= 11
static void on_frame_pointer(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    (void)reader;
    lf_cursor_request(cursor, on_frame, *(const lf_address *)copy, LF_FRAME_SIZE);
}
#endif

static size_t prefix_size(void) {
    return (lf_py_greenlets_point_back() ? 2 : 1) * sizeof(lf_address);
}

static bool implements(const lf_address *prefix, lf_address greenlet) {
    return prefix[0] && (!lf_py_greenlets_point_back() || prefix[1] == greenlet);
}

lf_address lf_py_greenlet_top_frame(lf_address greenlet) {
    lf_address copy[2 + sizeof(greenlet_state) / sizeof(lf_address)];
    lf_address implementation = LF_READ_FIELD(greenlet, lf_greenlet_object, implementation);
    if (!lf_read(copy, implementation, prefix_size() + sizeof(greenlet_state)) ||
        !implements(copy, greenlet)) {
        return 0;
    }
    lf_address top = copy[(prefix_size() + offsetof(greenlet_state, top_frame)) / sizeof top];
#if LF_PYTHON >= 11
    return LF_READ_FIELD(top, PyFrameObject, f_frame);
#else
    return top;
#endif
}

static void on_implementation(lf_py_task_reader *reader, lf_chain_cursor *cursor,
                              const char *copy) {
    (void)reader;
    lf_py_task *task = &cursor->task;
    const lf_address *prefix = (const lf_address *)copy;
    const greenlet_state *state = (const greenlet_state *)(copy + prefix_size());
    if (!implements(prefix, task->address)) {
        return;
    }
    /* A main greenlet that has never switched is only a thread. */
    bool is_main = state->stack_stop == UINTPTR_MAX;
    task->owner = is_main ? state->stack_start : state->stack_stop;
    task->is_alive = !state->stack_stop || state->stack_start > (lf_address)is_main;
    task->state = !state->stack_stop ? LF_TASK_READY
                  : state->top_frame ? LF_TASK_SUSPENDED
                                     : LF_TASK_RUNNING;
    task->fingerprint = state->top_frame;
    if (task->is_alive && task->state == LF_TASK_SUSPENDED) {
        cursor->context.address = state->context;
#if LF_PYTHON >= 11
        lf_cursor_request(cursor, on_frame_pointer,
                          LF_FIELD(state->top_frame, PyFrameObject, f_frame), sizeof(lf_address));
#else
        lf_cursor_request(cursor, on_frame, state->top_frame, LF_FRAME_SIZE);
#endif
    }
}

static void on_greenlet(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    lf_object_kind kind = lf_object_kind_of_type(reader, lf_type_in(copy));
    cursor->task.is_hub = kind == LF_IS_HUB;
    if (kind == LF_IS_GREENLET || kind == LF_IS_HUB) {
        lf_cursor_request(cursor, on_implementation,
                          ((const lf_greenlet_object *)copy)->implementation,
                          prefix_size() + sizeof(greenlet_state));
    }
}

void lf_begin_greenlet(lf_chain_cursor *cursor) {
    lf_cursor_request(cursor, on_greenlet, cursor->task.address, sizeof(lf_greenlet_object));
}
