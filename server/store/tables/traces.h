/* A second copy of the weights that belong to an OpenTelemetry trace, by span and by second. The
 * history has no trace in its keys: every request has another, so its rows could never merge.
 * Inside the store; server thread only.
 *
 * The copy takes an eighth of the store at most. Traces go whole, and the short and old first. */
#ifndef LF_STORE_TABLES_TRACES_H
#define LF_STORE_TABLES_TRACES_H

#include "base/table.h"
#include "store/store.h"
#include "store/tables/history.h"

typedef struct {
    lf_row row;
    uint8_t id[LF_TRACE_ID_SIZE]; /* the key */
    lf_time first;
    lf_time last;
    lf_time wall;  /* of its threads */
    uint32_t rows; /* scratch */
} lf_trace;

typedef struct {
    lf_row row;
    uint32_t trace; /* the key reaches from here to the entry's */
    uint32_t second;
    uint8_t span_id[LF_SPAN_ID_SIZE];
    lf_bucket_entry entry;
} lf_traced_row;

typedef struct {
    lf_table traces;
    lf_table rows;
} lf_traces;

void lf_traces_init(lf_traces *traces, lf_budget *budget);
void lf_traces_release(lf_traces *traces);

/* 0 for no trace, and otherwise never. */
uint64_t lf_trace_hash(const uint8_t id[LF_TRACE_ID_SIZE]);

/* NULL if it is not kept. */
const lf_trace *lf_traces_find(const lf_traces *traces, const uint8_t id[LF_TRACE_ID_SIZE]);

static inline lf_traced_row *lf_traced_row_at(const lf_traces *traces, uint32_t index) {
    return lf_table_at(&traces->rows, index);
}

static inline lf_time lf_traced_row_time(const lf_traced_row *row) {
    return row->second * LF_SECOND;
}

lf_trace_context lf_traced_row_context(const lf_traces *traces, const lf_traced_row *row);

/* Both do nothing for a context that is all zeros. */
void lf_traces_add(lf_store *store, const lf_trace_context *context, lf_time time,
                   const lf_bucket_entry *entry);
void lf_traces_add_span(lf_store *store, const lf_trace_context *context, lf_span span);

/* Between batches. The first keeps them within their share; the second gives up about a third, and
 * is false if there are none. */
void lf_traces_fit(lf_store *store);
bool lf_traces_thin(lf_store *store);

void lf_traces_each_key(lf_store *store, lf_key_change *change);
void lf_traces_each_stack(lf_store *store, lf_table_action *act);

/* The weights of one trace between two bounds. */
void lf_traces_visit(const lf_traces *traces, const uint8_t id[LF_TRACE_ID_SIZE], lf_time from,
                     lf_time to, lf_sink sink);

#endif
