/* Reads a block of tasks side by side. Each has a cursor that asks for one piece of memory at a
 * time, and all the pieces of a pass are fetched together: a piece costs a fiftieth of a system
 * call. */
#include "python/tasks/reader.h"

#include "base/hash.h"
#include "python/code.h"
#include "python/known_code.h"

/* Only junk has more links than this without a frame. */
enum { MAX_PASSES = 6 * LF_WALK_MAX_FRAMES };

bool lf_cursor_add(lf_chain_cursor *cursor, lf_walked_frame frame) {
    lf_py_task *task = &cursor->task;
    if (cursor->depth < cursor->capacity) {
        cursor->frames[cursor->depth] = frame;
    }
    task->chain_hash = lf_hash_word(task->chain_hash, frame.code);
    if (task->state != LF_TASK_RUNNING) {
        task->chain_hash = lf_hash_word(task->chain_hash, (uint64_t)frame.instruction);
    }
    return ++cursor->depth <= LF_WALK_MAX_FRAMES;
}

static void begin(lf_py_task_reader *reader, lf_chain_cursor *cursor, const lf_py_task *task,
                  lf_walked_frame *frames, size_t capacity) {
    *cursor = (lf_chain_cursor){
        .task = {.address = task->address, .kind = task->kind},
        .frames = frames,
        .capacity = capacity,
    };
    if (task->kind == LF_TASK_GREENLET) {
        lf_begin_greenlet(cursor);
    } else if (task->kind == LF_TASK_TRIO) {
        lf_begin_trio_task(cursor);
    } else {
        lf_begin_coroutine_task(reader, cursor);
    }
}

/* False if no cursor wanted anything. */
static bool advance(lf_py_task_reader *reader, lf_chain_cursor *cursors, size_t count) {
    size_t requested = 0;
    for (size_t i = 0; i < count; i++) {
        if (cursors[i].stage) {
            reader->pieces[requested++] = cursors[i].piece;
        }
    }
    lf_gather_each(reader->copies, reader->pieces, requested);
    const char *copy = reader->copies;
    for (lf_chain_cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        lf_chain_stage *stage = cursor->stage;
        if (stage) {
            size_t size = cursor->piece.iov_len;
            cursor->stage = NULL;
            stage(reader, cursor, copy);
            copy += size;
        }
    }
    return requested;
}

static void run(lf_py_task_reader *reader, lf_chain_cursor *cursors, size_t count) {
    for (int pass = 0; pass < MAX_PASSES && advance(reader, cursors, count);) {
        pass++;
    }
    for (size_t i = 0; i < count; i++) {
        lf_py_task *task = &cursors[i].task;
        task->chain_hash = lf_hash_word(task->chain_hash, task->state == LF_TASK_RUNNING) | 1;
        if (task->callbacks_hash) {
            lf_address root = cursors[i].depth ? cursors[i].frames[0].code : 0;
            task->callbacks_hash = lf_hash_word(task->callbacks_hash, root) | 1;
        }
        task->fingerprint =
            lf_hash_word(lf_hash_word(task->fingerprint, task->chain_hash), task->state);
    }
}

/* A call that found no slot cannot be seen to end. */
static bool has_running_call(const lf_labels *labels) {
    for (size_t i = 0; i < lf_labels_depth(labels); i++) {
        if (labels->calls[i].slot == LF_NO_SLOT || lf_slot_of(lf_py_scoreboard, labels->calls[i])) {
            return true;
        }
    }
    return false;
}

static void on_serving(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    (void)reader;
    uintptr_t serving;
    memcpy(&serving, copy, sizeof serving);
    cursor->task.works_for_operation = serving;
}

static void on_context(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy) {
    lf_labels *labels = &reader->labels[cursor - reader->cursors];
    lf_py_context_step(&cursor->context, copy, labels);
    lf_cursor_request(cursor, on_context, cursor->context.address, cursor->context.size);
    if (labels->pairs[0] || labels->query) {
        cursor->task.fingerprint = lf_hash_bytes(cursor->task.fingerprint, labels, sizeof *labels);
        cursor->task.works_for_operation = has_running_call(labels);
    }
    if (cursor->context.serving && !cursor->task.works_for_operation) {
        lf_cursor_request(cursor, on_serving, cursor->context.serving, sizeof(uintptr_t));
    }
}

/* After the chains, so that two reads that agree have the second chain between the same labels. */
static void read_labels(lf_py_task_reader *reader, size_t count) {
    memset(reader->labels, 0, count * sizeof *reader->labels);
    for (lf_chain_cursor *cursor = reader->cursors; cursor < reader->cursors + count; cursor++) {
        cursor->context = lf_py_context_begin(cursor->task.is_alive ? cursor->context.address : 0);
        lf_cursor_request(cursor, on_context, cursor->context.address, cursor->context.size);
    }
    while (advance(reader, reader->cursors, count)) {
    }
}

const lf_labels *lf_py_task_labels(const lf_py_task_reader *reader, size_t index) {
    return &reader->labels[index];
}

void lf_py_tasks_read(lf_py_task_reader *reader, lf_py_task *tasks, size_t count) {
    lf_frame_runs_forget_code();
    for (size_t i = 0; i < count; i++) {
        begin(reader, &reader->cursors[i], &tasks[i], reader->frames[i], LF_KEPT_FRAMES);
    }
    run(reader, reader->cursors, count);
    if (lf_py_has_labels()) {
        read_labels(reader, count);
    }
    for (size_t i = 0; i < count; i++) {
        tasks[i] = reader->cursors[i].task;
    }
}

size_t lf_py_await_depth(lf_address coroutine) {
    lf_budget budget = {.limit = SIZE_MAX};
    lf_py_task_reader *reader = lf_py_task_reader_new(&budget);
    lf_chain_cursor cursor = {0};
    if (reader) {
        lf_begin_awaitable(&cursor, coroutine);
        run(reader, &cursor, 1);
    }
    lf_free(&budget, reader);
    return cursor.depth;
}

/* The frame of the coroutine at the bottom of a frame's value stack, if that one runs; or 0. */
static lf_address running_callee(const lf_walked_frame *frame) {
#if LF_PYTHON >= 11
    PyCodeObject code;
    if (!lf_code_read_header(frame->code, &code)) {
        return 0;
    }
    lf_address bottom =
        frame->address + LF_LOCALS_OFFSET + (size_t)code.co_nlocalsplus * sizeof bottom;
#else
    lf_address bottom = LF_READ_FIELD(frame->address, lf_raw_frame, f_valuestack);
#endif
    lf_address address = lf_untagged(lf_read_pointer(bottom));
    PyGenObject callee;
    if (!lf_read(&callee, address, sizeof callee) || !lf_py_is(&callee, &PyCoro_Type)) {
        return 0;
    }
#if LF_PYTHON >= 11
    return callee.gi_frame_state == FRAME_EXECUTING ? lf_generator_frame(address) : 0;
#else
    address = (lf_address)callee.gi_frame;
    return LF_READ_FIELD(address, lf_raw_frame, f_back) == frame->address ? address : 0;
#endif
}

/* A running task is known only by its outermost frame. If that is a wrapper of ours, which no stack
 * shows, the run has the coroutine that it wraps instead, in `wrapped`. */
static lf_frame_run frames_of(const lf_chain_cursor *cursor, const lf_labels *labels,
                              lf_parsed_frame *wrapped) {
    size_t count = Py_MIN(cursor->depth, cursor->capacity);
    const lf_code *code = count == 1 ? lf_known_code_find(cursor->frames->code) : NULL;
    bool is_wrapper = code && code->role == LF_CODE_HIDDEN && code->is_coroutine;
    *wrapped = lf_frame_at(is_wrapper ? running_callee(cursor->frames) : 0);
    return (lf_frame_run){
        .frames = wrapped->kind == LF_PYTHON_FRAME ? &wrapped->frame : cursor->frames,
        .count = count,
        .from_root = cursor->task.kind != LF_TASK_GREENLET,
        .goes_on = cursor->depth > cursor->capacity,
        .query = cursor->task.state == LF_TASK_RUNNING ? 0 : labels->query,
    };
}

uint64_t lf_py_task_context(const lf_py_task_reader *reader, size_t index) {
    lf_parsed_frame wrapped;
    lf_frame_run run = frames_of(&reader->cursors[index], &reader->labels[index], &wrapped);
    uint64_t hash = lf_frame_run_context(run);
    hash = wrapped.kind == LF_PYTHON_FRAME ? lf_hash_word(hash, wrapped.frame.code) : hash;
    return run.query ? lf_hash_word(hash, run.query) : hash;
}

bool lf_py_task_stack(lf_py_task_reader *reader, size_t index, lf_stack_reader *stacks,
                      lf_stack *stack) {
    lf_chain_cursor cursor = reader->cursors[index];
    if (cursor.depth > cursor.capacity) {
        begin(reader, &cursor, &reader->cursors[index].task, reader->deep, LF_WALK_MAX_FRAMES);
        run(reader, &cursor, 1);
        if (cursor.task.chain_hash != reader->cursors[index].task.chain_hash) {
            return false;
        }
    }
    lf_parsed_frame wrapped;
    return lf_stack_describe(stacks, frames_of(&cursor, &reader->labels[index], &wrapped), stack);
}
