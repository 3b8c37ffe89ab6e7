/* Trio's tasks. Its runner has them in a set, and is a local of the function `trio.run`.
 *
 *   task -> its await chain */
#include "python/tasks/reader.h"

#include "base/hash.h"
#include "python/frame_match.h"
#include "python/text.h"

enum { MAX_FRAMES = 2 * LF_WALK_END, RUN_LOCALS = 24 };

bool lf_py_stack_runs_trio(const lf_stack *stack) {
    for (size_t i = stack->depth; i-- > 0;) {
        if (lf_frame_is(&stack->frames[i], "/trio/_core/_run.py", "run")) {
            return true;
        }
    }
    return false;
}

lf_address lf_trio_slot_at(const lf_py_task_reader *reader, lf_address object, lf_trio_slot slot) {
    lf_address value = object ? lf_read_pointer(object + reader->trio_offsets[slot]) : 0;
    return value == (lf_address)Py_None ? 0 : value;
}

/* One whose run is over has no tasks. */
static bool is_running(lf_py_task_reader *reader, lf_address runner) {
    if (lf_object_kind_at(reader, runner) != LF_IS_TRIO_RUNNER) {
        return false;
    }
    lf_address set = lf_trio_slot_at(reader, runner, LF_TRIO_TASKS);
    return lf_type_at(set) == (lf_address)&PySet_Type &&
           lf_read_pointer(LF_FIELD(set, PySetObject, used));
}

static lf_address runner_in_frame(lf_py_task_reader *reader, const lf_walked_frame *frame) {
    char name[sizeof "unrolled_run"] = "";
    lf_py_text_read(lf_read_pointer(LF_FIELD(frame->code, PyCodeObject, co_name)), name,
                    sizeof name - 1);
    if (strcmp(name, "run") != 0 && strcmp(name, "unrolled_run") != 0) {
        return 0;
    }
    lf_address locals[RUN_LOCALS];
    struct iovec piece = lf_piece(frame->address + LF_LOCALS_OFFSET, sizeof locals);
    lf_gather_each(locals, &piece, 1);
    for (size_t i = 0; i < RUN_LOCALS; i++) {
        if (is_running(reader, locals[i] & ~(lf_address)3)) {
            return locals[i] & ~(lf_address)3;
        }
    }
    return 0;
}

static lf_address find_runner(lf_py_task_reader *reader, lf_py_thread thread) {
    PyThreadState state;
    lf_raw_frame raw;
    lf_address address = 0;
    lf_address runner = 0;
    if (!lf_read(&state, thread.state, sizeof state) || !lf_py_top_frame(&state, &address)) {
        return 0;
    }
    for (int i = 0; !runner && i < MAX_FRAMES && lf_read(&raw, address, LF_FRAME_SIZE); i++) {
        lf_walked_frame frame = {.address = address};
        lf_frame_kind kind = lf_walk_parse(&raw, &frame, &address);
        if (kind == LF_BROKEN_FRAME) {
            return 0;
        }
        runner = kind == LF_PYTHON_FRAME ? runner_in_frame(reader, &frame) : 0;
    }
    return runner;
}

lf_address lf_py_trio_discover(lf_py_task_reader *reader, lf_py_thread thread, lf_address runner,
                               lf_py_task_visitor visitor) {
    runner = is_running(reader, runner) ? runner : find_runner(reader, thread);
    lf_visit_task_set(lf_trio_slot_at(reader, runner, LF_TRIO_TASKS), false, visitor);
    return runner;
}

static void on_task(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    if (lf_object_kind_of_type(reader, lf_type_in(copy)) != LF_IS_TRIO_TASK) {
        return;
    }
    lf_address slots[LF_TRIO_TASKS];
    for (size_t i = 0; i < LF_TRIO_TASKS; i++) {
        slots[i] = *(const lf_address *)(copy + reader->trio_offsets[i]);
        slots[i] = slots[i] == (lf_address)Py_None ? 0 : slots[i];
    }
    lf_py_task *task = &cursor->task;
    task->is_alive = slots[LF_TRIO_COROUTINE] && slots[LF_TRIO_RUNNER];
    task->state = slots[LF_TRIO_SEND] ? LF_TASK_READY : LF_TASK_SUSPENDED;
    task->owner = slots[LF_TRIO_RUNNER];
    task->awaited = slots[LF_TRIO_ABORT];
    task->callbacks_hash = slots[LF_TRIO_NURSERY];
    task->fingerprint =
        lf_hash_word(lf_hash_word(task->awaited, slots[LF_TRIO_COROUTINE]), slots[LF_TRIO_CONTEXT]);
    cursor->context.address = slots[LF_TRIO_CONTEXT];
    lf_begin_awaitable(cursor, task->is_alive ? slots[LF_TRIO_COROUTINE] : 0);
}

void lf_begin_trio_task(lf_chain_cursor *cursor) {
    lf_cursor_request(cursor, on_task, cursor->task.address, LF_PIECE_SIZE);
}
