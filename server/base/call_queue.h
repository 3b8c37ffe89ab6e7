/* Requests from inside the process, on their way to the server thread and back. */
#ifndef LF_BASE_CALL_QUEUE_H
#define LF_BASE_CALL_QUEUE_H

#include "base/buffer.h"
#include "base/waker.h"

typedef struct {
    const char *name;
    const char *value;
} lf_parameter;

typedef struct lf_call {
    struct lf_call_queue *queue;
    struct lf_call *next;
    uint64_t id;
    lf_buffer words; /* method, path, then names and values, each with its terminator */

    /* Both are set under the lock, and whichever side comes second frees the call. */
    bool answered;
    atomic_bool cancelled;

    unsigned status;
    lf_buffer body;

    /* While this process answers it: the reply so far, and what frees that. */
    void *reply;
    void (*free_reply)(struct lf_call *call);

    /* While it is forwarded to another process: on which connection, and when that last spoke. */
    uint64_t connection;
    lf_time heard_at;
} lf_call;

typedef struct lf_call_queue {
    lf_waker *waker;
    lf_budget budget; /* unlimited: a call is its caller's data */

    pthread_mutex_t lock;
    pthread_cond_t answered;
    lf_call *first; /* callers append under the lock, and only the server removes */
    uint64_t count;
    atomic_size_t unanswered;
} lf_call_queue;

void lf_call_queue_init(lf_call_queue *queue, lf_waker *waker);

/* Every call must have been freed by its caller. */
void lf_call_queue_destroy(lf_call_queue *queue);

/* --- Any thread --- */

/* Copies its arguments. NULL without memory. */
lf_call *lf_call_queue_submit(lf_call_queue *queue, const char *method, const char *path,
                              const lf_parameter *parameters, size_t count);

/* The same from a call's `words`. Also NULL if they are malformed. */
lf_call *lf_call_queue_submit_words(lf_call_queue *queue, lf_bytes words);

/* True once the reply is whole. */
bool lf_call_wait(lf_call *call, lf_time timeout);

/* After a true wait: the HTTP status, and a body that lasts as long as the call. The body is the
 * caller's data, so it is outside the memory limit. */
unsigned lf_call_reply(const lf_call *call, lf_bytes *body);

/* Cancels the call if it is not answered yet. Never waits for the server thread. Accepts NULL. */
void lf_call_free(lf_call *call);

/* The body of a 503 that takes no memory to make. */
lf_bytes lf_out_of_memory_body(void);

/* --- Server thread --- */

/* Visits the calls that are here now, so that eager callers cannot keep the sockets waiting.
 * `visit` returns true once it has answered the call, or has found it cancelled. */
void lf_call_queue_visit(lf_call_queue *queue, bool (*visit)(void *context, lf_call *call),
                         void *context);

#endif
