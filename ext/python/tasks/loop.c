#include "python/tasks/reader.h"

#include "python/frame_match.h"
#include "python/tasks/loop.h"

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
    lf_address dict = lf_read_pointer(LF_FIELD(thread.state, PyThreadState, dict));
    lf_address loop = lf_py_dict_get(dict, lf_task_keys[LF_KEY_RUNNING_LOOP]);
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
    return loop == (lf_address)Py_None || is_parents ? 0 : loop;
}

bool lf_py_has_entered_context(lf_py_thread thread) {
    lf_address context = lf_read_pointer(LF_FIELD(thread.state, PyThreadState, context));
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
    {"trio/_core/_run.py", "unrolled_run", LF_IN_OTHER_STEP},
    {"trio/_core/_run.py", "run", LF_BETWEEN_STEPS},
    {"eventlet/greenthread.py", "main", LF_IN_OTHER_STEP},
    {"twisted/internet/base.py", "runUntilCurrent", LF_IN_REACTOR_CALLBACK},
    {"twisted/internet/posixbase.py", "_doReadOrWrite", LF_IN_REACTOR_CALLBACK},
    {"twisted/internet/selectreactor.py", "_doReadOrWrite", LF_IN_REACTOR_CALLBACK},
    {"twisted/internet/base.py", "mainLoop", LF_IN_REACTOR},
};

lf_loop_position lf_py_loop_position(const lf_stack *stack) {
    /* The innermost loop decides: nest_asyncio runs one inside a step of another. */
    for (size_t i = 0; i < stack->depth; i++) {
        /* Unrolled, each comparison is of a few words. */
#pragma GCC unroll 16
        for (size_t row = 0; row < sizeof loop_frames / sizeof *loop_frames; row++) {
            if (lf_frame_is(&stack->frames[i], loop_frames[row].file, loop_frames[row].function)) {
                return loop_frames[row].position;
            }
        }
    }
    return stack->in_coroutine ? LF_IN_STEP : LF_IN_NATIVE_LOOP;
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
