/* Takes the stacks out of the history, oldest first and in stages.
 * Inside the store; server thread only, between batches.
 *
 *   oldest                                                                                newest
 *   | totals | [overflow], by thread | pruned hard | pruned lightly, merged threads | whole    |
 *             up to 2/16 of the store  up to 2/16    up to 4/16
 */
#ifndef LF_STORE_RETENTION_EVICT_STACKS_H
#define LF_STORE_RETENTION_EVICT_STACKS_H

#include "store/state.h"

typedef bool lf_memory_test(const lf_store *store);

/* Touches nothing after the bound `horizon`, and goes on for as long as `needed`. It collects. */
void lf_evict_stacks(lf_store *store, lf_time horizon, lf_memory_test *needed);

/* About how much memory the history up to `horizon` takes, with its share of the stacks. */
size_t lf_bytes_before(const lf_store *store, lf_time horizon);

#endif
