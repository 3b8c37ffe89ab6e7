#include "analysis/blame.h"

enum { SCHEDULER = LF_TRAIT_WRAPPER | LF_TRAIT_BLOCKS, WAIT = SCHEDULER | LF_TRAIT_PRIMITIVE };

/* A frame has the traits of every row that it matches. */
static const struct {
    const char *file;     /* a short file, or the start of one */
    const char *function; /* without its class; NULL for any */
    lf_traits traits;
} libraries[] = {
    {"anyio/", NULL, LF_TRAIT_WRAPPER},
    {"anyio/", "wait", LF_TRAIT_BLOCKS},
    {"anyio/_backends/_asyncio.py", NULL, LF_TRAIT_DISPATCHER},
    {"asyncio/", NULL, SCHEDULER},
    {"asyncio/base_events.py", NULL, LF_TRAIT_DISPATCHER},
    {"asyncio/base_events.py", "_run_once", LF_TRAIT_RUNS_LOOP},
    {"asyncio/base_events.py", "run_forever", LF_TRAIT_RUNS_LOOP},
    {"asyncio/base_events.py", "run_until_complete", LF_TRAIT_RUNS_LOOP},
    {"asyncio/events.py", "_run", LF_TRAIT_RUNS_LOOP},
    /* A loop that is written in C has no frame below this one. */
    {"asyncio/runners.py", "run", LF_TRAIT_RUNS_LOOP | LF_TRAIT_WAITS_FOR_WORK},
    {"concurrent/futures/process.py", NULL, LF_TRAIT_DISPATCHER},
    {"concurrent/futures/thread.py", NULL, LF_TRAIT_DISPATCHER},
    {"concurrent/futures/thread.py", "_worker", LF_TRAIT_WAITS_FOR_WORK},
    {"eventlet/", NULL, SCHEDULER},
    {"eventlet/hubs/poll.py", "do_poll", LF_TRAIT_WAITS_FOR_WORK},
    {"gevent/", NULL, SCHEDULER},
    {"gevent/hub.py", "run", LF_TRAIT_WAITS_FOR_WORK},
    {"greenlet/", NULL, SCHEDULER},
    {"gunicorn/arbiter.py", NULL, LF_TRAIT_DISPATCHER},
    {"gunicorn/arbiter.py", "sleep", LF_TRAIT_WAITS_FOR_WORK},
    {"gunicorn/arbiter.py", "wait_for_signals", LF_TRAIT_WAITS_FOR_WORK},
    {"gunicorn/workers/", NULL, LF_TRAIT_DISPATCHER},
    {"gunicorn/workers/sync.py", "wait", LF_TRAIT_WAITS_FOR_WORK},
    {"kombu/asynchronous/hub.py", "create_loop", LF_TRAIT_WAITS_FOR_WORK},
    {"multiprocessing/connection.py", NULL, WAIT},
    {"multiprocessing/pool.py", NULL, LF_TRAIT_DISPATCHER},
    {"multiprocessing/queues.py", NULL, WAIT},
    {"multiprocessing/synchronize.py", NULL, WAIT},
    {"queue.py", NULL, WAIT},
    {"re.py", NULL, LF_TRAIT_WRAPPER},
    {"re/__init__.py", NULL, LF_TRAIT_WRAPPER},
    {"selectors.py", NULL, WAIT},
    {"socket.py", "accept", LF_TRAIT_WAITS_FOR_WORK},
    {"socketserver.py", NULL, LF_TRAIT_DISPATCHER},
    {"sqlalchemy/util/", NULL, LF_TRAIT_BLOCKS},
    {"sqlalchemy/util/queue.py", NULL, WAIT},
    {"threading.py", NULL, WAIT},
    {"threading.py", "_bootstrap_inner", LF_TRAIT_STARTS_THREAD},
    {"threading.py", "run", LF_TRAIT_STARTS_THREAD},
    {"uvicorn/supervisors/", NULL, LF_TRAIT_DISPATCHER},
    {"uvloop/", NULL, LF_TRAIT_WRAPPER},
};

lf_traits lf_traits_of(const lf_origins *origins, const lf_frame *frame) {
    if (lf_frame_context(frame) != LF_NO_CONTEXT) {
        return lf_origin_of(origins, frame).own ? LF_TRAIT_CONTEXT | LF_TRAIT_OWN
                                                : LF_TRAIT_CONTEXT;
    }
    if (!lf_frame_is_python(frame)) {
        return lf_frame_is_native(frame) ? 0 : LF_TRAIT_MARKER;
    }
    lf_origin origin = lf_origin_of(origins, frame);
    if (origin.own) {
        return LF_TRAIT_PYTHON | LF_TRAIT_OWN;
    }
    const char *file = lf_short_file(frame->file, origin.module);
    const char *dot = strrchr(frame->function, '.');
    const char *function = dot ? dot + 1 : frame->function;
    lf_traits traits = LF_TRAIT_PYTHON;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        if (*file == *libraries[i].file &&
            !strncmp(file, libraries[i].file, strlen(libraries[i].file)) &&
            (!libraries[i].function || !strcmp(function, libraries[i].function))) {
            traits |= libraries[i].traits;
        }
    }
    /* It is a web server, though the rest of its package is a scheduler. */
    return strcmp(file, "gevent/pywsgi.py") ? traits : LF_TRAIT_PYTHON;
}

bool lf_frame_is_inline(const lf_frame *frame) {
    const char *name = strrchr(frame->function, '<');
    return name && strchr(name, '>') && lf_frame_is_python(frame) &&
           strstr("<listcomp><setcomp><dictcomp><genexpr><lambda>", name);
}

lf_blame lf_blame_call(lf_blame caller, uint32_t id, lf_traits traits) {
    if (!(traits & (LF_TRAIT_PYTHON | LF_TRAIT_OWN))) {
        return caller;
    }
    lf_blame blame = caller.traits & LF_TRAIT_RUNS_LOOP ? LF_NO_BLAME : caller;
    bool is_wrapper = traits & LF_TRAIT_WRAPPER;
    blame.own = traits & LF_TRAIT_OWN ? id : blame.own;
    blame.own_code = traits & LF_TRAIT_OWN && traits & LF_TRAIT_PYTHON ? id : blame.own_code;
    blame.unwrapped = !is_wrapper || blame.is_wrapped ? id : blame.unwrapped;
    blame.is_wrapped &= is_wrapper;
    blame.innermost = id;
    blame.traits = traits;
    return blame;
}

/* Gives the traits of the innermost frame that is not native or a context, or 0, and leaves
 * its caller. */
static lf_traits pop(const lf_stack_tree *tree, const lf_traits *traits, uint32_t *stack) {
    lf_traits found = 0;
    for (; !found && *stack != LF_NONE; *stack = tree->stacks[*stack].parent) {
        found = traits[tree->stacks[*stack].frame];
        found = found & LF_TRAIT_CONTEXT ? 0 : found;
    }
    return found;
}

bool lf_waits_for_work(const lf_stack_tree *tree, const lf_traits *traits, uint32_t stack) {
    lf_traits caller = pop(tree, traits, &stack);
    if (!(caller & LF_TRAIT_PRIMITIVE)) {
        return caller & LF_TRAIT_WAITS_FOR_WORK;
    }
    while (caller & LF_TRAIT_PRIMITIVE) {
        caller = pop(tree, traits, &stack);
    }
    /* Otherwise, the wait is idle if it is in the thread's own main function. */
    lf_traits starter = pop(tree, traits, &stack);
    return caller & LF_TRAIT_DISPATCHER || !starter || starter & LF_TRAIT_STARTS_THREAD;
}
