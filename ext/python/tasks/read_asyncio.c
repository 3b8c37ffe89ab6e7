/* The stages of reading an asyncio task:
 *
 *   task -> its list of callbacks -> its future -> coroutine -> what that awaits -> coroutine ...
 *
 * A suspended frame has what it awaits on top of its value stack. */
#include "python/tasks/reader.h"

#include "base/hash.h"
#include "python/text.h"

#include <opcode.h>

#if LF_PYTHON >= 11
/* With the first slots of its frame, among which is usually what it awaits. */
#define GENERATOR_SIZE (offsetof(PyGenObject, gi_iframe) + LF_FRAME_SIZE + 20 * sizeof(lf_address))
#else
#define GENERATOR_SIZE (offsetof(PyGenObject, gi_frame) + sizeof(lf_address))
#endif

enum { PENDING = 0 };

_Static_assert(GENERATOR_SIZE <= LF_PIECE_SIZE, "a generator's frame is read with it");

typedef enum { UNSTARTED, YIELDED, EXECUTING, FINISHED } generator_state;

static lf_chain_stage on_awaitable;

void lf_begin_awaitable(lf_chain_cursor *cursor, lf_address awaitable) {
    lf_cursor_request(cursor, on_awaitable, awaitable, GENERATOR_SIZE);
}

static void on_slot(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    (void)reader;
    lf_address reference = *(const lf_address *)copy;
    lf_begin_awaitable(cursor, reference & ~(lf_address)3);
}

/* `slot` holds what the frame awaits, or is 0. */
static void take_frame(lf_chain_cursor *cursor, const char *copy, lf_walked_frame frame,
                       generator_state now, lf_address slot) {
    lf_py_task *task = &cursor->task;
    if (now == FINISHED) {
        task->is_alive = task->is_alive && cursor->depth;
    } else if (now == EXECUTING) {
        /* If the frames before it were suspended, it has just been resumed. */
        task->state = LF_TASK_RUNNING;
        frame = cursor->depth ? cursor->frames[0] : frame;
        task->chain_hash = cursor->depth = 0;
        lf_cursor_add(cursor, frame);
    } else if (lf_cursor_add(cursor, frame) && now == YIELDED) {
        size_t in_copy = slot - (lf_address)cursor->piece.iov_base;
        if (in_copy < cursor->piece.iov_len && in_copy % sizeof slot == 0) {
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
    lf_address previous = 0;
    lf_walked_frame frame = {0};
    int state = (int)generator->gi_frame_state;
    generator_state now = state == FRAME_CREATED     ? UNSTARTED
                          : state == FRAME_EXECUTING ? EXECUTING
                          : state < FRAME_EXECUTING  ? YIELDED
                                                     : FINISHED;
    if (lf_walk_parse(raw, &frame, &previous) != LF_PYTHON_FRAME) {
        now = FINISHED;
    }
#if LF_PYTHON >= 14
    /* From 3.15, an iterator has its index above it. */
    lf_address slot = (lf_address)raw->stackpointer - (LF_PYTHON >= 15 ? 2 : 1) * sizeof slot;
#else
    lf_address start = LF_FIELD((lf_address)cursor->piece.iov_base, PyGenObject, gi_iframe);
    lf_address slot = start + LF_FRAME_SIZE + (size_t)(raw->stacktop - 1) * sizeof slot;
#endif
#if LF_PYTHON >= 13
    slot = state == FRAME_SUSPENDED ? 0 : slot;
#else
    cursor->instruction = lf_py_is(copy, &PyGen_Type) ? (lf_address)frame.instruction + 2 : 0;
#endif
    take_frame(cursor, copy, frame, now, slot);
}

/* A yield is followed by a RESUME, whose argument says what kind it was. */
static bool awaits(const lf_chain_cursor *cursor) {
    uint8_t next[2];
    return lf_read(next, cursor->instruction, sizeof next) && next[1] >= 2;
}
#else
static void on_frame(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    (void)reader;
    const PyFrameObject *raw = (const PyFrameObject *)copy;
    lf_address previous = 0;
    lf_walked_frame frame = {0};
#if LF_PYTHON == 10
    generator_state now = raw->f_state == FRAME_CREATED     ? UNSTARTED
                          : raw->f_state == FRAME_SUSPENDED ? YIELDED
                                                            : EXECUTING;
    lf_address top = (lf_address)raw->f_valuestack + (size_t)raw->f_stackdepth * sizeof top;
#else
    generator_state now = !raw->f_stacktop ? EXECUTING : raw->f_lasti < 0 ? UNSTARTED : YIELDED;
    lf_address top = (lf_address)raw->f_stacktop;
#endif
    if (lf_walk_parse(raw, &frame, &previous) != LF_PYTHON_FRAME) {
        now = FINISHED;
    }
    cursor->instruction = cursor->instruction ? (lf_address)cursor->piece.iov_base : 0;
    take_frame(cursor, copy, frame, now,
               top == (lf_address)raw->f_valuestack ? 0 : top - sizeof top);
}

static void take_generator(lf_chain_cursor *cursor, const char *copy) {
    lf_address frame = (lf_address)((const PyGenObject *)copy)->gi_frame;
    cursor->instruction = lf_py_is(copy, &PyGen_Type);
    cursor->task.is_alive = frame || cursor->depth;
    lf_cursor_request(cursor, on_frame, frame, offsetof(PyFrameObject, f_blockstack));
}

/* Here `instruction` is the frame. One that awaits is about to run its YIELD_FROM again. */
static bool awaits(const lf_chain_cursor *cursor) {
    lf_raw_frame raw;
    lf_address previous = 0;
    lf_walked_frame frame = {0};
    if (!lf_read(&raw, cursor->instruction, LF_FRAME_SIZE) ||
        lf_walk_parse(&raw, &frame, &previous) != LF_PYTHON_FRAME) {
        return false;
    }
    lf_address code = lf_read_pointer(LF_FIELD(frame.code, PyCodeObject, co_code));
    uint8_t next = 0;
    return lf_read(&next, LF_FIELD(code, PyBytesObject, ob_sval) + (size_t)frame.instruction + 2,
                   sizeof next) &&
           next == YIELD_FROM;
}
#endif

static void on_awaitable(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    lf_object_kind kind = lf_object_kind_of_type(reader, lf_type_in(copy));
    /* At a plain yield, the top of a generator's stack may be one that it merely loops over. */
    if ((kind != LF_IS_GENERATOR && kind != LF_IS_WRAPPER) ||
        (cursor->instruction && !awaits(cursor))) {
        return;
    }
    cursor->instruction = 0;
    if (kind == LF_IS_GENERATOR) {
        take_generator(cursor, copy);
    } else {
        lf_address inner = *(const lf_address *)(copy + sizeof(PyObject));
        lf_begin_awaitable(cursor, inner);
    }
}

static bool is_pending_in_python(lf_address future) {
    char state[sizeof "PENDING"];
    size_t size = lf_py_text_read(lf_attribute_or_0(future, LF_KEY_STATE), state, sizeof state);
    /* Until it ends, the state is its class's. */
    return !size || state[0] == 'P';
}

static int state_in(const lf_py_task_reader *reader, const char *copy) {
    return *(const int *)(copy + reader->layout.state);
}

static void on_awaited(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    lf_object_kind kind = lf_object_kind_of_type(reader, lf_type_in(copy));
    bool in_c = kind == LF_IS_TASK || kind == LF_IS_FUTURE;
    bool in_python = kind == LF_IS_PYTHON_TASK || kind == LF_IS_PYTHON_FUTURE;
    bool is_done = in_c ? reader->layout.size && state_in(reader, copy) != PENDING
                        : in_python && !is_pending_in_python(cursor->task.awaited);
    cursor->task.state = is_done ? LF_TASK_READY : LF_TASK_SUSPENDED;
    lf_begin_awaitable(cursor, cursor->coroutine);
}

static void go_to_awaited(lf_py_task_reader *reader, lf_chain_cursor *cursor) {
    if (cursor->task.awaited) {
        size_t size = reader->layout.size ? reader->layout.state + sizeof(int) : sizeof(PyObject);
        lf_cursor_request(cursor, on_awaited, cursor->task.awaited, size);
    } else {
        lf_begin_awaitable(cursor, cursor->coroutine);
    }
}

static void on_callback_list(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    uint64_t count = (uint64_t)((const PyVarObject *)copy)->ob_size;
    cursor->task.callbacks_hash =
        count ? lf_hash_word(cursor->task.callbacks_hash, count) | 1 : cursor->task.callbacks_hash;
    go_to_awaited(reader, cursor);
}

static void take_task(lf_py_task_reader *reader, lf_chain_cursor *cursor,
                      const lf_future_start *start, const lf_task_fields *fields) {
    lf_py_task *task = &cursor->task;
    if (!fields->coroutine || !start->loop) {
        return;
    }
    task->is_alive = true;
    task->state = LF_TASK_READY;
    task->owner = start->loop;
    task->awaited = fields->awaited;
    task->callbacks_hash = start->first_callback;
    task->fingerprint =
        lf_hash_word(lf_hash_word(fields->awaited, fields->coroutine), fields->context);
    cursor->coroutine = fields->coroutine;
    cursor->context.address = fields->context;
    if (start->other_callbacks) {
        lf_cursor_request(cursor, on_callback_list, start->other_callbacks, sizeof(PyVarObject));
    } else {
        go_to_awaited(reader, cursor);
    }
}

static bool is_referenced(const PyObject *object) {
#ifdef Py_GIL_DISABLED
    return object->ob_ref_local || object->ob_ref_shared >> _Py_REF_SHARED_SHIFT;
#else
    return object->ob_refcnt;
#endif
}

/* Each attribute takes some system calls of its own. Few programs have such tasks. */
static void take_python_task(lf_py_task_reader *reader, lf_chain_cursor *cursor) {
    lf_address task = cursor->task.address;
    lf_future_start start = {
        .loop = lf_attribute_or_0(task, LF_KEY_LOOP),
        .other_callbacks = lf_attribute_or_0(task, LF_KEY_CALLBACKS),
    };
    lf_task_fields fields = {
        .awaited = lf_attribute_or_0(task, LF_KEY_AWAITED),
        .coroutine = lf_attribute_or_0(task, LF_KEY_CORO),
        .context = lf_py_has_labels() ? lf_attribute_or_0(task, LF_KEY_CONTEXT) : 0,
    };
    if (is_pending_in_python(task)) {
        take_task(reader, cursor, &start, &fields);
    }
}

static void on_task(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    lf_object_kind kind = lf_object_kind_of_type(reader, lf_type_in(copy));
    if (kind == LF_IS_PYTHON_TASK && is_referenced((const PyObject *)copy)) {
        take_python_task(reader, cursor);
    } else if (kind == LF_IS_TASK && cursor->piece.iov_len < reader->layout.size) {
        lf_begin_coroutine_task(reader, cursor);
    } else if (kind == LF_IS_TASK && lf_task_layout_holds(reader, copy) &&
               state_in(reader, copy) == PENDING) {
        const lf_task_fields *fields = (const lf_task_fields *)(copy + reader->layout.fields);
#if LF_PYTHON >= 14
        cursor->task.previous_node = fields->previous_node;
#endif
        take_task(reader, cursor, (const lf_future_start *)copy, fields);
    }
}

void lf_begin_coroutine_task(lf_py_task_reader *reader, lf_chain_cursor *cursor) {
    size_t size = reader->layout.size ? reader->layout.size : sizeof(PyObject);
    lf_cursor_request(cursor, on_task, cursor->task.address, size);
}
