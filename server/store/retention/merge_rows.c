#include "store/retention/merge_rows.h"

#include "store/query/subscription.h"
#include "store/retention/coarsen.h"

/* A bucket with fewer rows has little to give. */
enum { FEW_ROWS = 256 };

static void drop_thread(lf_store *store, lf_key *key) {
    lf_thread_id id = lf_store_thread(store, key->thread)->id;
    if (id.id != id.pid && id.id != LF_NO_THREAD) {
        key->thread = lf_store_other(store, id.pid);
    }
}

/* A set's mark is one more than the index of the set that replaces it. */
static void drop_labels(lf_store *store, lf_key *key) {
    if (!*lf_table_mark(&store->labels.sets, key->labels)) {
        uint32_t successor =
            lf_labels_fallback(store, lf_labels_set(&store->labels, key->labels)->pairs);
        lf_labels_use(&store->labels, successor,
                      lf_labels_set(&store->labels, key->labels)->used_at);
        *lf_table_mark(&store->labels.sets, key->labels) = successor + 1;
    }
    lf_table_move(&store->labels.sets, &key->labels);
}

static void drop_process(lf_store *store, lf_key *key) {
    key->thread = store->sole_pid ? key->thread : LF_OTHER_THREAD;
}

bool lf_merge_rows(lf_store *store, lf_time horizon, size_t enough) {
    static lf_key_change *const steps[] = {drop_thread, drop_labels, drop_process};
    lf_history *history = &store->history;
    bool changed = false;
    size_t saved = 0;
    lf_table_mark_all(&store->labels.sets, 0);
    for (size_t k = 0; k < sizeof steps / sizeof *steps && !changed; k++) {
        for (uint32_t i = 0; i < history->buckets.count && saved < enough; i++) {
            lf_bucket *bucket = lf_history_bucket(history, i);
            uint32_t rows = bucket->entries.count;
            if (bucket->end <= horizon && bucket->pruning != LF_UNPRUNED && rows > FEW_ROWS &&
                lf_coarsen_bucket(store, bucket, steps[k])) {
                saved += rows - bucket->entries.count;
                changed = true;
            }
        }
    }
    if (changed) {
        lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    }
    return changed;
}
