#include "store/tables/traces.h"

#include "base/hash.h"
#include "store/state.h"

/* A younger trace may not have been pushed yet, and the push needs it for its span links. */
#define YOUNG (15 * LF_SECOND)

void lf_traces_init(lf_traces *traces, lf_budget *budget) {
    size_t key_size = offsetof(lf_traced_row, entry.columns) - sizeof(lf_row);
    *traces = (lf_traces){lf_table_of(budget, sizeof(lf_trace), LF_TRACE_ID_SIZE),
                          lf_table_of(budget, sizeof(lf_traced_row), key_size)};
}

void lf_traces_release(lf_traces *traces) {
    lf_table_release(&traces->traces);
    lf_table_release(&traces->rows);
}

uint64_t lf_trace_hash(const uint8_t id[LF_TRACE_ID_SIZE]) {
    return lf_is_trace_id(id) ? lf_hash_bytes(0, id, LF_TRACE_ID_SIZE) | 1 : 0;
}

static lf_trace *trace_at(const lf_traces *traces, uint32_t index) {
    return lf_table_at(&traces->traces, index);
}

const lf_trace *lf_traces_find(const lf_traces *traces, const uint8_t id[LF_TRACE_ID_SIZE]) {
    return lf_table_get(&traces->traces, lf_table_find(&traces->traces, id));
}

lf_trace_context lf_traced_row_context(const lf_traces *traces, const lf_traced_row *row) {
    lf_trace_context context;
    memcpy(context.trace_id, trace_at(traces, row->trace)->id, sizeof context.trace_id);
    memcpy(context.span_id, row->span_id, sizeof context.span_id);
    return context;
}

void lf_traces_add(lf_store *store, const lf_trace_context *context, lf_time time,
                   const lf_bucket_entry *entry) {
    lf_traces *traces = &store->traces;
    if (!lf_is_trace_id(context->trace_id)) {
        return;
    }
    lf_traced_row wanted = {.trace = lf_table_intern(&traces->traces, context->trace_id),
                            .second = (uint32_t)lf_time_min(time / LF_SECOND, UINT32_MAX),
                            .entry.key = entry->key};
    memcpy(wanted.span_id, context->span_id, sizeof wanted.span_id);
    const void *key = (const char *)&wanted + sizeof(lf_row);
    uint32_t index = wanted.trace == LF_NO_ROW ? LF_NO_ROW : lf_table_intern(&traces->rows, key);
    if (index == LF_NO_ROW) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
        return;
    }
    for (int i = 0; i < LF_ROW_WEIGHTS; i++) {
        lf_add_saturating(&lf_traced_row_at(traces, index)->entry.columns[i], entry->columns[i]);
    }
    lf_trace *trace = trace_at(traces, wanted.trace);
    trace->first = trace->first ? lf_time_min(trace->first, time) : time;
    trace->last = lf_time_max(trace->last, time);
    lf_add_saturating(&trace->wall, lf_entry_weight(entry, LF_MODE_WALL));
}

void lf_traces_add_span(lf_store *store, const lf_trace_context *context, lf_span span) {
    /* A span grows with each batch. After a long silence, the last piece takes all that is left. */
    enum { MOST_PIECES = 16 };
    for (int piece = 1; span.start < span.end && lf_is_trace_id(context->trace_id); piece++) {
        lf_time next_second = span.start - span.start % LF_SECOND + LF_SECOND;
        lf_time end = piece < MOST_PIECES ? lf_time_min(span.end, next_second) : span.end;
        lf_traces_add(store, context, span.start,
                      &(lf_bucket_entry){span.key, .wall = end - span.start});
        lf_traces_add(store, context, end - 1, &(lf_bucket_entry){span.key, .wall = 0});
        span.start = end;
    }
}

/* The slow traces are the ones that people look up, also minutes later. */
static lf_weight worth_of(const void *row, const void *now) {
    const lf_trace *trace = row;
    lf_time length =
        lf_time_clamp(lf_time_max(trace->wall, trace->last - trace->first), 1, 3600 * LF_SECOND);
    lf_time age = lf_time_max(*(const lf_time *)now - trace->last, 0);
    return age < YOUNG ? lf_time_max(length, LF_SECOND) * 1024 : length * 1024 / (age / YOUNG);
}

/* A job that runs for hours must not push out all other traces: it loses its older half. */
static bool shorten_large_traces(lf_traces *traces) {
    bool any = false;
    for (uint32_t i = 0; i < traces->traces.rows.count; i++) {
        trace_at(traces, i)->rows = 0;
    }
    for (uint32_t i = 0; i < traces->rows.rows.count; i++) {
        trace_at(traces, lf_traced_row_at(traces, i)->trace)->rows++;
    }
    for (uint32_t i = 0; i < traces->traces.rows.count; i++) {
        lf_trace *trace = trace_at(traces, i);
        if (trace->rows > traces->rows.rows.count / 4 && trace->last - trace->first > YOUNG) {
            trace->first = (trace->first + trace->last) / 2 / LF_SECOND * LF_SECOND;
            any = true;
        }
    }
    return any;
}

bool lf_traces_thin(lf_store *store) {
    lf_traces *traces = &store->traces;
    uint32_t count = traces->traces.rows.count;
    size_t drop = shorten_large_traces(traces) ? 0 : (count + 2) / 3;
    lf_cull_rows(&traces->traces, drop, worth_of, &store->watermark);
    lf_table_renumber(&traces->traces);
    for (uint32_t i = 0; i < traces->rows.rows.count; i++) {
        lf_traced_row *row = lf_traced_row_at(traces, i);
        const lf_trace *trace = trace_at(traces, row->trace);
        row->row.mark = trace->row.mark && lf_traced_row_time(row) + LF_SECOND > trace->first;
        lf_table_move(&traces->traces, &row->trace);
    }
    lf_table_sweep(&traces->rows);
    lf_table_sweep(&traces->traces);
    return count > 0;
}

static size_t bytes_of(const lf_table *table) {
    return (size_t)table->rows.count * (table->rows.item_size + 2 * sizeof *table->chains);
}

void lf_traces_fit(lf_store *store) {
    while (bytes_of(&store->traces.traces) + bytes_of(&store->traces.rows) >
               lf_store_sixteenths(store, 2) &&
           lf_traces_thin(store)) {
    }
}

/* Rows whose keys become equal stay apart, which does no harm. */
void lf_traces_each_key(lf_store *store, lf_key_change *change) {
    lf_table *rows = &store->traces.rows;
    bool has_changed = false;
    for (uint32_t i = 0; i < rows->rows.count; i++) {
        lf_key *key = &lf_traced_row_at(&store->traces, i)->entry.key;
        lf_key before = *key;
        change(store, key);
        has_changed |= memcmp(key, &before, sizeof before) != 0;
    }
    if (has_changed) {
        lf_table_reindex(rows);
    }
}

void lf_traces_each_stack(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->traces.rows.rows.count; i++) {
        act(&store->stacks.nodes, &lf_traced_row_at(&store->traces, i)->entry.key.stack);
    }
}

void lf_traces_visit(const lf_traces *traces, const uint8_t id[LF_TRACE_ID_SIZE], lf_time from,
                     lf_time to, lf_sink sink) {
    uint32_t trace = lf_table_find(&traces->traces, id);
    for (uint32_t i = 0; i < traces->rows.rows.count; i++) {
        const lf_traced_row *row = lf_traced_row_at(traces, i);
        if (row->trace == trace && lf_traced_row_time(row) >= from &&
            lf_traced_row_time(row) < to) {
            lf_weights weights = lf_entry_weights(&row->entry);
            sink.take(sink.context, row->entry.key, &weights);
        }
    }
}
