#include "store/retention/evict_stacks.h"

#include "store/retention/coarsen.h"
#include "store/retention/garbage_collect.h"
#include "store/retention/merge_rows.h"
#include "store/retention/prune_branches.h"

/* Bounds the work, whatever the data. */
enum { MAX_ROUNDS = 40 };

typedef enum { STRIPPED, PRUNED, WHOLE, STAGES } stage;

typedef struct {
    size_t rows[STAGES];
    lf_time until; /* the bound at which the count stopped */
} row_counts;

static stage stage_of(const lf_key *key, bool is_pruned) {
    return key->stack == LF_OVERFLOW ? STRIPPED : is_pruned ? PRUNED : WHOLE;
}

/* Each counts rows from the oldest, up to `horizon` or until it has `enough` of one stage. */
static row_counts count_entries(const lf_store *store, lf_time horizon, stage of, size_t enough) {
    row_counts found = {{0}, 0};
    for (uint32_t i = 0; i < store->history.buckets.count && found.rows[of] < enough; i++) {
        const lf_bucket *bucket = lf_history_bucket(&store->history, i);
        const lf_bucket_entry *entries = bucket->entries.items;
        if (bucket->end > horizon) {
            break;
        }
        for (uint32_t k = 0; k < bucket->entries.count; k++) {
            found.rows[stage_of(&entries[k].key, bucket->is_pruned)]++;
        }
        found.until = bucket->end;
    }
    return found;
}

static row_counts count_spans(const lf_store *store, lf_time horizon, stage of, size_t enough) {
    const lf_span *spans = store->history.spans.items;
    row_counts found = {{0}, 0};
    for (uint32_t i = 0; i < store->history.spans.count && found.rows[of] < enough; i++) {
        if (spans[i].end <= horizon) {
            found.rows[stage_of(&spans[i].key, spans[i].end <= store->pruned_until)]++;
            found.until = lf_time_max(found.until, spans[i].end);
        }
    }
    found.until = lf_history_ceiling(&store->history, found.until);
    return found;
}

static size_t rows_before(const lf_history *history, lf_time horizon) {
    const lf_span *spans = history->spans.items;
    size_t rows = 0;
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        const lf_bucket *bucket = lf_history_bucket(history, i);
        rows += bucket->end <= horizon ? bucket->entries.count : 0;
    }
    for (uint32_t i = 0; i < history->spans.count; i++) {
        rows += spans[i].end <= horizon;
    }
    return rows;
}

static size_t row_bytes(const lf_store *store) {
    size_t rows = rows_before(&store->history, INT64_MAX);
    return sizeof(lf_bucket_entry) + lf_stacks_bytes(&store->stacks) / (rows + 1);
}

size_t lf_bytes_before(const lf_store *store, lf_time horizon) {
    return rows_before(&store->history, horizon) * row_bytes(store);
}

/* The stage whose oldest rows go on to the next; STAGES if there is nothing to gain. */
static stage choose(const lf_store *store, const row_counts *entries, const row_counts *spans) {
    size_t rows[STAGES];
    for (stage i = 0; i < STAGES; i++) {
        rows[i] = entries->rows[i] + spans->rows[i];
    }
    if (rows[STRIPPED] * sizeof(lf_bucket_entry) > lf_store_sixteenths(store, 2)) {
        return STRIPPED;
    }
    if (rows[WHOLE] && rows[PRUNED] * row_bytes(store) <= lf_store_sixteenths(store, 5)) {
        return WHOLE;
    }
    return rows[PRUNED] ? PRUNED : STAGES;
}

void lf_evict_stacks(lf_store *store, lf_time horizon, lf_memory_test *needed) {
    for (int round = 0; round < MAX_ROUNDS && needed(store); round++) {
        row_counts entries = count_entries(store, horizon, WHOLE, SIZE_MAX);
        row_counts spans = count_spans(store, horizon, WHOLE, SIZE_MAX);
        stage of = choose(store, &entries, &spans);
        if (of == STAGES) {
            break;
        }
        if (of == PRUNED && lf_merge_rows(store, horizon, entries.rows[of] / 3 + 1)) {
            continue;
        }
        row_counts third = entries.rows[of] >= spans.rows[of]
                               ? count_entries(store, horizon, of, entries.rows[of] / 3 + 1)
                               : count_spans(store, horizon, of, spans.rows[of] / 3 + 1);
        if (of != WHOLE) {
            lf_coarsen_stacks(store, third.until, of == STRIPPED);
        }
        if (of != WHOLE || lf_prune_branches(store, third.until)) {
            lf_store_collect(store, true);
        }
    }
}
