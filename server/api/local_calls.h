/* Requests from inside the process, on their way to the server thread and back.
 * The callers' side is the `lf_call` part of server.h. */
#ifndef LF_API_LOCAL_CALLS_H
#define LF_API_LOCAL_CALLS_H

#include "base/waker.h"
#include "profiler/profiler.h"

/* What there is to a call for whoever answers it in place of the routes. */
typedef struct {
    uint64_t id;
    lf_buffer words; /* method, path, then names and values, each with its terminator */
    atomic_bool cancelled;
    unsigned status;
    lf_buffer body;

    /* For that one's own use. */
    uint64_t link;
    lf_time heard_at;
} lf_local_call;

typedef struct lf_call_queue {
    lf_profiler *profiler;
    lf_waker *waker;
    lf_budget budget; /* unlimited: a call is its caller's data */

    pthread_mutex_t lock;
    pthread_cond_t answered;
    lf_call *first; /* callers append under the lock, and only the server removes */
    uint64_t count;
    atomic_size_t unanswered;
} lf_call_queue;

void lf_call_queue_init(lf_call_queue *calls, lf_profiler *profiler, lf_waker *waker);

/* Every call must have been freed by its caller. */
void lf_call_queue_destroy(lf_call_queue *calls);

/* Any thread. */
lf_call *lf_call_queue_submit(lf_call_queue *calls, const char *method, const char *path,
                              const lf_parameter *parameters, size_t count);

/* --- Server thread --- */

/* A call of another process. NULL without memory, or if the words make no call. */
lf_call *lf_call_queue_submit_words(lf_call_queue *calls, lf_bytes words);

/* In place of the next two: `visit` returns true once it has answered, or the call is cancelled. */
void lf_call_queue_visit(lf_call_queue *calls, bool (*visit)(void *context, lf_local_call *errand),
                         void *context);

void lf_call_queue_watch(lf_call_queue *calls, lf_poll_set *watch);

/* Takes each call one step on, until `pausing` is set. */
void lf_call_queue_turn(lf_call_queue *calls, const atomic_bool *pausing);

#endif
