/* Joins the rows of old buckets that have one stack, and differ only in whose time they are. A pool
 * of threads or workers has a row of each for every stack, which would leave no room for the stacks
 * of a day. Inside the store; server thread only, between batches. */
#ifndef LF_STORE_RETENTION_MERGE_ROWS_H
#define LF_STORE_RETENTION_MERGE_ROWS_H

#include "store/state.h"

/* In the large pruned buckets up to the bound `horizon`, oldest first, until `enough` rows are
 * saved. Threads give way first, but for each process's main one; then labels, but for the
 * operation; and then processes. False if there was nothing left to join. */
bool lf_merge_rows(lf_store *store, lf_time horizon, size_t enough);

#endif
