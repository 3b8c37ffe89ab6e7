/* Trio's tasks. Its runner has them in a set, and is a local of the function `trio.run`.
 *
 *   task -> its await chain */
#include "python/tasks/reader.h"

#include "base/hash.h"
#include "python/frame_match.h"
#include "python/text.h"

enum { RUN_LOCALS = 24 };

bool lf_py_stack_runs_trio(const lf_stack *stack) {
    for (size_t i = stack->depth; i-- > 0;) {
        if (lf_frame_is(&stack->frames[i], "/trio/_core/_run.py", "run")) {
            return true;
        }
    }
    return false;
}

lf_address lf_trio_slot_at(const lf_py_task_reader *reader, lf_address object, lf_trio_slot slot) {
    return lf_unless_none(lf_read_word_of(object, reader->trio_offsets[slot]));
}

/* A runner whose run is over has no tasks. */
static bool is_running(lf_py_task_reader *reader, lf_address runner) {
    if (lf_object_kind_at(reader, runner) != LF_IS_TRIO_RUNNER) {
        return false;
    }
    lf_address set = lf_trio_slot_at(reader, runner, LF_TRIO_TASKS);
    return lf_type_at(set) == (lf_address)&PySet_Type && LF_READ_FIELD(set, PySetObject, used);
}

static lf_address runner_in_frame(lf_py_task_reader *reader, const lf_walked_frame *frame) {
    static const char *const names[] = {"run", "unrolled_run", NULL};
    if (lf_py_text_index(LF_READ_FIELD(frame->code, PyCodeObject, co_name), names) < 0) {
        return 0;
    }
    lf_address locals[RUN_LOCALS];
    lf_read_padded(locals, frame->address + LF_LOCALS_OFFSET, sizeof locals);
    for (size_t i = 0; i < RUN_LOCALS; i++) {
        if (is_running(reader, lf_untagged(locals[i]))) {
            return lf_untagged(locals[i]);
        }
    }
    return 0;
}

static lf_address find_runner(lf_py_task_reader *reader, lf_py_thread thread) {
    PyThreadState state;
    lf_address address = 0;
    lf_address runner = 0;
    if (!lf_py_read_state(thread, &state) || !lf_py_top_frame(&state, &address)) {
        return 0;
    }
    for (int i = 0; !runner && address && i < LF_WALK_MAX_FRAMES; i++) {
        lf_parsed_frame parsed = lf_frame_at(address);
        runner = parsed.kind == LF_PYTHON_FRAME ? runner_in_frame(reader, &parsed.frame) : 0;
        address = parsed.kind == LF_BROKEN_FRAME ? 0 : parsed.caller;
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
        slots[i] = lf_unless_none(*(const lf_address *)(copy + reader->trio_offsets[i]));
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
