/* Reads a batch into the store, trusting nothing in it. Inside the store; server thread only. */
#ifndef LF_STORE_INGEST_INGEST_H
#define LF_STORE_INGEST_INGEST_H

#include "store/ingest/batch_reader.h"

/* As `lf_store_ingest`, without compacting. Until that is done, `reader` can read the batch's
 * records again, and knows their stacks. Release its `stacks.ids` either way. */
bool lf_ingest(lf_store *store, lf_bytes bytes, lf_reader *reader);

#endif
