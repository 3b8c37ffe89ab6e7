/* Gives up the light branches of old stacks, and keeps the shape of the flame graph.
 * Inside the store; server thread only, between batches.
 *
 *   main;serve;parse;rare;rarer   becomes   main;serve;parse;[overflow]
 */
#ifndef LF_STORE_RETENTION_PRUNE_BRANCHES_H
#define LF_STORE_RETENTION_PRUNE_BRANCHES_H

#include "store/state.h"

/* In the buckets up to the bound `horizon`. False if nothing changed; else collect next. */
bool lf_prune_branches(lf_store *store, lf_time horizon, lf_pruning pruning);

#endif
