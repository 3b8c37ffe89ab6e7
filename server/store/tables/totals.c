#include "store/tables/totals.h"

#include "store/state.h"

static const lf_mode counted[] = {LF_MODE_WALL, LF_MODE_CONTENTION, LF_MODE_ALLOC,
                                  LF_MODE_ALLOC_OBJECTS};

enum { COUNTED = sizeof counted / sizeof *counted };

typedef struct {
    lf_row row;
    uint32_t stack; /* the key */
    lf_time changed_at;
    lf_weight weights[COUNTED];
} total_row;

static total_row *row_at(const lf_total_table *totals, uint32_t index) {
    return lf_table_at(&totals->rows, index);
}

void lf_totals_init(lf_total_table *totals, lf_budget *budget) {
    *totals = (lf_total_table){lf_table_of(budget, sizeof(total_row), sizeof(uint32_t)), false};
}

static void add(void *context, lf_key key, const lf_weights *weights) {
    lf_store *store = context;
    bool is_lock_wait = key.source == LF_SOURCE_THREADS && key.state == LF_STATE_LOCK_WAIT;
    for (int i = 0; i < COUNTED; i++) {
        lf_weight weight = counted[i] != LF_MODE_WALL || is_lock_wait ? weights->of[counted[i]] : 0;
        uint32_t index = weight ? lf_table_intern(&store->totals.rows, &key.stack) : LF_NO_ROW;
        if (index != LF_NO_ROW) {
            lf_add_saturating(&row_at(&store->totals, index)->weights[i], weight);
            row_at(&store->totals, index)->changed_at = store->watermark;
        }
        store->counters.lost[LF_LOSS_MEMORY_LIMIT] += weight && index == LF_NO_ROW;
    }
}

void lf_totals_begin(lf_store *store) {
    if (!store->totals.is_kept) {
        store->totals.is_kept = true;
        lf_store_visit_open(store, 0, INT64_MAX, (lf_sink){add, store});
        lf_history_visit_buckets(&store->history, 0, INT64_MAX, (lf_sink){add, store});
        lf_history_visit_spans(&store->history, 0, INT64_MAX, (lf_sink){add, store});
    }
}

void lf_totals_add(lf_store *store, const lf_bucket_entry *entry) {
    if (store->totals.is_kept) {
        lf_weights weights = lf_entry_weights(entry);
        add(store, entry->key, &weights);
    }
}

static lf_weight freshness_of(const void *row, const void *now) {
    return LF_FOREVER / (*(const lf_time *)now - ((const total_row *)row)->changed_at + LF_SECOND);
}

bool lf_totals_thin(lf_store *store) {
    lf_table *rows = &store->totals.rows;
    uint32_t count = rows->rows.count;
    lf_cull_rows(rows, (count + 1) / 2, freshness_of, &store->watermark);
    lf_table_sweep(rows);
    return count > 0;
}

void lf_totals_fit(lf_store *store) {
    while (store->totals.rows.rows.count * sizeof(total_row) > lf_store_sixteenths(store, 1)) {
        lf_totals_thin(store);
    }
}

void lf_totals_each_stack(lf_store *store, lf_table_action *act) {
    for (uint32_t i = 0; i < store->totals.rows.rows.count; i++) {
        act(&store->stacks.nodes, &row_at(&store->totals, i)->stack);
    }
}

void lf_totals_visit(const lf_total_table *totals, lf_sink sink) {
    for (uint32_t i = 0; i < totals->rows.rows.count; i++) {
        lf_weights weights = {{0}};
        for (int k = 0; k < COUNTED; k++) {
            weights.of[counted[k]] = row_at(totals, i)->weights[k];
        }
        sink.take(sink.context, lf_stateless_key(row_at(totals, i)->stack, LF_OTHER_THREAD),
                  &weights);
    }
}
