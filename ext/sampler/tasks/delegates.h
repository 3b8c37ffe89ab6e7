/* Whom a suspended task has handed its work to, so that its own wait would count that time twice.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_DELEGATES_H
#define LF_SAMPLER_TASKS_DELEGATES_H

#include "sampler/tasks/probe.h"

typedef enum {
    LF_NO_DELEGATE,
    LF_THREAD_DELEGATE,
    LF_TASK_DELEGATE,
    LF_FUTURE_DELEGATE, /* a task's future, a pool's or any other */
} lf_delegate;

/* For a probe that has a location. */
lf_delegate lf_delegate_of(const lf_locations *locations, const lf_task_probe *probe);

enum { LF_HELPER_BITS = 8192 };

/* A bit for each call whose context a helper thread has: any thread but the one that began it.
 * Only calls that began thousands apart share a bit. Starts as zeros, and is good for one scan. */
typedef struct {
    uint64_t bits[LF_HELPER_BITS / 64];
    bool is_read;
} lf_helpers;

/* Whether such a thread has the innermost of these calls now. If not, what a task has handed over
 * is still queued, is done, or runs without its labels: the task's wait stands for that. */
bool lf_helpers_serve(lf_helpers *helpers, const lf_shared_state *shared, const lf_labels *labels);

#endif
