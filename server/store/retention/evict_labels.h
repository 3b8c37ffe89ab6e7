/* Makes room under the caps on labels. Inside the store; server thread only, between batches. */
#ifndef LF_STORE_RETENTION_EVICT_LABELS_H
#define LF_STORE_RETENTION_EVICT_LABELS_H

#include "store/state.h"

/* If a cap is near, about the older half of the idle labels that fill it become [overflow] in the
 * history, and are collected. Their time stays. False if there was nothing to evict. */
bool lf_evict_labels(lf_store *store);

#endif
