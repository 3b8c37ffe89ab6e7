/* The table of operations for a window. */
#include "store/operations/state.h"

#include "base/sort.h"

typedef struct {
    lf_time from, to; /* on the timeline */
    uint32_t pid;
} window;

static window window_of(const lf_operations *self, const lf_query *query, uint32_t pid) {
    lf_time_range asked = lf_query_range(query, self->now, lf_clock_skew());
    lf_time to = lf_time_max(asked.to, asked.from);
    return (window){asked.from - asked.from % LF_SECOND,
                    to < self->now ? (to + LF_SECOND - 1) / LF_SECOND * LF_SECOND : LF_FOREVER,
                    pid};
}

static bool is_in_window(window within, const lf_operation_counts *entry) {
    return (!within.pid || entry->pid == within.pid) && entry->start < within.to &&
           lf_operation_counts_end(entry) > within.from;
}

/* A row while the table is made. Its texts are still those of the operations. */
typedef struct {
    lf_operation_row row;
    lf_query_row queries[LF_SHOWN_QUERIES];
    double total;
} draft_row;

/* A call that still runs, and for far longer than the operation's calls usually take. */
static bool hangs(const lf_operation_row *row, const lf_call_row *call) {
    return call->ongoing && call->duration >= lf_time_max(LF_SECOND, 2 * row->p99);
}

static bool took_longer(const void *query, const void *other, const void *context) {
    (void)context;
    return ((const lf_query_row *)query)->time > ((const lf_query_row *)other)->time;
}

/* Takes the counts of one name off the front of `*rest`, and widens the window to theirs. */
static void add_up(const lf_operations *self, const lf_operation_counts **rest,
                   const lf_operation_counts *end, window within, window *shown, draft_row *into) {
    uint64_t bins[LF_FIRST_QUERY_BIN + 2 * LF_MAX_QUERY_TEXTS];
    memset(bins, 0, lf_query_bin(self->queries.rows.count, false) * sizeof *bins);
    const lf_operation_counts *entry = *rest;
    for (; entry < end && entry->name == (*rest)->name; entry++) {
        if (is_in_window(within, entry)) {
            bins[entry->bin] += entry->value;
            shown->from = lf_time_min(shown->from, entry->start);
            shown->to = lf_time_max(shown->to, lf_operation_counts_end(entry));
        }
    }
    *rest = entry;
    for (uint32_t bin = 0; bin < LF_BINS; bin++) {
        into->row.count += bins[bin];
        into->total += (double)bins[bin] * (double)lf_bin_middle(bin);
    }
    into->row.cpu = (lf_time)(bins[LF_CPU_BIN] & INT64_MAX);
    into->row.p50 = lf_bins_percentile(bins, into->row.count, 50);
    into->row.p99 = lf_bins_percentile(bins, into->row.count, 99);
    for (uint32_t i = 0; i < self->queries.rows.count; i++) {
        lf_query_row query = {lf_query_text_at(self, i), bins[lf_query_bin(i, false)] & INT64_MAX,
                              (lf_time)(bins[lf_query_bin(i, true)] & INT64_MAX)};
        if (query.count) {
            into->row.query_count = lf_rank(into->queries, into->row.query_count, LF_SHOWN_QUERIES,
                                            sizeof query, &query, took_longer, NULL);
        }
    }
}

static bool is_worse_call(const void *first, const void *second, const void *row) {
    const lf_call_row *one = first;
    const lf_call_row *other = second;
    return hangs(row, one) != hangs(row, other) ? hangs(row, one) : one->duration > other->duration;
}

static void rank_call(const lf_kept_call *call, draft_row *into) {
    lf_operation_row *row = &into->row;
    lf_call_row entry = {call->id, call->pid, lf_kept_call_runs(call),
                         call->start + lf_clock_skew(), .duration = call->until - call->start};
    memcpy(entry.trace_id, call->trace_id, sizeof entry.trace_id);
    into->total += entry.ongoing ? (double)entry.duration : 0;
    row->slowest_count = lf_rank(row->slowest, row->slowest_count, LF_SLOWEST_CALLS, sizeof entry,
                                 &entry, is_worse_call, row);
}

static int worst_first(const void *first, const void *second) {
    const draft_row *one = *(const draft_row *const *)first;
    const draft_row *other = *(const draft_row *const *)second;
    int order = hangs(&other->row, other->row.slowest) - hangs(&one->row, one->row.slowest);
    order = order ? order : LF_COMPARE(other->total, one->total);
    return order ? order : strcmp(one->row.name, other->row.name);
}

/* Returns how many have anything to show, and puts those in `order`. */
static uint32_t fill(lf_operations *self, window within, window *shown, draft_row *drafts,
                     const draft_row **order) {
    const lf_operation_counts *entry = self->counts.items;
    for (const lf_operation_counts *end = entry ? entry + self->counts.count : NULL;
         entry != end;) {
        add_up(self, &entry, end, within, shown, &drafts[entry->name]);
    }
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        const lf_kept_call *call = lf_kept_call_at(self, i);
        bool is_within = call->phase == LF_CALL_OVER
                             ? call->until >= shown->from && call->until < shown->to
                             : call->phase == LF_CALL_FOLLOWED && call->start < shown->to &&
                                   call->until >= shown->from;
        if (is_within && (!within.pid || call->pid == within.pid)) {
            rank_call(call, &drafts[call->name]);
        }
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->names.rows.count; i++) {
        lf_operation_row *row = &drafts[i].row;
        row->name = lf_name_at(self, i)->text;
        if (row->count || row->cpu || row->slowest_count) {
            order[count++] = &drafts[i];
        }
    }
    lf_sort(order, count, sizeof(draft_row *), worst_first);
    return count;
}

static const char *copy_text(char **into, const char *text) {
    const char *copy = *into;
    *into = stpcpy(*into, text) + 1;
    return copy;
}

/* One allocation: the rows, their queries, and the texts. NULL without memory. */
static lf_operation_table *pack(const draft_row **order, uint32_t count, lf_budget *budget) {
    size_t query_count = 0;
    size_t text_size = 0;
    for (uint32_t i = 0; i < count; i++) {
        query_count += order[i]->row.query_count;
        text_size += strlen(order[i]->row.name) + 1;
        for (uint32_t j = 0; j < order[i]->row.query_count; j++) {
            text_size += strlen(order[i]->queries[j].text) + 1;
        }
    }
    lf_operation_table *table =
        lf_alloc(budget, sizeof *table + count * sizeof *table->rows +
                             query_count * sizeof(lf_query_row) + text_size);
    if (!table) {
        return NULL;
    }
    table->budget = budget;
    table->count = count;
    lf_query_row *query = (lf_query_row *)(table->rows + count);
    char *text = (char *)(query + query_count);
    for (uint32_t i = 0; i < count; i++) {
        lf_operation_row *row = &table->rows[i];
        *row = order[i]->row;
        row->name = copy_text(&text, row->name);
        row->queries = query;
        for (uint32_t j = 0; j < row->query_count; j++, query++) {
            *query = order[i]->queries[j];
            query->text = copy_text(&text, query->text);
        }
    }
    return table;
}

lf_operation_table *lf_operations_table(lf_operations *operations, const lf_query *query,
                                        uint32_t pid, lf_budget *budget) {
    size_t names = operations->names.rows.count;
    draft_row *drafts = lf_alloc(budget, names * (sizeof *drafts + sizeof(draft_row *)));
    if (!drafts) {
        return NULL;
    }
    if (operations->merged != operations->counts.count) {
        lf_operation_counts_merge(operations);
    }
    const draft_row **order = (const draft_row **)(drafts + names);
    window within = window_of(operations, query, pid);
    window shown = within;
    lf_operation_table *table =
        pack(order, fill(operations, within, &shown, drafts, order), budget);
    if (table) {
        lf_time first = lf_time_min(operations->origin / LF_SECOND * LF_SECOND, operations->now);
        table->from = lf_time_clamp(shown.from, first, operations->now) + lf_clock_skew();
        table->to = lf_time_clamp(shown.to, first, operations->now) + lf_clock_skew();
    }
    lf_free(budget, drafts);
    return table;
}

void lf_operation_table_free(lf_operation_table *table) {
    if (table) {
        lf_free(table->budget, table);
    }
}
