#include "sampler/tasks/delegates.h"

#include "python/context_labels.h"
#include "python/frame_match.h"
#include "sampler/tasks/tasks.h"

static const struct {
    const char *file, *function;
    lf_delegate delegate;
    const char *callee_file; /* empty for any */
} handovers[] = {
    {"/asyncio/threads.py", "to_thread", LF_THREAD_DELEGATE, ""},
    {"/anyio/to_thread.py", "run_sync", LF_THREAD_DELEGATE, ""},
    {"/trio/_threads.py", "to_thread_run_sync", LF_THREAD_DELEGATE, ""},
    {"/asgiref/sync.py", "__call__", LF_THREAD_DELEGATE, ""},
    {"/asyncio/tasks.py", "_wait", LF_FUTURE_DELEGATE, ""},
    {"/asyncio/taskgroups.py", "__aexit__", LF_TASK_DELEGATE, ""},
    {"/anyio/_backends/_asyncio.py", "__aexit__", LF_TASK_DELEGATE, ""},
    {"/starlette/middleware/base.py", "call_next", LF_TASK_DELEGATE, ""},
    {"/starlette/middleware/base.py", "body_stream", LF_TASK_DELEGATE, ""},
    {"/starlette/middleware/base.py", "send_no_error", LF_TASK_DELEGATE, ""},
    /* It waits for the end of the reply. With another callee it reads the request. */
    {"/starlette/middleware/base.py", "wrap", LF_TASK_DELEGATE, "/anyio/_backends/_asyncio.py"},
    {"/starlette/middleware/wsgi.py", "sender", LF_TASK_DELEGATE, ""},
    {"/starlette/responses.py", "listen_for_disconnect", LF_TASK_DELEGATE, ""},
    {"/django/core/handlers/asgi.py", "listen_for_disconnect", LF_TASK_DELEGATE, ""},
};

/* A handover to a thread outranks the way it waits: anyio's goes through asyncio.wait. */
lf_delegate lf_delegate_of(const lf_locations *locations, const lf_task_probe *probe) {
    /* Each of Starlette's middlewares adds three frames to a wait for the client. */
    enum { INNERMOST = 24 };
    const lf_stacks *tree = &locations->chains.tree;
    uint32_t chain = lf_location_at(locations, probe->location)->key.chain;
    lf_delegate found = probe->task.awaits_thread ? LF_THREAD_DELEGATE : LF_NO_DELEGATE;
    const char *callee_file = "";
    for (int depth = 0; chain != LF_NONE && depth < INNERMOST && found != LF_THREAD_DELEGATE;
         depth++) {
        const lf_node *node = lf_stacks_node(tree, chain);
        lf_frame frame = lf_stacks_frame(tree, node->frame);
        lf_bytes function = lf_bytes_of(frame.function);
        for (size_t i = 0; i < sizeof handovers / sizeof *handovers; i++) {
            if (lf_name_ends_with(function, handovers[i].function) &&
                lf_name_ends_with(lf_bytes_of(frame.file), handovers[i].file) &&
                lf_name_ends_with(lf_bytes_of(callee_file), handovers[i].callee_file)) {
                found = handovers[i].delegate;
            }
        }
        callee_file = frame.file;
        chain = node->parent;
    }
    return found;
}

static void add_calls(lf_helpers *helpers, const lf_shared_thread *thread,
                      const lf_call_ref calls[LF_MAX_NESTING]) {
    for (size_t i = 0; i < LF_MAX_NESTING && calls[i].serial; i++) {
        /* A call ends with the start of its reply, but a stream or a background task goes on. */
        const lf_slot *slot = lf_slot_of(lf_py_scoreboard, calls[i]);
        if (slot ? slot->tid != thread->tid : !lf_tasks_thread_has_loop(thread)) {
            uint32_t bit = calls[i].serial % LF_HELPER_BITS;
            helpers->bits[bit / 64] |= (uint64_t)1 << bit % 64;
        }
    }
}

bool lf_helpers_serve(lf_helpers *helpers, const lf_shared_state *shared, const lf_labels *labels) {
    for (size_t i = 0; !helpers->is_read && i < shared->thread_count; i++) {
        const lf_shared_thread *thread = shared->threads[i];
        if (lf_thread_was_asleep(thread)) {
            add_calls(helpers, thread, thread->tasks->calls);
        } else {
            /* Its last sample may be of an earlier call. */
            lf_labels present = lf_py_thread_labels(thread->python);
            add_calls(helpers, thread, present.calls);
        }
    }
    helpers->is_read = true;
    size_t depth = lf_labels_depth(labels);
    uint32_t bit = depth ? labels->calls[depth - 1].serial % LF_HELPER_BITS : 0;
    return depth && helpers->bits[bit / 64] >> bit % 64 & 1;
}
