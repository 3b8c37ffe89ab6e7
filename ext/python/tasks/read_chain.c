/* The stages of reading an await chain:
 *
 *   coroutine -> what that awaits -> coroutine ...
 *
 * A suspended frame has what it awaits on top of its value stack. */
#include "python/tasks/reader.h"

#include "python/tasks/greenlets.h"
#include "python/tasks/sqlalchemy_bridge.h"

#include <opcode.h>

#if LF_PYTHON >= 11
/* With the first slots of its frame, among which is usually what it awaits. */
#define GENERATOR_SIZE (offsetof(PyGenObject, gi_iframe) + LF_FRAME_SIZE + 20 * sizeof(lf_address))
#else
#define GENERATOR_SIZE (offsetof(PyGenObject, gi_frame) + sizeof(lf_address))
#endif

enum { BRIDGE_LOCALS = 10 };

_Static_assert(GENERATOR_SIZE <= LF_PIECE_SIZE, "a generator's frame is read with it");

typedef enum { UNSTARTED, YIELDED, EXECUTING, FINISHED } generator_state;

static lf_chain_stage on_awaitable;

void lf_begin_awaitable(lf_chain_cursor *cursor, lf_address awaitable) {
    lf_cursor_request(cursor, on_awaitable, awaitable, GENERATOR_SIZE);
}

static void on_slot(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    (void)reader;
    lf_begin_awaitable(cursor, lf_untagged(*(const lf_address *)copy));
}

/* A greenlet's frames are linked from the innermost, and a chain goes from the outermost. */
static void on_bridged_frame(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    (void)reader;
    lf_parsed_frame parsed = lf_frame_parse(copy, lf_cursor_address(cursor));
    if (parsed.kind == LF_PYTHON_FRAME && lf_cursor_add(cursor, parsed.frame) && parsed.caller) {
        lf_cursor_request(cursor, on_bridged_frame, parsed.caller, LF_FRAME_SIZE);
        return;
    }
    size_t end = cursor->depth < cursor->capacity ? cursor->depth : cursor->capacity;
    for (size_t first = cursor->bridge_depth; first + 1 < end; first++, end--) {
        lf_walked_frame frame = cursor->frames[first];
        cursor->frames[first] = cursor->frames[end - 1];
        cursor->frames[end - 1] = frame;
    }
    lf_cursor_request(cursor, on_slot, cursor->bridge_slot, sizeof(lf_address));
}

/* The greenlet is the first among the coroutine's locals, and always at the same index. */
static void on_bridge_locals(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    const lf_address *locals = (const lf_address *)copy;
    lf_address top = 0;
    for (size_t i = 0; i < BRIDGE_LOCALS; i++) {
        size_t index = (reader->bridge_local + i) % BRIDGE_LOCALS;
        lf_address local = lf_untagged(locals[index]);
        if (lf_object_kind_at(reader, local) == LF_IS_GREENLET) {
            reader->bridge_local = index;
            top = lf_py_greenlet_top_frame(local);
            break;
        }
    }
    if (top) {
        lf_cursor_request(cursor, on_bridged_frame, top, LF_FRAME_SIZE);
    } else {
        lf_cursor_request(cursor, on_slot, cursor->bridge_slot, sizeof(lf_address));
    }
}

/* Of a task that runs, only the outermost frame is known. If the frames before this moment were
 * suspended, it has just been resumed. */
static void take_running(lf_chain_cursor *cursor, const lf_walked_frame *frame) {
    frame = cursor->depth ? &cursor->frames[0] : frame;
    cursor->task.state = LF_TASK_RUNNING;
    cursor->task.chain_hash = cursor->depth = 0;
    if (frame) {
        lf_cursor_add(cursor, *frame);
    }
}

/* `slot` holds what the frame awaits, or is 0. */
static void take_frame(lf_chain_cursor *cursor, const char *copy, lf_parsed_frame parsed,
                       generator_state now, lf_address slot) {
    lf_py_task *task = &cursor->task;
    lf_walked_frame frame = parsed.frame;
    cursor->last_code = frame.code;
    cursor->last_instruction = frame.instruction;
    if (now == FINISHED || parsed.kind != LF_PYTHON_FRAME) {
        task->is_alive = task->is_alive && cursor->depth;
    } else if (now == EXECUTING) {
        take_running(cursor, &frame);
    } else if (lf_cursor_add(cursor, frame) && now == YIELDED) {
        size_t in_copy = slot - lf_cursor_address(cursor);
        if (lf_py_is_bridge_code(frame.code)) {
            cursor->bridge_depth = cursor->depth;
            cursor->bridge_slot = slot;
            lf_cursor_request(cursor, on_bridge_locals, frame.address + LF_LOCALS_OFFSET,
                              BRIDGE_LOCALS * sizeof slot);
        } else if (in_copy < cursor->piece.iov_len && in_copy % sizeof slot == 0) {
            on_slot(NULL, cursor, copy + in_copy);
        } else {
            lf_cursor_request(cursor, on_slot, slot, sizeof slot);
        }
    }
}

#if LF_PYTHON >= 11
static void take_generator(lf_chain_cursor *cursor, const char *copy) {
    const PyGenObject *generator = (const PyGenObject *)copy;
    const _PyInterpreterFrame *raw = (const void *)(copy + offsetof(PyGenObject, gi_iframe));
    lf_address address = lf_generator_frame(lf_cursor_address(cursor));
    int state = (int)generator->gi_frame_state;
    generator_state now = state == FRAME_CREATED     ? UNSTARTED
                          : state == FRAME_EXECUTING ? EXECUTING
                          : state < FRAME_EXECUTING  ? YIELDED
                                                     : FINISHED;
#if LF_PYTHON >= 14
    /* From 3.15, an iterator has its index above it. */
    lf_address slot = (lf_address)raw->stackpointer - (LF_PYTHON >= 15 ? 2 : 1) * sizeof slot;
#else
    lf_address slot = address + LF_LOCALS_OFFSET + (size_t)(raw->stacktop - 1) * sizeof slot;
#endif
#if LF_PYTHON >= 13
    slot = state == FRAME_SUSPENDED ? 0 : slot;
#endif
    take_frame(cursor, copy, lf_frame_parse(raw, address), now, slot);
}

/* A yield is followed by a RESUME, whose argument says what kind it was. */
static bool awaits(const lf_chain_cursor *cursor) {
    uint8_t next[2];
    return lf_read(next, (lf_address)cursor->last_instruction + 2, sizeof next) && next[1] >= 2;
}
#else
static void on_frame(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    (void)reader;
    const PyFrameObject *raw = (const PyFrameObject *)copy;
#if LF_PYTHON == 10
    generator_state now = raw->f_state == FRAME_CREATED     ? UNSTARTED
                          : raw->f_state == FRAME_SUSPENDED ? YIELDED
                                                            : EXECUTING;
    lf_address top = (lf_address)raw->f_valuestack + (size_t)raw->f_stackdepth * sizeof top;
#else
    generator_state now = !raw->f_stacktop ? EXECUTING : raw->f_lasti < 0 ? UNSTARTED : YIELDED;
    lf_address top = (lf_address)raw->f_stacktop;
#endif
    take_frame(cursor, copy, lf_frame_parse(raw, lf_cursor_address(cursor)), now,
               top == (lf_address)raw->f_valuestack ? 0 : top - sizeof top);
}

static void take_generator(lf_chain_cursor *cursor, const char *copy) {
    lf_address frame = (lf_address)((const PyGenObject *)copy)->gi_frame;
    cursor->task.is_alive = frame || cursor->depth;
    lf_cursor_request(cursor, on_frame, frame, offsetof(PyFrameObject, f_blockstack));
}

/* A frame that awaits is about to run its YIELD_FROM again. */
static bool awaits(const lf_chain_cursor *cursor) {
    lf_address code = LF_READ_FIELD(cursor->last_code, PyCodeObject, co_code);
    uint8_t next = 0;
    return lf_read(&next,
                   LF_FIELD(code, PyBytesObject, ob_sval) + (size_t)cursor->last_instruction + 2,
                   sizeof next) &&
           next == YIELD_FROM;
}
#endif

/* It has no frame, so the chain only passes through. Its object ends with the label at which it
 * resumes, and then a flag for whether it runs. */
static void on_compiled(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    const lf_known_type *type = lf_type_facts(reader, lf_type_in(copy));
    if (type->kind != LF_IS_COMPILED_COROUTINE || type->size != cursor->piece.iov_len) {
        return;
    }
    lf_address awaited = *(const lf_address *)(copy + type->awaited_offset);
    if (copy[type->size - sizeof(int)] && (cursor->depth || !awaited)) {
        take_running(cursor, NULL);
    } else {
        lf_begin_awaitable(cursor, awaited);
    }
}

static void on_awaitable(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    const lf_known_type *type = lf_type_facts(reader, lf_type_in(copy));
    lf_object_kind kind = type->kind;
    /* At a plain yield, the top of a generator's stack may be one that it merely loops over. */
    if ((kind != LF_IS_GENERATOR && kind != LF_IS_WRAPPER && kind != LF_IS_COMPILED_COROUTINE) ||
        (cursor->may_only_yield && !awaits(cursor))) {
        return;
    }
    cursor->may_only_yield = LF_PYTHON <= 12 && lf_py_is(copy, &PyGen_Type);
    if (kind == LF_IS_GENERATOR) {
        take_generator(cursor, copy);
    } else if (kind == LF_IS_COMPILED_COROUTINE) {
        lf_cursor_request(cursor, on_compiled, lf_cursor_address(cursor), type->size);
    } else {
        lf_address inner = *(const lf_address *)(copy + sizeof(PyObject));
        lf_begin_awaitable(cursor, inner);
    }
}
