#include "store/retention/coarsen.h"

#include "store/query/subscription.h"
#include "store/retention/tiers.h"

static void merge_buckets(lf_store *store, int level) {
    lf_history *history = &store->history;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < history->buckets.count;) {
        lf_bucket bucket = *lf_history_bucket(history, i++);
        lf_time end = lf_tiers_cell(level, store->watermark, bucket.start).end;
        uint32_t first = i;
        for (; i < history->buckets.count; i++) {
            lf_bucket *next = lf_history_bucket(history, i);
            if (next->end > end || lf_subscriptions_begin_in(store, bucket.end, next->start) ||
                !lf_bucket_absorb(&bucket, next)) {
                break;
            }
        }
        if (i > first) {
            lf_history_tidy(history, &bucket);
        }
        lf_array_trim(&bucket.entries); /* a late batch may have made it grow again */
        *lf_history_bucket(history, kept++) = bucket;
    }
    history->buckets.count = kept;
    if (kept) {
        lf_array_trim(&history->buckets);
    }
}

void lf_coarsen_time(lf_store *store, int level) {
    merge_buckets(store, level);
    lf_history *history = &store->history;
    lf_span *spans = history->spans.items;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < history->spans.count; i++) {
        lf_cell around = lf_tiers_cell(level, store->watermark, spans[i].end - 1);
        if (spans[i].end - spans[i].start <= around.width) {
            lf_history_dissolve(history, spans[i], around.width, around.end, false);
        } else {
            spans[kept++] = spans[i];
        }
    }
    history->spans.count = kept;
    lf_array_trim(&history->spans);
}

typedef struct {
    const lf_store *store;
    bool (*change)(const lf_store *store, lf_key *key);
} key_change;

static void change_key(void *context, lf_key *key) {
    const key_change *self = context;
    self->change(self->store, key);
}

void lf_coarsen_keys(lf_store *store, bool (*change)(const lf_store *store, lf_key *key)) {
    lf_history *history = &store->history;
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        lf_bucket *bucket = lf_history_bucket(history, i);
        bool changed = false;
        for (uint32_t k = 0; k < bucket->entries.count; k++) {
            changed |= change(store, &((lf_bucket_entry *)bucket->entries.items)[k].key);
        }
        if (changed) {
            lf_history_tidy(history, bucket);
        }
    }
    for (uint32_t i = 0; i < history->spans.count; i++) {
        change(store, &((lf_span *)history->spans.items)[i].key);
    }
    lf_heaps_each_key(store, change_key, &(key_change){store, change});
    lf_traces_each_key(store, change_key, &(key_change){store, change});
}

static bool move_thread(const lf_store *store, lf_key *key) {
    uint32_t before = key->thread;
    lf_table_move(&store->threads, &key->thread);
    return key->thread != before;
}

bool lf_thread_is_dead(const lf_store *store, uint32_t thread, bool of_process) {
    const lf_thread_entry *entry = lf_store_thread(store, thread);
    return of_process ? entry->id.id == LF_NO_THREAD && thread != LF_OTHER_THREAD &&
                            !lf_processes_find(store, entry->id.pid)
                      : entry->exit_number != 0;
}

bool lf_coarsen_threads(lf_store *store, lf_time horizon, bool processes) {
    bool any = false;
    /* A process's [other] outlasts its threads, so it never goes without them. */
    for (uint32_t i = 0; i < store->threads.rows.count; i++) {
        lf_thread_entry *thread = lf_store_thread(store, i);
        thread->forgotten =
            thread->last <= horizon && (lf_thread_is_dead(store, i, false) ||
                                        (processes && lf_thread_is_dead(store, i, true)));
        any |= thread->forgotten;
    }
    if (!any) {
        return false;
    }
    for (uint32_t i = 0; i < store->threads.rows.count; i++) {
        lf_thread_entry *thread = lf_store_thread(store, i);
        uint32_t successor = thread->forgotten ? lf_store_other(store, thread->id.pid) : i;
        thread->row.mark = successor + 1;
        if (successor != i) {
            lf_subscriptions_forget(store, i, successor);
        }
    }
    lf_coarsen_keys(store, move_thread);
    lf_subscriptions_shrink(store);
    return true;
}

static void strip_bucket(lf_history *history, lf_bucket *bucket) {
    lf_bucket_entry *entries = bucket->entries.items;
    bool changed = false;
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        changed |= entries[i].key.stack != LF_OVERFLOW;
        entries[i].key.stack = LF_OVERFLOW;
    }
    if (changed) {
        lf_history_tidy(history, bucket);
    }
}

void lf_coarsen_stacks(lf_store *store, lf_time horizon, bool erase) {
    lf_history *history = &store->history;
    lf_subscriptions_invalidate(store);
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        lf_bucket *bucket = lf_history_bucket(history, i);
        if (bucket->end <= horizon && erase) {
            lf_bucket_erase(bucket);
        } else if (bucket->end <= horizon) {
            strip_bucket(history, bucket);
        }
    }
    lf_span *spans = history->spans.items;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < history->spans.count; i++) {
        lf_span span = spans[i];
        if (span.end <= horizon && erase) {
            lf_time length = span.end - span.start;
            lf_history_dissolve(history, span, length - length % LF_SECOND, horizon, true);
        } else {
            span.key.stack = span.end <= horizon ? LF_OVERFLOW : span.key.stack;
            spans[kept++] = span;
        }
    }
    history->spans.count = kept;
    lf_array_trim(&history->spans);
}
