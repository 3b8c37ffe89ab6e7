#include "python/tasks/reader.h"

#include "base/hash.h"
#include "python/code.h"
#include "python/frame.h"
#include "python/frame_match.h"
#include "python/tasks/loop_step.h"
#include "python/walk.h"

#include <internal/pycore_context.h>
#include <pthread.h>

/* The thread that forked this process, and its step at that moment. */
static struct {
    bool has_happened;
    lf_address state;
    uint64_t step;
} last_fork;

static void after_fork_in_child(void) {
    const PyThreadState *state = Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
    last_fork.has_happened = true;
    last_fork.state = (lf_address)state;
    last_fork.step = state ? state->context_ver : 0;
}

void lf_py_loop_prepare(void) {
    static atomic_flag is_hooked = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_hooked)) {
        pthread_atfork(NULL, NULL, after_fork_in_child);
    }
}

bool lf_py_is_forked_child(void) {
    return last_fork.has_happened;
}

bool lf_py_step_now(lf_py_thread thread, uint64_t *step) {
    return thread.state && lf_py_can_read(LF_PY_CONTEXTS) &&
           lf_read(step, LF_FIELD(thread.state, PyThreadState, context_ver), sizeof *step);
}

lf_address lf_py_running_loop(lf_py_thread thread) {
    if (!thread.state || !lf_py_can_read(LF_PY_TASKS)) {
        return 0;
    }
#if LF_PYTHON >= 13
    lf_address loop = lf_read_pointer(thread.state + lf_py_layout.running_loop);
#else
    lf_address dict = LF_READ_FIELD(thread.state, PyThreadState, dict);
    lf_address loop = lf_py_dict_get(dict, lf_py_keys[LF_KEY_RUNNING_LOOP]);
#if LF_PYTHON <= 11
    /* It is in a holder, by which asyncio knows the loop of a forked child's parent. */
    struct {
        PyObject base;
        lf_address loop;
        pid_t pid;
    } holder;
    loop = lf_read(&holder, loop, sizeof holder) && holder.pid == getpid() ? holder.loop : 0;
#endif
#endif
    /* From 3.12 asyncio clears it in a forked child, but its hook may come after ours. */
    uint64_t step = 0;
    bool is_parents = loop && thread.state == last_fork.state && lf_py_step_now(thread, &step) &&
                      step == last_fork.step;
    return is_parents ? 0 : lf_unless_none(loop);
}

bool lf_py_has_entered_context(lf_py_thread thread) {
    lf_address context = LF_READ_FIELD(thread.state, PyThreadState, context);
    int entered = 0;
    return context &&
           lf_read(&entered, LF_FIELD(context, PyContext, ctx_entered), sizeof entered) && entered;
}

/* The first row that matches a frame decides. */
static const struct {
    const char *file, *function;
    lf_loop_position position;
} loop_frames[] = {
    {"asyncio/events.py", "_run", LF_IN_STEP},
    {"asyncio/base_events.py", "_run_once", LF_BETWEEN_STEPS},
    {"nest_asyncio.py", "_run_once", LF_BETWEEN_STEPS},
    /* A notebook's kernel runs each cell as one step, by design. */
    {"ipykernel/kernelbase.py", "", LF_BETWEEN_STEPS},
    /* uvicorn imports the application in a step, before there is anything else to run. */
    {"uvicorn/config.py", "load", LF_BETWEEN_STEPS},
    {"trio/_core/_run.py", "unrolled_run", LF_IN_OTHER_STEP},
    {"trio/_core/_run.py", "run", LF_BETWEEN_STEPS},
    {"eventlet/greenthread.py", "main", LF_IN_OTHER_STEP},
    {"twisted/internet/base.py", "runUntilCurrent", LF_IN_REACTOR_CALLBACK},
    {"twisted/internet/posixbase.py", "_doReadOrWrite", LF_IN_REACTOR_CALLBACK},
    {"twisted/internet/selectreactor.py", "_doReadOrWrite", LF_IN_REACTOR_CALLBACK},
    {"twisted/internet/base.py", "mainLoop", LF_IN_REACTOR},
};

/* Finds the innermost frame of a loop from `*index` on. False if there is none. */
static bool find_loop_frame(const lf_stack *stack, size_t *index, lf_loop_position *position) {
    for (size_t i = *index; i < stack->depth; i++) {
        /* Unrolled, each comparison is of a few words. */
#pragma GCC unroll 16
        for (size_t row = 0; row < sizeof loop_frames / sizeof *loop_frames; row++) {
            if (lf_frame_is(&stack->frames[i], loop_frames[row].file, loop_frames[row].function)) {
                *index = i;
                *position = loop_frames[row].position;
                return true;
            }
        }
    }
    return false;
}

lf_loop_position lf_py_loop_position(const lf_stack *stack) {
    lf_loop_position position = stack->in_coroutine ? LF_IN_STEP : LF_IN_NATIVE_LOOP;
    /* The innermost loop decides: nest_asyncio runs one inside a step of another. */
    find_loop_frame(stack, &(size_t){0}, &position);
    return position;
}

bool lf_py_waits_for_new_thread(const lf_stack *stack) {
    /* Its callees are the waits of an Event and of that one's Condition. */
    return stack->depth > 2 && lf_frame_is(&stack->frames[2], "threading.py", "start");
}

enum { MOST_VARIABLES = 16, MOST_OUTER_FRAMES = 32 };

static uint64_t mark_of(const lf_py_callback *callback) {
    lf_address values[2 * MOST_VARIABLES];
    size_t count =
        (callback->variables[0].iov_len + callback->variables[1].iov_len) / sizeof *values;
    if (!lf_gather(values, callback->variables, 2)) {
        return 0;
    }
    uint64_t mark = 0;
    bool has_time = false;
    for (size_t i = 0; i < count; i++) {
        lf_address value = lf_untagged(values[i]);
        PyFloatObject number;
        mark = lf_hash_word(mark, value);
        if (value && lf_read(&number, value, sizeof number) &&
            number.ob_base.ob_type == &PyFloat_Type) {
            mark = lf_hash_bytes(mark, &number.ob_fval, sizeof number.ob_fval);
            has_time = true;
        }
    }
    return has_time ? mark | 1 : 0;
}

/* Goes inwards from the root, since the frames there stand still. */
static bool find_variables(const lf_walk *walk, const lf_stack_frame *wanted, size_t *passed,
                           struct iovec *variables) {
    while (*passed < lf_walk_kept(walk) && *passed < MOST_OUTER_FRAMES) {
        const lf_walked_frame *frame = lf_walk_frame(walk, lf_walk_kept(walk) - ++*passed);
        PyCodeObject code;
        if (lf_code_read_header(frame->code, &code) && code.co_firstlineno == wanted->first_line) {
            lf_address first = frame->address + LF_LOCALS_OFFSET;
            *variables = lf_piece(first, (size_t)code.co_nlocals * sizeof first);
            return code.co_nlocals > 0 && code.co_nlocals <= MOST_VARIABLES;
        }
    }
    return false;
}

lf_py_callback lf_py_find_callback(lf_py_thread thread, const lf_stack *stack, lf_budget *budget) {
    lf_loop_position position;
    size_t caller = 0;
    find_loop_frame(stack, &caller, &position);
    size_t main_loop = caller + 1;
    bool has_main_loop = find_loop_frame(stack, &main_loop, &position) && position == LF_IN_REACTOR;
    lf_walk *walk = has_main_loop ? lf_alloc(budget, sizeof *walk) : NULL;
    lf_py_callback callback = {0};
    PyThreadState state;
    size_t passed = 0;
    if (walk && lf_py_read_state(thread, &state) && lf_walk_thread(walk, &state, 0) &&
        find_variables(walk, &stack->frames[main_loop], &passed, &callback.variables[0]) &&
        find_variables(walk, &stack->frames[caller], &passed, &callback.variables[1])) {
        callback.mark = mark_of(&callback);
    }
    lf_free(budget, walk);
    return callback;
}

bool lf_py_callback_goes_on(const lf_py_callback *callback) {
    return mark_of(callback) == callback->mark;
}

bool lf_py_holds_hub(const lf_stack *stack) {
    size_t depth = stack->depth;
    while (depth && stack->frames[depth - 1].first_line < 0) {
        depth--;
    }
    if (!depth) {
        return false;
    }
    /* The workers of gevent's thread pool are there to block. */
    lf_bytes root = stack->frames[depth - 1].file;
    if (!lf_name_ends_with(root, "gevent/hub.py")) {
        return !lf_name_ends_with(root, "gevent/threadpool.py");
    }
    /* The hub waits in gevent's own code. Anything else on its stack is a callback. */
    for (size_t i = 0; i < stack->depth; i++) {
        lf_bytes file = stack->frames[i].file;
        if (file.size && !memmem(file.data, file.size, "/gevent/", 8)) {
            return true;
        }
    }
    return false;
}
