#include "store/retention/coarsen.h"

#include "store/query/subscription.h"
#include "store/retention/tiers.h"

static void merge_buckets(lf_store *store, int level) {
    lf_history *history = &store->history;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < history->buckets.count;) {
        lf_bucket bucket = *lf_history_bucket(history, i++);
        lf_time end = lf_tiers_interval(level, store->watermark, bucket.start).end;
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
        lf_tier_interval around = lf_tiers_interval(level, store->watermark, spans[i].end - 1);
        if (spans[i].end - spans[i].start <= around.width) {
            lf_history_dissolve(history, spans[i], around.width, around.end, false);
        } else {
            spans[kept++] = spans[i];
        }
    }
    history->spans.count = kept;
    lf_array_trim(&history->spans);
}

bool lf_coarsen_bucket(lf_store *store, lf_bucket *bucket, lf_key_change *change) {
    lf_bucket_entry *entries = bucket->entries.items;
    bool changed = false;
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        lf_key before = entries[i].key;
        change(store, &entries[i].key);
        changed |= memcmp(&before, &entries[i].key, sizeof before) != 0;
    }
    if (changed) {
        lf_history_tidy(&store->history, bucket);
    }
    return changed;
}

void lf_coarsen_keys(lf_store *store, lf_key_change *change) {
    lf_history *history = &store->history;
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        lf_coarsen_bucket(store, lf_history_bucket(history, i), change);
    }
    for (uint32_t i = 0; i < history->spans.count; i++) {
        change(store, &((lf_span *)history->spans.items)[i].key);
    }
    lf_heaps_each_key(store, change);
    lf_traces_each_key(store, change);
}

static void move_thread(lf_store *store, lf_key *key) {
    lf_table_move(&store->threads, &key->thread);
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

static void strip_stack(lf_store *store, lf_key *key) {
    lf_strip_stack(&store->stacks.nodes, &key->stack);
}

void lf_coarsen_stacks(lf_store *store, lf_time horizon, bool erase) {
    lf_history *history = &store->history;
    lf_subscriptions_invalidate(store, LF_ALL_FEEDS);
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        lf_bucket *bucket = lf_history_bucket(history, i);
        if (bucket->end <= horizon && erase) {
            lf_bucket_erase(bucket);
        } else if (bucket->end <= horizon) {
            lf_coarsen_bucket(store, bucket, strip_stack);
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
