/* One client's live view as messages: a snapshot, then deltas. Server thread only.
 *
 * Each stream follows the store by itself, on no shared timer: ask for a message whenever
 * the client can take one. A client that was skipped gets one larger delta, or a snapshot once too
 * much has changed; nothing queues up. */
#ifndef LF_FORMATS_JSON_STREAM_H
#define LF_FORMATS_JSON_STREAM_H

#include "formats/json/status.h"
#include "store/query/query.h"

typedef struct lf_stream lf_stream;

/* Of the query it takes `mode` (not LF_MODE_ALL), `lines`, `by_operation`, `last` and the filters.
 * `budget` is not the store's. NULL without memory. */
lf_stream *lf_stream_new(lf_store *store, const lf_query *query, lf_budget *budget);

/* Appends the next message, up to the watermark, after whatever `out` holds (such as room for a
 * frame header). The client must get every message that was made. A snapshot is sized to a part of
 * what is free in `out`'s budget, by merging its lightest stacks into [overflow]; so release `out`
 * once it is sent.
 * LF_NO_MEMORY: `out` has its old content, and no `seq` was used. Try again later. */
lf_status lf_stream_next(lf_stream *stream, const lf_server_status *status, lf_buffer *out);

/* As `lf_feed_needs_snapshot`. */
bool lf_stream_needs_snapshot(const lf_stream *stream);

/* Accepts NULL. */
void lf_stream_free(lf_stream *stream);

#endif
