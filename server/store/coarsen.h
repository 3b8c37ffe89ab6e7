/* The ways in which the store gives up detail. Each keeps every total. What they set free is only
 * returned by a collection. Inside the store; server thread only, between batches. */
#ifndef LF_STORE_COARSEN_H
#define LF_STORE_COARSEN_H

#include "store/state.h"

/* Merges the buckets that are older than `fine`: the older, the wider. */
void lf_coarsen_time(lf_store *store, lf_time fine);

/* Gives [other] the time of the threads that had exited by `horizon`. False if there are none. */
bool lf_coarsen_threads(lf_store *store, lf_time horizon);

/* Gives [overflow] the time up to the bound `horizon`. Threads keep theirs, unless `erase`. */
void lf_coarsen_stacks(lf_store *store, lf_time horizon, bool erase);

#endif
