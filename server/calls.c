#include "calls.h"

#include "routes/routes.h"

/* How much of a profile is encoded before the others get their turn. */
enum { CHUNK = 16 << 10, CHUNKS_A_TURN = 16 };

struct lf_call {
    lf_calls *calls;
    lf_call *next;

    /* Whichever side comes second frees the call. Both are set under the lock. */
    bool answered;
    atomic_bool cancelled;

    lf_buffer words; /* method, path, then names and values, each with its terminator */
    bool routed;
    lf_reply reply;
    unsigned status;
    lf_buffer body;
};

void lf_calls_init(lf_calls *calls, lf_profiler *profiler, lf_bell *bell) {
    *calls = (lf_calls){.profiler = profiler, .bell = bell, .lock = PTHREAD_MUTEX_INITIALIZER};
    lf_budget_init(&calls->budget, SIZE_MAX / 2);
    lf_thread_init_condition(&calls->answered);
}

void lf_calls_destroy(lf_calls *calls) {
    const atomic_bool pausing = false;
    lf_calls_turn(calls, &pausing);
    pthread_cond_destroy(&calls->answered);
    pthread_mutex_destroy(&calls->lock);
}

static void destroy(lf_call *call) {
    lf_buffer_release(&call->words);
    lf_buffer_release(&call->body);
    lf_free(&call->calls->budget, call);
}

static void add_word(lf_call *call, const char *word) {
    lf_buffer_append(&call->words, word, strlen(word) + 1);
}

static const char *word_after(const char *word) {
    return word + strlen(word) + 1;
}

/* The link that points to `call`; for NULL, the end. Under the lock. */
static lf_call **link_to(lf_calls *calls, const lf_call *call) {
    lf_call **link = &calls->first;
    while (*link && *link != call) {
        link = &(*link)->next;
    }
    return link;
}

lf_call *lf_calls_submit(lf_calls *calls, const char *method, const char *path,
                         const lf_parameter *parameters, size_t count) {
    lf_call *call = lf_alloc(&calls->budget, sizeof *call);
    if (!call) {
        return NULL;
    }
    call->calls = calls;
    call->words.budget = call->body.budget = &calls->budget;
    add_word(call, method);
    add_word(call, path);
    for (size_t i = 0; i < count; i++) {
        add_word(call, parameters[i].name);
        add_word(call, parameters[i].value);
    }
    if (call->words.failed) {
        destroy(call);
        return NULL;
    }
    pthread_mutex_lock(&calls->lock);
    *link_to(calls, NULL) = call;
    calls->unanswered++;
    pthread_mutex_unlock(&calls->lock);
    lf_bell_ring(calls->bell);
    return call;
}

bool lf_call_wait(lf_call *call, lf_time timeout) {
    lf_calls *calls = call->calls;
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
    if (call->body.failed) {
        *body = lf_reply_out_of_memory();
        return 503;
    }
    *body = (lf_bytes){call->body.data ? call->body.data : "", call->body.size};
    return call->status;
}

void lf_call_free(lf_call *call) {
    if (!call) {
        return;
    }
    lf_calls *calls = call->calls;
    pthread_mutex_lock(&calls->lock);
    bool answered = call->answered;
    call->cancelled = true;
    pthread_mutex_unlock(&calls->lock);
    if (answered) {
        destroy(call);
    } else {
        lf_bell_ring(calls->bell);
    }
}

static void route(lf_call *call) {
    lf_request request = {.method = call->words.data, .may_wait = true};
    request.path = word_after(request.method);
    const char *end = call->words.data + call->words.size;
    for (const char *name = word_after(request.path); name < end;) {
        const char *value = word_after(name);
        lf_parameters_add(&request.parameters, name, value);
        name = word_after(value);
    }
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
    call->status = reply->status;
    if (!strcmp(call->words.data, "HEAD")) {
        return true;
    }
    if (!reply->encoder) {
        lf_buffer_append(&call->body, reply->body.data, reply->body.size);
        return true;
    }
    for (int i = 0; i < CHUNKS_A_TURN; i++) {
        char chunk[CHUNK];
        size_t size = lf_encoder_read(reply->encoder, chunk, sizeof chunk);
        lf_buffer_append(&call->body, chunk, size);
        if (size < sizeof chunk || call->body.failed) {
            return true;
        }
    }
    return false;
}

static void finish(lf_calls *calls, lf_call *call) {
    lf_reply_release(&call->reply);
    pthread_mutex_lock(&calls->lock);
    *link_to(calls, call) = call->next;
    calls->unanswered--;
    call->answered = true;
    bool cancelled = call->cancelled;
    pthread_cond_broadcast(&calls->answered);
    pthread_mutex_unlock(&calls->lock);
    if (cancelled) {
        destroy(call);
    }
}

static lf_call *follow(lf_calls *calls, lf_call *const *link) {
    pthread_mutex_lock(&calls->lock);
    lf_call *call = *link;
    pthread_mutex_unlock(&calls->lock);
    return call;
}

void lf_calls_watch(lf_calls *calls, lf_watch *watch) {
    for (lf_call *call = follow(calls, &calls->first); call; call = follow(calls, &call->next)) {
        lf_watch_until(watch, call->cancelled ? 0 : lf_reply_ready_at(&call->reply));
    }
}

void lf_calls_turn(lf_calls *calls, const atomic_bool *pausing) {
    /* Only those that are here now: eager callers must not keep the sockets waiting. */
    lf_call *const *link = &calls->first;
    for (size_t left = calls->unanswered; left && !*pausing; left--) {
        lf_call *call = follow(calls, link);
        if (call->cancelled || advance(call)) {
            finish(calls, call);
        } else {
            link = &call->next;
        }
    }
}
