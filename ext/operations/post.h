/* Writes to the board, for the program's threads. All but the first three need the board's lock,
 * under which nothing may wait, or run Python. */
#ifndef LF_OPERATIONS_POST_H
#define LF_OPERATIONS_POST_H

#include "operations/board.h"

extern lf_board lf_the_board;

/* Before any other; again is harmless. */
void lf_post_prepare(void);

void lf_post_lock(void);
void lf_post_unlock(void);

/* --- pairs.c --- */

/* The pair of this key and value, which may be any bytes; no key at all is `operation`. What is too
 * long is cut, with an ellipsis, and what is beyond a cap is `[other]`. */
uint16_t lf_post_pair(lf_bytes key, lf_bytes value);

/* Replaces the label with the pair's key, or adds it. There is always room for an operation. */
void lf_post_apply(lf_labels *labels, uint16_t pair);

/* --- post.c --- */

typedef struct {
    lf_call_ref ref;
    int64_t start_ns;
    uint32_t generation; /* of the process; 0 once the call is over */
} lf_posted_call;

/* `task` is as in a slot. */
lf_posted_call lf_post_begin(uint16_t name, uintptr_t task);

void lf_post_rename(lf_posted_call *call, uint16_t name, uintptr_t task);

/* Does nothing for a call that is over, or that began before this process was forked. */
void lf_post_end(lf_posted_call *call, bool counts);

#endif
