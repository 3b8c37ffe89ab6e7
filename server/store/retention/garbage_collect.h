/* Frees what nothing refers to. Inside the store; server thread only, between batches. */
#ifndef LF_STORE_RETENTION_GARBAGE_COLLECT_H
#define LF_STORE_RETENTION_GARBAGE_COLLECT_H

#include "store/state.h"

/* Frees the threads, stacks, frames, labels and strings that nothing refers to. It needs no memory.
 * Freeing stacks invalidates the feeds, so unless `thorough` a few of those may stay. */
void lf_collect_garbage(lf_store *store, bool thorough);

/* About how much memory the stacks take that `each_stack` passes on. */
size_t lf_pinned_bytes(lf_store *store, void (*each_stack)(lf_store *, lf_table_action *));

#endif
