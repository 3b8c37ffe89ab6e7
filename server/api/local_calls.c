#include "api/local_calls.h"

#include "api/routes.h"

/* How much of a profile is encoded before the others get their turn. */
enum { CHUNK = 16 << 10, CHUNKS_A_TURN = 16 };

struct lf_call {
    lf_call_queue *calls;
    lf_call *next;

    /* Whichever side comes second frees the call. This and `cancelled` are set under the lock. */
    bool answered;

    lf_local_call errand;
    bool routed;
    lf_reply reply;
};

void lf_call_queue_init(lf_call_queue *calls, lf_profiler *profiler, lf_waker *waker) {
    *calls =
        (lf_call_queue){.profiler = profiler, .waker = waker, .lock = PTHREAD_MUTEX_INITIALIZER};
    lf_budget_init(&calls->budget, SIZE_MAX / 2);
    lf_thread_init_condition(&calls->answered);
}

void lf_call_queue_destroy(lf_call_queue *calls) {
    const atomic_bool pausing = false;
    lf_call_queue_turn(calls, &pausing);
    pthread_cond_destroy(&calls->answered);
    pthread_mutex_destroy(&calls->lock);
}

static void destroy(lf_call *call) {
    lf_buffer_release(&call->errand.words);
    lf_buffer_release(&call->errand.body);
    lf_free(&call->calls->budget, call);
}

static void add_word(lf_call *call, const char *word) {
    lf_buffer_append(&call->errand.words, word, strlen(word) + 1);
}

static const char *word_after(const char *word) {
    return word + strlen(word) + 1;
}

/* The link that points to `call`; for NULL, the end. Under the lock. */
static lf_call **link_to(lf_call_queue *calls, const lf_call *call) {
    lf_call **link = &calls->first;
    while (*link && *link != call) {
        link = &(*link)->next;
    }
    return link;
}

static lf_call *new_call(lf_call_queue *calls) {
    lf_call *call = lf_alloc(&calls->budget, sizeof *call);
    if (call) {
        call->calls = calls;
        call->errand.words.budget = call->errand.body.budget = &calls->budget;
    }
    return call;
}

static lf_call *submit(lf_call_queue *calls, lf_call *call) {
    if (call->errand.words.failed) {
        destroy(call);
        return NULL;
    }
    pthread_mutex_lock(&calls->lock);
    *link_to(calls, NULL) = call;
    call->errand.id = ++calls->count;
    calls->unanswered++;
    pthread_mutex_unlock(&calls->lock);
    lf_waker_wake(calls->waker);
    return call;
}

lf_call *lf_call_queue_submit(lf_call_queue *calls, const char *method, const char *path,
                              const lf_parameter *parameters, size_t count) {
    lf_call *call = new_call(calls);
    if (!call) {
        return NULL;
    }
    add_word(call, method);
    add_word(call, path);
    for (size_t i = 0; i < count; i++) {
        add_word(call, parameters[i].name);
        add_word(call, parameters[i].value);
    }
    return submit(calls, call);
}

lf_call *lf_call_queue_submit_words(lf_call_queue *calls, lf_bytes words) {
    size_t count = 0;
    for (size_t i = 0; i < words.size; i++) {
        count += !words.data[i];
    }
    lf_call *call = count && count % 2 == 0 && !words.data[words.size - 1] ? new_call(calls) : NULL;
    if (!call) {
        return NULL;
    }
    lf_buffer_append(&call->errand.words, words.data, words.size);
    return submit(calls, call);
}

bool lf_call_wait(lf_call *call, lf_time timeout) {
    lf_call_queue *calls = call->calls;
    const lf_time longest = LF_SECOND * 86400 * 365;
    struct timespec deadline =
        lf_clock_deadline(lf_clock_now() + (timeout < longest ? timeout : longest));
    pthread_mutex_lock(&calls->lock);
    int error = 0;
    while (!call->answered && !error) {
        error = pthread_cond_timedwait(&calls->answered, &calls->lock, &deadline);
    }
    bool answered = call->answered;
    pthread_mutex_unlock(&calls->lock);
    return answered;
}

unsigned lf_call_reply(const lf_call *call, lf_bytes *body) {
    if (call->errand.body.failed) {
        *body = lf_reply_out_of_memory();
        return 503;
    }
    *body =
        (lf_bytes){call->errand.body.data ? call->errand.body.data : "", call->errand.body.size};
    return call->errand.status;
}

void lf_call_free(lf_call *call) {
    if (!call) {
        return;
    }
    lf_call_queue *calls = call->calls;
    pthread_mutex_lock(&calls->lock);
    bool answered = call->answered;
    call->errand.cancelled = true;
    pthread_mutex_unlock(&calls->lock);
    if (answered) {
        destroy(call);
    } else {
        lf_waker_wake(calls->waker);
    }
}

static void route(lf_call *call) {
    lf_request request = {.method = call->errand.words.data, .may_wait = true};
    request.path = word_after(request.method);
    const char *end = call->errand.words.data + call->errand.words.size;
    for (const char *name = word_after(request.path); name < end;) {
        const char *value = word_after(name);
        lf_parameters_add(&request.parameters, name, value);
        name = word_after(value);
    }
    lf_buffer_rewind(&call->errand.body, 0); /* an owner that is gone may have begun to answer */
    lf_routes_answer(call->calls->profiler, &request, &call->reply);
    call->routed = true;
}

/* True once the body is whole, or cannot be. */
static bool advance(lf_call *call) {
    if (!call->routed) {
        route(call);
    }
    lf_reply *reply = &call->reply;
    if (!lf_reply_poll(reply)) {
        return false;
    }
    call->errand.status = reply->status;
    if (!strcmp(call->errand.words.data, "HEAD")) {
        return true;
    }
    if (!reply->encoder) {
        lf_buffer_append(&call->errand.body, reply->body.data, reply->body.size);
        return true;
    }
    for (int i = 0; i < CHUNKS_A_TURN; i++) {
        char chunk[CHUNK];
        size_t size = lf_encoder_read(reply->encoder, chunk, sizeof chunk);
        lf_buffer_append(&call->errand.body, chunk, size);
        if (size < sizeof chunk || call->errand.body.failed) {
            return true;
        }
    }
    return false;
}

static void finish(lf_call_queue *calls, lf_call *call) {
    lf_reply_release(&call->reply);
    pthread_mutex_lock(&calls->lock);
    *link_to(calls, call) = call->next;
    calls->unanswered--;
    call->answered = true;
    bool cancelled = call->errand.cancelled;
    pthread_cond_broadcast(&calls->answered);
    pthread_mutex_unlock(&calls->lock);
    if (cancelled) {
        destroy(call);
    }
}

static lf_call *follow(lf_call_queue *calls, lf_call *const *link) {
    pthread_mutex_lock(&calls->lock);
    lf_call *call = *link;
    pthread_mutex_unlock(&calls->lock);
    return call;
}

void lf_call_queue_visit(lf_call_queue *calls, bool (*visit)(void *context, lf_local_call *errand),
                         void *context) {
    lf_call *const *link = &calls->first;
    for (size_t left = calls->unanswered; left; left--) {
        lf_call *call = follow(calls, link);
        if (visit(context, &call->errand)) {
            finish(calls, call);
        } else {
            link = &call->next;
        }
    }
}

void lf_call_queue_watch(lf_call_queue *calls, lf_poll_set *watch) {
    for (lf_call *call = follow(calls, &calls->first); call; call = follow(calls, &call->next)) {
        lf_poll_set_until(watch, call->errand.cancelled ? 0 : lf_reply_ready_at(&call->reply));
    }
}

void lf_call_queue_turn(lf_call_queue *calls, const atomic_bool *pausing) {
    /* Only those that are here now: eager callers must not keep the sockets waiting. */
    lf_call *const *link = &calls->first;
    for (size_t left = calls->unanswered; left && !*pausing; left--) {
        lf_call *call = follow(calls, link);
        if (call->errand.cancelled || advance(call)) {
            finish(calls, call);
        } else {
            link = &call->next;
        }
    }
}
