/* The table of operations for a window. */
#include "store/operations/state.h"

#include "base/sort.h"

#define FOREVER ((lf_time)1 << 60)

typedef struct {
    lf_time from, to; /* on the timeline */
    uint32_t pid;
} window;

static window window_of(const lf_operations *self, const lf_query *query, uint32_t pid) {
    lf_time skew = lf_clock_skew();
    window found = {0, FOREVER, pid};
    if (query->last > 0) {
        found.from = lf_time_max(self->now - query->last, 0);
    } else if (query->has_from) {
        found.from = lf_time_max(lf_time_clamp(query->from, 0, FOREVER) - skew, 0);
    }
    if (query->last <= 0 && query->has_to) {
        lf_time to = lf_time_max(lf_time_clamp(query->to, 0, FOREVER) - skew, found.from);
        found.to = to < self->now ? (to + LF_SECOND - 1) / LF_SECOND * LF_SECOND : FOREVER;
    }
    found.from -= found.from % LF_SECOND;
    return found;
}

static bool is_in_window(window within, const lf_operation_counts *entry) {
    return (!within.pid || entry->pid == within.pid) && entry->start < within.to &&
           lf_operation_counts_end(entry) > within.from;
}

/* The duration of the call that so many hundredths of them are no slower than. */
static lf_time percentile(const uint64_t bins[LF_BINS], uint64_t count, uint64_t hundredths) {
    uint64_t rank =
        count - count / 100 * (100 - hundredths) - count % 100 * (100 - hundredths) / 100;
    uint32_t bin = 0;
    for (; bin < LF_BINS - 1 && bins[bin] < rank; bin++) {
        rank -= bins[bin];
    }
    return count ? lf_bin_middle(bin) : 0;
}

/* While the rows are sorted. */
typedef struct {
    lf_operation_row row;
    double total;
} ranked_row;

_Static_assert(sizeof(ranked_row) <= LF_SORT_MAX_SIZE, "ranked are sorted");

/* Takes the counts of one name off the front of `*rest`, and widens the window to theirs. */
static void add_up(const lf_operation_counts **rest, const lf_operation_counts *end, window within,
                   window *shown, ranked_row *into) {
    uint64_t bins[LF_BINS + 1] = {0};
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
    into->row.p50 = percentile(bins, into->row.count, 50);
    into->row.p99 = percentile(bins, into->row.count, 99);
}

static void rank_call(const lf_kept_call *call, ranked_row *into) {
    lf_operation_row *row = &into->row;
    lf_call_row entry = {call->id, call->pid, lf_kept_call_runs(call),
                         call->start + lf_clock_skew(), call->until - call->start};
    into->total += entry.ongoing ? (double)entry.duration : 0;
    uint32_t at = row->slowest_count;
    row->slowest_count += at < LF_SLOWEST_CALLS;
    for (; at && row->slowest[at - 1].duration < entry.duration; at--) {
        if (at < LF_SLOWEST_CALLS) {
            row->slowest[at] = row->slowest[at - 1];
        }
    }
    if (at < LF_SLOWEST_CALLS) {
        row->slowest[at] = entry;
    }
}

static int longest_first(const void *first, const void *second) {
    const ranked_row *one = first;
    const ranked_row *other = second;
    return one->total != other->total ? (one->total < other->total) - (one->total > other->total)
                                      : strcmp(one->row.name, other->row.name);
}

/* Returns how many have anything to show. They are then the first, in order. */
static uint32_t fill(lf_operations *self, window within, window *shown, ranked_row *ranked) {
    const lf_operation_counts *entry = self->counts.items;
    for (const lf_operation_counts *end = entry ? entry + self->counts.count : NULL;
         entry != end;) {
        add_up(&entry, end, within, shown, &ranked[entry->name]);
    }
    for (uint32_t i = 0; i < self->calls.rows.count; i++) {
        const lf_kept_call *call = lf_kept_call_at(self, i);
        bool is_within = call->phase == LF_CALL_OVER
                             ? call->until >= shown->from && call->until < shown->to
                             : call->phase == LF_CALL_FOLLOWED && call->start < shown->to &&
                                   call->until >= shown->from;
        if (is_within && (!within.pid || call->pid == within.pid)) {
            rank_call(call, &ranked[call->name]);
        }
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->names.rows.count; i++) {
        lf_operation_row *row = &ranked[i].row;
        row->name = lf_name_at(self, i)->text;
        if (row->count || row->cpu || row->slowest_count) {
            ranked[count++] = ranked[i];
        }
    }
    lf_sort(ranked, count, sizeof *ranked, longest_first);
    return count;
}

lf_operation_table *lf_operations_table(lf_operations *operations, const lf_query *query,
                                        uint32_t pid, lf_budget *budget) {
    ranked_row *ranked = lf_alloc(budget, operations->names.rows.count * sizeof *ranked);
    if (!ranked) {
        return NULL;
    }
    if (operations->merged != operations->counts.count) {
        lf_operation_counts_merge(operations);
    }
    window within = window_of(operations, query, pid);
    window shown = within;
    uint32_t count = fill(operations, within, &shown, ranked);
    size_t size = sizeof(lf_operation_table) + count * sizeof(lf_operation_row);
    for (uint32_t i = 0; i < count; i++) {
        size += strlen(ranked[i].row.name) + 1;
    }
    lf_operation_table *table = lf_alloc(budget, size);
    if (table) {
        lf_time first = lf_time_min(operations->origin / LF_SECOND * LF_SECOND, operations->now);
        table->budget = budget;
        table->from = lf_time_clamp(shown.from, first, operations->now) + lf_clock_skew();
        table->to = lf_time_clamp(shown.to, first, operations->now) + lf_clock_skew();
        table->count = count;
        char *text = (char *)(table->rows + count);
        for (uint32_t i = 0; i < count; i++) {
            table->rows[i] = ranked[i].row;
            table->rows[i].name = text;
            text = stpcpy(text, ranked[i].row.name) + 1;
        }
    }
    lf_free(budget, ranked);
    return table;
}

void lf_operation_table_free(lf_operation_table *table) {
    if (table) {
        lf_free(table->budget, table);
    }
}
