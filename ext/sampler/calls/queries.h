/* The sampler's side of queries: it reports the scoreboard's totals, and the evidence that a call
 * has repeated one. For whoever holds the sampler's lock, except where noted. */
#ifndef LF_SAMPLER_CALLS_QUERIES_H
#define LF_SAMPLER_CALLS_QUERIES_H

#include "sampler/shared/shared_state.h"

#include <pthread.h>

/* For a new sampler, before its thread runs. A program's thread that repeats a query reads its own
 * stack under this lock, if it is free: sampling could miss so short a moment. */
void lf_queries_use_lock(pthread_mutex_t *lock);

/* When sampling starts, and at the end of each batch. */
void lf_queries_start(const lf_shared_state *shared);
void lf_queries_report(const lf_shared_state *shared);

#endif
