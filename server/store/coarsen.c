#include "store/coarsen.h"

#include "store/watch.h"

/* Widest first. Each width, in seconds, is a multiple of the next; an age is in units of `fine`. */
static const struct {
    lf_time width;
    lf_time age;
} tiers[] = {{2592000, 20000}, {86400, 720}, {3600, 96}, {600, 24}, {60, 4}, {10, 1}};

typedef struct {
    lf_time width; /* 0 if the time is too recent */
    lf_time end;
} cell;

/* The widest aligned stretch around `time` that is wholly old enough for its width. */
static cell cell_at(const lf_store *store, lf_time fine, lf_time time) {
    for (size_t i = 0; i < sizeof tiers / sizeof *tiers; i++) {
        lf_time width = tiers[i].width * LF_SECOND;
        lf_time end = time - time % width + width;
        if (end <= store->watermark - tiers[i].age * fine) {
            return (cell){width, end};
        }
    }
    return (cell){0, 0};
}

/* The larger array takes the smaller, so the least memory is needed meanwhile. */
static bool absorb(lf_bucket *bucket, lf_bucket *next) {
    bool swap = next->entries.count > bucket->entries.count;
    lf_array *large = swap ? &next->entries : &bucket->entries;
    lf_array *small = swap ? &bucket->entries : &next->entries;
    if (!lf_array_append(large, small->items, small->count)) {
        return false;
    }
    lf_array_release(small);
    bucket->entries = *large;
    bucket->end = next->end;
    lf_weights_add(&bucket->spill, next->spill);
    return true;
}

static void merge_buckets(lf_store *store, lf_time fine) {
    lf_history *history = &store->history;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < history->buckets.count;) {
        lf_bucket bucket = *lf_history_bucket(history, i++);
        lf_time end = cell_at(store, fine, bucket.start).end;
        uint32_t first = i;
        for (; i < history->buckets.count; i++) {
            lf_bucket *next = lf_history_bucket(history, i);
            if (next->end > end || lf_watches_begin_in(store, bucket.end, next->start) ||
                !absorb(&bucket, next)) {
                break;
            }
        }
        if (i > first) {
            lf_history_tidy(history, &bucket);
        }
        *lf_history_bucket(history, kept++) = bucket;
    }
    history->buckets.count = kept;
    if (kept) {
        lf_array_trim(&history->buckets);
    }
}

void lf_coarsen_time(lf_store *store, lf_time fine) {
    merge_buckets(store, fine);
    lf_history *history = &store->history;
    lf_span *spans = history->spans.items;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < history->spans.count; i++) {
        cell around = cell_at(store, fine, spans[i].end - 1);
        if (spans[i].end - spans[i].start <= around.width) {
            lf_history_dissolve(history, spans[i], around.width, around.end, false);
        } else {
            spans[kept++] = spans[i];
        }
    }
    history->spans.count = kept;
    lf_array_trim(&history->spans);
}

static bool disown(const lf_store *store, lf_key *key) {
    const lf_thread_entry *thread = lf_store_thread(store, key->thread);
    if (thread->forgotten) {
        key->thread = lf_store_other(store, thread->id.pid);
    }
    return thread->forgotten;
}

bool lf_coarsen_threads(lf_store *store, lf_time horizon) {
    bool any = false;
    for (uint32_t i = 0; i < store->threads.rows.count; i++) {
        lf_thread_entry *thread = lf_store_thread(store, i);
        if (thread->exit_number && !thread->forgotten && thread->last <= horizon) {
            lf_watches_forget(store, i);
            thread->forgotten = any = true;
        }
    }
    if (!any) {
        return false;
    }
    lf_history *history = &store->history;
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        lf_bucket *bucket = lf_history_bucket(history, i);
        bool changed = false;
        for (uint32_t k = 0; k < bucket->entries.count; k++) {
            changed |= disown(store, &((lf_entry *)bucket->entries.items)[k].key);
        }
        if (changed) {
            lf_history_tidy(history, bucket);
        }
    }
    for (uint32_t i = 0; i < history->spans.count; i++) {
        disown(store, &((lf_span *)history->spans.items)[i].key);
    }
    lf_watches_shrink(store, false);
    return true;
}

static void strip_bucket(lf_history *history, lf_bucket *bucket, bool erase) {
    lf_entry *entries = bucket->entries.items;
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        entries[i].key.stack = LF_OVERFLOW;
        if (erase) {
            lf_weights_add(&bucket->spill, lf_entry_weights(&entries[i]));
        }
    }
    if (erase) {
        lf_array_release(&bucket->entries);
    } else {
        lf_history_tidy(history, bucket);
    }
}

void lf_coarsen_stacks(lf_store *store, lf_time horizon, bool erase) {
    lf_history *history = &store->history;
    lf_watches_spoil(store);
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        if (lf_history_bucket(history, i)->end <= horizon) {
            strip_bucket(history, lf_history_bucket(history, i), erase);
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
