/* The texts of queries. They are capped, and the oldest make room for new ones. */
#include "store/operations/state.h"

#include "base/utf8.h"

_Static_assert(LF_FIRST_QUERY_BIN + 2 * LF_MAX_QUERY_TEXTS <= 1 << 12, "a bin has 12 bits");

static uint32_t most_texts(const lf_operations *self) {
    size_t most = self->budget->limit / 12 / sizeof(lf_query_entry) + 1;
    return most < LF_MAX_QUERY_TEXTS ? (uint32_t)most : LF_MAX_QUERY_TEXTS;
}

static lf_query_entry *entry_at(const lf_operations *self, uint32_t index) {
    return lf_table_at(&self->queries, index);
}

uint32_t lf_operations_query(lf_operations *self, lf_bytes text) {
    lf_query_entry entry = {0};
    lf_utf8_clean(entry.text, LF_MAX_QUERY_SIZE + 1, text);
    uint32_t index =
        lf_table_intern_if(&self->queries, entry.text, self->queries.rows.count < most_texts(self));
    if (index == LF_NO_ROW) {
        return 0;
    }
    entry_at(self, index)->used_at = self->now;
    return index;
}

/* The first text, LF_OTHER, always stays. */
static lf_weight freshness_of(const void *row, const void *context) {
    const lf_operations *self = context;
    lf_time idle = self->now - ((const lf_query_entry *)row)->used_at;
    return row == entry_at(self, 0) ? -1 : ((lf_time)1 << 32) / (1 + idle / LF_SECOND);
}

void lf_queries_evict(lf_operations *self, bool all) {
    uint32_t count = self->queries.rows.count;
    uint32_t most = most_texts(self);
    if (count == 1 || (!all && count <= most - most / 8)) {
        return;
    }
    lf_cull_rows(&self->queries, all ? count : count - most / 8 * 5, freshness_of, self);
    lf_table_renumber(&self->queries);
    for (uint32_t i = 0; i < self->counts.count; i++) {
        lf_operation_counts *entry = lf_array_at(&self->counts, i);
        if (entry->bin >= LF_FIRST_QUERY_BIN) {
            uint32_t mark = entry_at(self, lf_query_of_bin(entry->bin))->row.mark;
            entry->bin = lf_query_bin(mark ? mark - 1 : 0, lf_is_time_bin(entry->bin)) & 0xfff;
        }
    }
    lf_table_sweep(&self->queries);
    lf_operation_counts_merge(self);
}
