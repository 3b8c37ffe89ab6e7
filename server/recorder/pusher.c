#include "recorder/pusher.h"

#include "base/fork_gate.h"
#include "base/hash.h"
#include "base/io_job.h"
#include "formats/gzip.h"
#include "profiler/whole_profile.h"
#include "recorder/push_rules.h"

#include <stdio.h>
#include <unistd.h>

#define PERIOD (10 * LF_SECOND)
#define REQUEST_TIMEOUT (10 * LF_SECOND)
#define EXIT_TIMEOUT LF_SECOND

/* A pause lets a request reach this age. A host that forks all the time would cancel every one, so
 * after several the next may take longer. */
#define USUAL_GRACE (250 * LF_MILLISECOND)
#define LONG_GRACE LF_SECOND
#define TIME_TO_CANCEL (200 * LF_MILLISECOND)
#define TIME_TO_REACH_GATE (500 * LF_MILLISECOND)

enum { MAX_QUEUED = 6, MEMORY_SHARE = 8, MOST_CANCELLED = 3, CHUNK = 16 << 10 };

/* A receiver that has taken this many in a row may cost a line again. */
enum { PUSHES_TO_RECOVER = 6 };

/* All that the job's thread uses. */
typedef struct {
    lf_io_job job;
    lf_fork_gate gate;
    lf_http_post post;
    lf_buffer body; /* while it is being sent or waits for another try; else empty */
} push_request;

struct lf_pusher {
    lf_profiler *profiler;
    lf_recorder *recorder;
    lf_thread *account;
    lf_push_options wanted;

    lf_time from;       /* where the next window begins, a whole second of the timeline */
    lf_time sampled_at; /* when sampling was last seen on; there is news if that is from `from` */
    bool has_taken_rest;
    lf_time due;
    lf_collection collection;

    lf_buffer queue[MAX_QUEUED]; /* compressed bodies, oldest first */
    unsigned queued;

    push_request request;
    bool is_sending;
    bool has_hung;        /* it has been waited for in vain, and is not again */
    bool has_missed_gate; /* likewise by a fork */
    lf_time retry_at;
    lf_time throttled_until; /* by the receiver's word, which holds at an exit too */
    unsigned failures;       /* in a row */
    unsigned cancelled;      /* likewise */
    unsigned to_recover;
};

lf_pusher *lf_pusher_new(lf_profiler *profiler, lf_recorder *recorder, lf_thread *account) {
    lf_pusher *self = lf_alloc(&profiler->client_budget, sizeof *self);
    if (self) {
        self->profiler = self->collection.profiler = profiler;
        self->recorder = recorder;
        self->account = account;
        lf_fork_gate_init(&self->request.gate);
    }
    return self;
}

static void warn(lf_pusher *self, const char *cause) {
    char *note = self->profiler->push_note;
    (void)snprintf(note, sizeof self->profiler->push_note, "cannot push to %s: %s",
                   self->wanted.shown_url, cause);
    if (!self->to_recover) {
        lf_recorder_warn(self->recorder, note);
    }
    self->to_recover = PUSHES_TO_RECOVER;
}

static lf_time whole_second(lf_time time) {
    return time / LF_SECOND * LF_SECOND;
}

/* --- The queue --- */

static lf_buffer dequeue(lf_pusher *self) {
    lf_buffer oldest = self->queue[0];
    memmove(self->queue, self->queue + 1, --self->queued * sizeof *self->queue);
    return oldest;
}

static bool has_retry(const lf_pusher *self) {
    return self->request.body.size && !self->is_sending;
}

static void lose_oldest(lf_pusher *self) {
    if (has_retry(self)) {
        lf_buffer_release(&self->request.body);
    } else {
        lf_buffer oldest = dequeue(self);
        lf_buffer_release(&oldest);
    }
    self->profiler->pushes_lost++;
}

static bool is_full(const lf_pusher *self, size_t more) {
    size_t size = more + self->request.body.capacity;
    for (unsigned i = 0; i < self->queued; i++) {
        size += self->queue[i].capacity;
    }
    return self->queued + (self->request.body.size > 0) >= MAX_QUEUED ||
           size > self->profiler->answer_budget.limit / MEMORY_SHARE;
}

static bool has_waiting(const lf_pusher *self) {
    return self->queued || has_retry(self);
}

static size_t read_encoder(void *encoder, char *out, size_t capacity) {
    return lf_encoder_read(encoder, out, capacity);
}

static bool encode(lf_pusher *self, const lf_query_scope *scope, lf_buffer *body) {
    lf_encoder *encoder = NULL;
    lf_profiler_make_room(self->profiler);
    lf_make_encoder(&self->collection, scope, &(lf_encoding){.format = LF_FORMAT_OTLP}, NULL,
                    &encoder);
    lf_collection_release(&self->collection);
    lf_gzip *gzip = encoder ? lf_gzip_new(body->budget, read_encoder, encoder) : NULL;
    bool were_allowed = lf_allow_forks(true);
    for (size_t size = CHUNK; gzip && size == CHUNK && !body->failed;) {
        char chunk[CHUNK];
        size = lf_gzip_read(gzip, chunk, CHUNK);
        lf_buffer_append(body, chunk, size);
    }
    lf_allow_forks(were_allowed);
    lf_gzip_free(gzip);
    lf_encoder_free(encoder);
    return body->size && !body->failed;
}

static const lf_query pushed = {
    .mode = LF_MODE_ALL, .has_links = true, .has_whole_heap = true, .has_from = true};

/* After the collection. A window is rounded outward, so its bounds are given from just inside. */
static void enqueue_window(lf_pusher *self, lf_time to, bool is_open) {
    lf_query_scope scope = {.query = pushed};
    lf_time skew = lf_clock_skew();
    scope.query.from = self->from + skew + LF_MILLISECOND;
    scope.query.to = to + skew - LF_MILLISECOND;
    scope.query.has_to = !is_open;
    self->from = to;
    lf_buffer body = {.budget = &self->profiler->answer_budget};
    if (!encode(self, &scope, &body)) {
        lf_buffer_release(&body);
        self->profiler->pushes_lost++;
        warn(self, "too little of the profiler's memory is free");
        return;
    }
    while (has_waiting(self) && is_full(self, body.capacity)) {
        lose_oldest(self);
    }
    self->queue[self->queued++] = body;
}

static bool has_news(const lf_pusher *self) {
    return *self->wanted.url && !self->has_taken_rest && self->sampled_at >= self->from;
}

static void follow_sampling(lf_pusher *self) {
    if (*self->wanted.url && self->profiler->sampling) {
        lf_time now = lf_clock_now();
        if (!has_news(self)) {
            self->from = lf_time_max(self->from, whole_second(self->profiler->resumed_at));
            self->due = now + PERIOD;
        }
        self->sampled_at = now;
    } else if (has_news(self)) {
        self->sampled_at = lf_time_max(self->sampled_at, self->profiler->stopped_at);
    }
}

/* --- Requests --- */

static void send_request(void *argument) {
    push_request *request = argument;
    lf_fork_gate_enter(&request->gate);
    lf_http_post_send(&request->post);
    lf_allow_forks(true);
}

static void retry_later(lf_pusher *self, lf_time retry_after) {
    lf_time now = lf_clock_now();
    self->throttled_until = now + retry_after;
    self->retry_at = now + lf_push_backoff(++self->failures, retry_after,
                                           lf_hash_word((uint64_t)now, (uint64_t)getpid()));
}

static void begin_request(lf_pusher *self) {
    push_request *request = &self->request;
    request->body = request->body.size ? request->body : dequeue(self);
    request->post.to = self->wanted;
    request->post.body = (lf_bytes){request->body.data, request->body.size};
    request->post.timeout = REQUEST_TIMEOUT;
    request->post.cancel = false;
    self->has_hung = self->has_missed_gate = false;
    self->is_sending =
        lf_io_job_start_unshared(&request->job, "liveflame-push", send_request, request);
    if (!self->is_sending) {
        warn(self, "no thread can be started");
        retry_later(self, 0);
    }
}

static void warn_of_reply(lf_pusher *self, const lf_http_post *post) {
    char cause[80];
    (void)snprintf(cause, sizeof cause, "it answered %ld%s", post->status,
                   post->status / 100 == 2 ? ", but rejected some of the profiles"
                   : post->status == 404   ? ": does it take profiles, over HTTP?"
                                           : "");
    warn(self, post->status ? cause : post->error);
}

/* True if no request is under way any more. */
static bool end_request(lf_pusher *self) {
    push_request *request = &self->request;
    if (!self->is_sending || !lf_io_job_is_over(&request->job)) {
        return !self->is_sending;
    }
    self->is_sending = false;
    self->account->earlier_cpu_ns += atomic_exchange(&request->job.thread.earlier_cpu_ns, 0);
    lf_push_verdict verdict = lf_push_judge(&request->post);
    self->cancelled = request->post.cancel && !request->post.status ? self->cancelled + 1 : 0;
    if (verdict == LF_PUSH_ACCEPTED) {
        self->profiler->pushes++;
        *self->profiler->push_note = '\0';
        self->to_recover -= self->to_recover > 0;
    } else if (!self->cancelled || self->cancelled > MOST_CANCELLED) {
        warn_of_reply(self, &request->post);
    }
    if (verdict == LF_PUSH_RETRY) {
        retry_later(self, request->post.retry_after);
    } else {
        self->profiler->pushes_lost += verdict == LF_PUSH_REFUSED;
        self->failures = 0;
        lf_buffer_release(&request->body);
    }
    return true;
}

/* Waits until the request is `age` old, and then cancels it. */
static void cut_short(lf_pusher *self, lf_time age) {
    lf_io_job *job = &self->request.job;
    lf_pusher_finish_fork(self);
    if (!self->has_hung && !lf_io_job_wait(job, age)) {
        self->request.post.cancel = true;
        self->has_hung = !lf_io_job_wait(job, lf_clock_now() - job->started_at + TIME_TO_CANCEL);
    }
}

void lf_pusher_watch(const lf_pusher *self, lf_poll_set *poll_set) {
    if (has_news(self)) {
        lf_poll_set_until(poll_set,
                          lf_time_max(self->due, lf_collection_ready_at(&self->collection)));
    }
    lf_io_job_watch(&self->request.job, poll_set);
    if (!self->request.job.thread.started && (self->is_sending || has_waiting(self))) {
        lf_poll_set_until(poll_set, self->is_sending ? 0 : self->retry_at);
    }
}

void lf_pusher_turn(lf_pusher *self) {
    follow_sampling(self);
    if (has_news(self) && lf_clock_now() >= self->due &&
        lf_collect_for(&self->collection, &pushed)) {
        lf_time settled = lf_store_settled(self->profiler->store);
        self->due = lf_clock_now() + PERIOD;
        if (settled > self->from) {
            enqueue_window(self, settled, false);
        }
        lf_collection_release(&self->collection);
    }
    if (end_request(self) && has_waiting(self) && lf_clock_now() >= self->retry_at) {
        begin_request(self);
    }
}

void lf_pusher_take_rest(lf_pusher *self) {
    follow_sampling(self);
    lf_collection_release(&self->collection);
    if (has_news(self)) {
        while (!lf_collect_for(&self->collection, &pushed)) {
            lf_collection_wait(&self->collection);
        }
        enqueue_window(self, whole_second(lf_clock_now()) + LF_SECOND, true);
    }
    self->has_taken_rest = true;
}

void lf_pusher_go_on(lf_pusher *self) {
    self->has_taken_rest = false;
}

void lf_pusher_flush(lf_pusher *self) {
    lf_time deadline = lf_clock_now() + EXIT_TIMEOUT;
    /* One more try at once, though it was to be later; but none after that has failed. */
    for (bool has_tried = false; self->is_sending || has_waiting(self);) {
        if (self->is_sending) {
            cut_short(self, deadline - self->request.job.started_at);
        }
        if (!end_request(self) || !has_waiting(self) || lf_clock_now() >= deadline ||
            lf_clock_now() < (has_tried ? self->retry_at : self->throttled_until)) {
            break;
        }
        self->retry_at = 0;
        begin_request(self);
        has_tried = true;
    }
    if (has_waiting(self) && !self->to_recover) {
        warn(self, "no reply came in time");
    }
    while (has_waiting(self)) {
        lose_oldest(self);
    }
}

void lf_pusher_configure(lf_pusher *self, const lf_push_options *wanted) {
    if (!memcmp(wanted, &self->wanted, sizeof *wanted)) {
        return;
    }
    lf_pusher_take_rest(self);
    lf_pusher_flush(self);
    lf_pusher_go_on(self);
    self->wanted = *wanted;
    self->from = whole_second(lf_clock_now());
    self->sampled_at = self->retry_at = self->throttled_until = 0;
    self->failures = self->cancelled = self->to_recover = 0;
    self->profiler->is_pushing = *wanted->url;
    *self->profiler->push_note = '\0';
}

void lf_pusher_pause(lf_pusher *self) {
    cut_short(self,
              self->cancelled % (MOST_CANCELLED + 1) == MOST_CANCELLED ? LONG_GRACE : USUAL_GRACE);
}

void lf_pusher_prepare_fork(lf_pusher *self) {
    if (self->request.job.thread.started) {
        lf_time deadline = lf_clock_now() + (self->has_missed_gate ? 0 : TIME_TO_REACH_GATE);
        self->has_missed_gate = !lf_fork_gate_hold(&self->request.gate, deadline);
    }
}

void lf_pusher_finish_fork(lf_pusher *self) {
    lf_fork_gate_release(&self->request.gate);
}

bool lf_pusher_is_sending(const lf_pusher *self) {
    return self->request.job.thread.tid;
}

void lf_pusher_free(lf_pusher *self) {
    if (!self) {
        return;
    }
    lf_collection_release(&self->collection);
    cut_short(self, 0);
    bool is_over = end_request(self);
    while (has_waiting(self)) {
        lose_oldest(self);
    }
    if (is_over) {
        lf_free(&self->profiler->client_budget, self);
    }
}
