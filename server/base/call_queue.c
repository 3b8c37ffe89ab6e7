#include "base/call_queue.h"

#include "base/thread.h"

void lf_call_queue_init(lf_call_queue *queue, lf_waker *waker) {
    *queue = (lf_call_queue){.waker = waker, .lock = PTHREAD_MUTEX_INITIALIZER};
    lf_budget_init(&queue->budget, SIZE_MAX / 2);
    lf_thread_init_condition(&queue->answered);
}

static bool is_cancelled(void *unused, lf_call *call) {
    (void)unused;
    return call->cancelled;
}

void lf_call_queue_destroy(lf_call_queue *queue) {
    lf_call_queue_visit(queue, is_cancelled, NULL);
    pthread_cond_destroy(&queue->answered);
    pthread_mutex_destroy(&queue->lock);
}

static void destroy(lf_call *call) {
    lf_buffer_release(&call->words);
    lf_buffer_release(&call->body);
    lf_free(&call->queue->budget, call);
}

/* The link that points to `call`; for NULL, the end. Under the lock. */
static lf_call **link_to(lf_call_queue *queue, const lf_call *call) {
    lf_call **link = &queue->first;
    while (*link && *link != call) {
        link = &(*link)->next;
    }
    return link;
}

/* Takes over `words`. */
static lf_call *submit(lf_call_queue *queue, lf_buffer words) {
    lf_call *call = words.failed ? NULL : lf_alloc(&queue->budget, sizeof *call);
    if (!call) {
        lf_buffer_release(&words);
        return NULL;
    }
    *call = (lf_call){.queue = queue, .words = words, .body.budget = &queue->budget};
    pthread_mutex_lock(&queue->lock);
    *link_to(queue, NULL) = call;
    call->id = ++queue->count;
    queue->unanswered++;
    pthread_mutex_unlock(&queue->lock);
    lf_waker_wake(queue->waker);
    return call;
}

static void add_pair(lf_buffer *words, const char *first, const char *second) {
    lf_buffer_append(words, first, strlen(first) + 1);
    lf_buffer_append(words, second, strlen(second) + 1);
}

lf_call *lf_call_queue_submit(lf_call_queue *queue, const char *method, const char *path,
                              const lf_parameter *parameters, size_t count) {
    lf_buffer words = {.budget = &queue->budget};
    add_pair(&words, method, path);
    for (size_t i = 0; i < count; i++) {
        add_pair(&words, parameters[i].name, parameters[i].value);
    }
    return submit(queue, words);
}

lf_call *lf_call_queue_submit_words(lf_call_queue *queue, lf_bytes words) {
    size_t count = 0;
    for (size_t i = 0; i < words.size; i++) {
        count += !words.data[i];
    }
    if (!count || count % 2 || words.data[words.size - 1]) {
        return NULL;
    }
    lf_buffer copy = {.budget = &queue->budget};
    lf_buffer_append(&copy, words.data, words.size);
    return submit(queue, copy);
}

bool lf_call_wait(lf_call *call, lf_time timeout) {
    lf_call_queue *queue = call->queue;
    const lf_time longest = LF_SECOND * 86400 * 365;
    struct timespec deadline = lf_clock_deadline(lf_clock_now() + lf_time_min(timeout, longest));
    pthread_mutex_lock(&queue->lock);
    int error = 0;
    while (!call->answered && timeout && !error) {
        error = pthread_cond_timedwait(&queue->answered, &queue->lock, &deadline);
    }
    bool answered = call->answered;
    pthread_mutex_unlock(&queue->lock);
    return answered;
}

lf_bytes lf_out_of_memory_body(void) {
    return lf_bytes_of("{\"error\":{\"code\":\"out_of_memory\",\"message\":\"there is no memory "
                       "for the reply: try again, or raise --profiler-memory\"}}");
}

unsigned lf_call_reply(const lf_call *call, lf_bytes *body) {
    if (call->body.failed) {
        *body = lf_out_of_memory_body();
        return 503;
    }
    *body = (lf_bytes){call->body.data ? call->body.data : "", call->body.size};
    return call->status;
}

void lf_call_free(lf_call *call) {
    if (!call) {
        return;
    }
    lf_call_queue *queue = call->queue;
    pthread_mutex_lock(&queue->lock);
    bool answered = call->answered;
    call->cancelled = true;
    pthread_mutex_unlock(&queue->lock);
    if (answered) {
        destroy(call);
    } else {
        lf_waker_wake(queue->waker);
    }
}

static void finish(lf_call_queue *queue, lf_call *call) {
    if (call->reply) {
        call->free_reply(call);
    }
    pthread_mutex_lock(&queue->lock);
    *link_to(queue, call) = call->next;
    queue->unanswered--;
    call->answered = true;
    bool cancelled = call->cancelled;
    pthread_cond_broadcast(&queue->answered);
    pthread_mutex_unlock(&queue->lock);
    if (cancelled) {
        destroy(call);
    }
}

void lf_call_queue_visit(lf_call_queue *queue, bool (*visit)(void *context, lf_call *call),
                         void *context) {
    lf_call *const *link = &queue->first;
    for (size_t left = queue->unanswered; left; left--) {
        pthread_mutex_lock(&queue->lock);
        lf_call *call = *link;
        pthread_mutex_unlock(&queue->lock);
        if (visit(context, call)) {
            finish(queue, call);
        } else {
            link = &call->next;
        }
    }
}
