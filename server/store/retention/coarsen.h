/* The ways in which the store gives up detail. Each keeps every total. What they set free is only
 * returned by garbage collection. Inside the store; server thread only, between batches. */
#ifndef LF_STORE_RETENTION_COARSEN_H
#define LF_STORE_RETENTION_COARSEN_H

#include "store/state.h"

/* Merges the buckets to the tiers of that level: the older, the wider. */
void lf_coarsen_time(lf_store *store, int level);

/* Changes the keys of one bucket, and merges the rows that become alike. False if none changed. */
bool lf_coarsen_bucket(lf_store *store, lf_bucket *bucket, lf_key_change *change);

/* The same for every key in the history, the heaps and the traces. */
void lf_coarsen_keys(lf_store *store, lf_key_change *change);

/* Whether it has exited; or with `of_process`, whether it is the [other] of one that has ended. */
bool lf_thread_is_dead(const lf_store *store, uint32_t thread, bool of_process);

/* Gives its process's [other] the time of each thread that had exited by `horizon`. With
 * `processes`, LF_OTHER_THREAD also gets that of each process that had ended. False if none had. */
bool lf_coarsen_threads(lf_store *store, lf_time horizon, bool processes);

/* Gives [overflow] the time up to the bound `horizon`. Threads keep theirs, unless `erase`. */
void lf_coarsen_stacks(lf_store *store, lf_time horizon, bool erase);

#endif
