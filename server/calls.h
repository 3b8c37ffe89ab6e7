/* Requests from inside the process, on their way to the server thread and back.
 * The callers' side is the `lf_call` part of server.h. */
#ifndef LF_CALLS_H
#define LF_CALLS_H

#include "bell.h"
#include "profiler.h"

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
} lf_errand;

typedef struct lf_calls {
    lf_profiler *profiler;
    lf_bell *bell;
    lf_budget budget; /* unlimited: a call is its caller's data */

    pthread_mutex_t lock;
    pthread_cond_t answered;
    lf_call *first; /* callers append under the lock, and only the server removes */
    uint64_t count;
    atomic_size_t unanswered;
} lf_calls;

void lf_calls_init(lf_calls *calls, lf_profiler *profiler, lf_bell *bell);

/* Every call must have been freed by its caller. */
void lf_calls_destroy(lf_calls *calls);

/* Any thread. */
lf_call *lf_calls_submit(lf_calls *calls, const char *method, const char *path,
                         const lf_parameter *parameters, size_t count);

/* --- Server thread --- */

/* A call of another process. NULL without memory, or if the words make no call. */
lf_call *lf_calls_submit_words(lf_calls *calls, lf_bytes words);

/* In place of the next two: `visit` returns true once it has answered, or the call is cancelled. */
void lf_calls_visit(lf_calls *calls, bool (*visit)(void *context, lf_errand *errand),
                    void *context);

void lf_calls_watch(lf_calls *calls, lf_watch *watch);

/* Takes each call one step on, until `pausing` is set. */
void lf_calls_turn(lf_calls *calls, const atomic_bool *pausing);

#endif
