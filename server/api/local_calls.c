#include "api/local_calls.h"

#include "api/routes.h"
#include "base/fork_gate.h"

/* How much of a profile is encoded before the others get their turn. */
enum { CHUNK = 16 << 10, CHUNKS_A_TURN = 16 };

static void route(lf_call *call) {
    lf_request request = {.method = call->words.data, .may_wait = true, .is_local = true};
    request.path = lf_word_after(request.method);
    const char *end = call->words.data + call->words.size;
    for (const char *name = lf_word_after(request.path); name < end;) {
        const char *value = lf_word_after(name);
        lf_parameters_add(&request.parameters, name, value);
        name = lf_word_after(value);
    }
    lf_buffer_rewind(&call->body, 0); /* an owner that is gone may have begun to answer */
    lf_routes_answer(&request, call->reply);
}

static void free_reply(lf_call *call) {
    lf_reply_release(call->reply);
    lf_free(&call->queue->budget, call->reply);
}

/* True once the body is whole, or cannot be. */
static bool copy_body(lf_call *call, const lf_reply *reply) {
    if (!reply->encoder) {
        lf_buffer_append(&call->body, reply->body.data, reply->body.size);
        return true;
    }
    for (int i = 0; i < CHUNKS_A_TURN && !reply->profiler->pausing; i++) {
        char chunk[CHUNK];
        lf_allow_forks(true);
        size_t size = lf_encoder_read(reply->encoder, chunk, sizeof chunk);
        lf_buffer_append(&call->body, chunk, size);
        lf_allow_forks(false);
        if (size < sizeof chunk || call->body.failed) {
            return true;
        }
    }
    return false;
}

static bool advance(void *context, lf_call *call) {
    lf_profiler *profiler = context;
    if (call->cancelled || profiler->pausing) {
        return call->cancelled;
    }
    lf_reply *reply = call->reply;
    if (!reply) {
        if (!(call->reply = reply = lf_alloc(&call->queue->budget, sizeof *reply))) {
            call->body.failed = true;
            return true;
        }
        call->free_reply = free_reply;
        lf_reply_init(reply, profiler);
        route(call);
    } else if (reply->is_pending && lf_reply_ready_at(reply) <= lf_clock_now()) {
        route(call);
    }
    call->status = reply->status;
    return !reply->is_pending && (!strcmp(call->words.data, "HEAD") || copy_body(call, reply));
}

void lf_local_calls_turn(lf_call_queue *queue, lf_profiler *profiler) {
    lf_call_queue_visit(queue, advance, profiler);
}

static bool watch_call(void *poll_set, lf_call *call) {
    lf_poll_set_until(poll_set,
                      call->cancelled || !call->reply ? 0 : lf_reply_ready_at(call->reply));
    return false;
}

void lf_local_calls_watch(lf_call_queue *queue, lf_poll_set *poll_set) {
    lf_call_queue_visit(queue, watch_call, poll_set);
}
