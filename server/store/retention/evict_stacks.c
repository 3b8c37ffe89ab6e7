#include "store/retention/evict_stacks.h"

#include "store/retention/coarsen.h"
#include "store/retention/garbage_collect.h"
#include "store/retention/merge_rows.h"
#include "store/retention/prune_branches.h"

/* Bounds the work, whatever the data. */
enum { MAX_ROUNDS = 60 };

typedef enum {
    WHOLE = LF_UNPRUNED,
    PRUNED_LIGHTLY = LF_PRUNED_LIGHTLY,
    PRUNED_HARD = LF_PRUNED_HARD,
    STRIPPED,
    STAGES
} stage;

typedef struct {
    size_t rows[STAGES];
    lf_time until; /* the bound at which the count stopped */
} row_counts;

static stage stage_of(const lf_key *key, lf_pruning pruning) {
    return key->stack == LF_OVERFLOW ? STRIPPED : (stage)pruning;
}

/* A span is never cut, but it goes through the stages with the buckets around its end. */
static lf_pruning pruning_of(const lf_store *store, const lf_span *span) {
    return span->end <= store->pruned_until[LF_PRUNED_HARD]      ? LF_PRUNED_HARD
           : span->end <= store->pruned_until[LF_PRUNED_LIGHTLY] ? LF_PRUNED_LIGHTLY
                                                                 : LF_UNPRUNED;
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
            found.rows[stage_of(&entries[k].key, bucket->pruning)]++;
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
            found.rows[stage_of(&spans[i].key, pruning_of(store, &spans[i]))]++;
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

static void each_hard_pruned_stack(lf_store *store, lf_table_action *act) {
    const lf_history *history = &store->history;
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        const lf_bucket *bucket = lf_history_bucket(history, i);
        lf_bucket_entry *entries = bucket->entries.items;
        for (uint32_t k = 0; bucket->pruning == LF_PRUNED_HARD && k < bucket->entries.count; k++) {
            act(&store->stacks.nodes, &entries[k].key.stack);
        }
    }
    lf_span *spans = history->spans.items;
    for (uint32_t i = 0; i < history->spans.count; i++) {
        if (pruning_of(store, &spans[i]) == LF_PRUNED_HARD) {
            act(&store->stacks.nodes, &spans[i].key.stack);
        }
    }
}

/* The stage whose oldest rows go on to the next; STAGES if there is nothing to gain. */
static stage choose(lf_store *store, const row_counts *entries, const row_counts *spans) {
    size_t rows[STAGES];
    for (stage i = 0; i < STAGES; i++) {
        rows[i] = entries->rows[i] + spans->rows[i];
    }
    if (rows[STRIPPED] * sizeof(lf_bucket_entry) > lf_store_sixteenths(store, 2)) {
        return STRIPPED;
    }
    /* These rows share most of their stacks, so the average would overcharge them. */
    if (rows[PRUNED_HARD] && rows[PRUNED_HARD] * sizeof(lf_bucket_entry) +
                                     lf_pinned_bytes(store, each_hard_pruned_stack) >
                                 lf_store_sixteenths(store, 2)) {
        return PRUNED_HARD;
    }
    if (rows[WHOLE] && rows[PRUNED_LIGHTLY] * row_bytes(store) <= lf_store_sixteenths(store, 4)) {
        return WHOLE;
    }
    return rows[PRUNED_LIGHTLY] ? PRUNED_LIGHTLY : rows[PRUNED_HARD] ? PRUNED_HARD : STAGES;
}

void lf_evict_stacks(lf_store *store, lf_time horizon, lf_memory_test *needed) {
    for (int round = 0; round < MAX_ROUNDS && needed(store); round++) {
        row_counts entries = count_entries(store, horizon, WHOLE, SIZE_MAX);
        row_counts spans = count_spans(store, horizon, WHOLE, SIZE_MAX);
        stage of = choose(store, &entries, &spans);
        if (of == STAGES) {
            break;
        }
        if (of == PRUNED_LIGHTLY && lf_merge_rows(store, horizon, entries.rows[of] / 3 + 1)) {
            continue;
        }
        row_counts third = entries.rows[of] >= spans.rows[of]
                               ? count_entries(store, horizon, of, entries.rows[of] / 3 + 1)
                               : count_spans(store, horizon, of, spans.rows[of] / 3 + 1);
        if (of >= PRUNED_HARD) {
            lf_coarsen_stacks(store, third.until, of == STRIPPED);
        }
        if (of >= PRUNED_HARD || lf_prune_branches(store, third.until, (lf_pruning)(of + 1))) {
            lf_collect_garbage(store, true);
        }
    }
}
