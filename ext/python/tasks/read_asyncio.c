/* The stages of reading an asyncio task:
 *
 *   task -> its list of callbacks -> its future -> its await chain */
#include "python/tasks/reader.h"

#include "base/hash.h"
#include "python/text.h"

enum { PENDING = 0 };

static bool is_pending_in_python(lf_address future) {
    char state[sizeof "PENDING"];
    size_t size = lf_py_text_read(lf_py_named_attribute(future, LF_KEY_STATE), state, sizeof state);
    /* Until the future is done, `_state` is an attribute of its class. */
    return !size || state[0] == 'P';
}

static int state_in(const lf_py_task_reader *reader, const char *copy) {
    return *(const int *)(copy + reader->layout.state);
}

static void on_awaited(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    lf_object_kind kind = lf_object_kind_of_type(reader, lf_type_in(copy));
    bool in_c = kind == LF_IS_TASK || kind == LF_IS_FUTURE;
    bool in_python = kind == LF_IS_PYTHON_TASK || kind == LF_IS_PYTHON_FUTURE;
    /* The piece has the state only if the layout was known when it was requested. */
    bool is_done =
        in_c ? cursor->piece.iov_len > sizeof(PyObject) && state_in(reader, copy) != PENDING
             : in_python && !is_pending_in_python(cursor->task.awaited);
    /* A future with one callback has only the task's wake-up. */
    cursor->task.awaits_thread =
        kind == LF_IS_FUTURE && lf_py_has_labels() &&
        cursor->piece.iov_len >= sizeof(lf_future_start) &&
        ((const lf_future_start *)copy)->other_callbacks &&
        lf_is_executor_callback(((const lf_future_start *)copy)->first_callback);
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
        .loop = lf_py_named_attribute(task, LF_KEY_LOOP),
        .other_callbacks = lf_py_named_attribute(task, LF_KEY_CALLBACKS),
    };
    lf_task_fields fields = {
        .awaited = lf_py_named_attribute(task, LF_KEY_AWAITED),
        .coroutine = lf_py_named_attribute(task, LF_KEY_CORO),
        .context = lf_py_has_labels() ? lf_py_named_attribute(task, LF_KEY_CONTEXT) : 0,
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
        cursor->task.previous_node = LF_PYTHON >= 14 ? fields->previous_node : 0;
        take_task(reader, cursor, (const lf_future_start *)copy, fields);
    }
}

void lf_begin_coroutine_task(lf_py_task_reader *reader, lf_chain_cursor *cursor) {
    size_t size = reader->layout.size ? reader->layout.size : sizeof(PyObject);
    lf_cursor_request(cursor, on_task, cursor->task.address, size);
}
