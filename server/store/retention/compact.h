/* Decides what detail the store gives up, and when. Inside the store; server thread only.
 *
 *   0        10/16         12/16            13/16        15/16          16/16 of the limit
 *   |--------|-------------|----------------|------------|--------------|
 *            a compaction  or here, to      one starts   no new stacks; the rest is for
 *            stops here    spare the last   here         threads and weights
 *                          hour
 */
#ifndef LF_STORE_RETENTION_COMPACT_H
#define LF_STORE_RETENTION_COMPACT_H

#include "store/state.h"

/* Between batches. Most calls find nothing to do. */
void lf_store_compact(lf_store *store);

#endif
