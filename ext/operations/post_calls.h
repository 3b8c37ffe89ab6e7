/* Writes calls to the scoreboard, for the program's threads. All but the first three functions need
 * the scoreboard's lock, under which nothing may wait, or run Python. */
#ifndef LF_OPERATIONS_POST_CALLS_H
#define LF_OPERATIONS_POST_CALLS_H

#include "operations/label_pairs.h"

/* Call it before any other function. Calling it again is harmless. */
void lf_post_prepare(void);

void lf_post_lock(void);
void lf_post_unlock(void);

typedef struct {
    lf_call_ref ref;
    int64_t start_ns;
    uint32_t generation; /* of the process; 0 once the call is over */
} lf_posted_call;

typedef enum {
    LF_BY_USER,
    LF_BY_REQUEST,
    LF_BY_JOB,
    LF_BY_BOTH, /* the user and an integration */
} lf_call_origin;

/* `task` is as in a slot. */
lf_posted_call lf_post_begin(uint16_t name, lf_call_origin origin, uintptr_t task);

/* Whether `other` is the user's call where this one would be an integration's, or the reverse, with
 * the same name. It then stands for both, once. */
bool lf_post_merge(lf_call_ref other, uint16_t name, lf_call_origin origin);

/* Gives the innermost call the trace of these labels, unless it has one. */
void lf_post_trace(const lf_labels *labels);

void lf_post_rename(lf_posted_call *call, uint16_t name, uintptr_t task);

/* Does nothing for a call that is over, or that began before this process was forked. */
void lf_post_end(lf_posted_call *call, bool counts);

#endif
