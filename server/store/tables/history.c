#include "store/tables/history.h"

#include "base/hash.h"
#include "model/stacks.h"

bool lf_history_init(lf_history *history, lf_budget *budget) {
    history->buckets = lf_array_of(budget, sizeof(lf_bucket));
    history->spans = lf_array_of(budget, sizeof(lf_span));
    /* There is always room for one bucket, so time always has somewhere to go. */
    return lf_array_reserve(&history->buckets, 1);
}

void lf_history_clear(lf_history *history) {
    for (uint32_t i = 0; i < history->buckets.count; i++) {
        lf_array_release(&lf_history_bucket(history, i)->entries);
    }
    if (history->buckets.count) {
        history->buckets.count = 1;
        lf_array_trim(&history->buckets);
        history->buckets.count = 0;
    }
    lf_array_release(&history->spans);
    history->latest_end = history->disorder = 0;
}

void lf_history_release(lf_history *history) {
    lf_history_clear(history);
    lf_array_release(&history->buckets);
}

/* The bucket that contains `time`. A new one is aligned to `width`, and ends by `horizon`. */
static lf_bucket *find_or_add(lf_history *history, lf_time time, lf_time width, lf_time horizon) {
    lf_bucket *bucket = lf_intervals_find(&history->buckets, time);
    if (bucket) {
        return bucket;
    }
    uint32_t index = lf_intervals_search(&history->buckets, time);
    if (index) {
        lf_array_trim(&lf_history_bucket(history, index - 1)->entries);
    }
    lf_time start = time - time % width;
    lf_bucket added = {start, lf_time_min(start + width, horizon),
                       .entries = lf_array_of(history->spans.budget, sizeof(lf_bucket_entry))};
    return lf_intervals_add(&history->buckets, time, &added);
}

static bool merge(lf_bucket_entry *into, const lf_bucket_entry *entry) {
    if (memcmp(&into->key, &entry->key, sizeof entry->key) != 0) {
        return false;
    }
    lf_add_saturating(&into->cpu, entry->cpu);
    lf_add_saturating(&into->wall, entry->wall);
    return true;
}

static void book(lf_history *history, lf_bucket *bucket, const lf_bucket_entry *entry) {
    uint64_t hash = lf_hash_bytes((uint64_t)bucket->start, &entry->key, sizeof entry->key);
    uint32_t *hint = &history->recent[hash % LF_RECENT_SLOTS];
    if (*hint < bucket->entries.count && merge(lf_array_at(&bucket->entries, *hint), entry)) {
        return;
    }
    *hint = bucket->entries.count;
    bucket->pruning = LF_UNPRUNED;
    if (!lf_array_append(&bucket->entries, entry, 1)) {
        lf_weights_add(&bucket->spill, lf_entry_weights(entry));
        history->spills++;
    }
}

void lf_history_add(lf_history *history, lf_time time, lf_bucket_entry entry) {
    book(history, find_or_add(history, time, LF_SECOND, INT64_MAX), &entry);
}

/* The larger array takes the smaller, so the least memory is needed meanwhile. */
bool lf_bucket_absorb(lf_bucket *bucket, lf_bucket *next) {
    bool swap = next->entries.count > bucket->entries.count;
    lf_array *large = swap ? &next->entries : &bucket->entries;
    lf_array *small = swap ? &bucket->entries : &next->entries;
    if (!lf_array_append(large, small->items, small->count)) {
        return false;
    }
    lf_array_release(small);
    bucket->entries = *large;
    bucket->end = next->end;
    bucket->pruning = LF_UNPRUNED;
    lf_weights_add(&bucket->spill, next->spill);
    return true;
}

void lf_bucket_erase(lf_bucket *bucket) {
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        lf_weights_add(&bucket->spill, lf_entry_weights(lf_array_at(&bucket->entries, i)));
    }
    lf_array_release(&bucket->entries);
}

void lf_history_add_within(lf_history *history, lf_time start, lf_time end, lf_bucket_entry entry) {
    lf_bucket *bucket = find_or_add(history, start, LF_SECOND, INT64_MAX);
    uint32_t first = lf_intervals_search(&history->buckets, start) + 1;
    uint32_t index = first;
    end = lf_history_ceiling(history, end);
    for (; index < history->buckets.count && lf_history_bucket(history, index)->start < end;
         index++) {
        lf_bucket *next = lf_history_bucket(history, index);
        if (!lf_bucket_absorb(bucket, next)) {
            history->spills++;
            lf_bucket_erase(next);
            lf_weights_add(&bucket->spill, next->spill);
        }
    }
    lf_array_remove(&history->buckets, first, index - first);
    bucket->end = lf_time_max(bucket->end, end);
    book(history, bucket, &entry);
}

void lf_history_dissolve(lf_history *history, lf_span span, lf_time width, lf_time horizon,
                         bool spill) {
    while (span.start < span.end) {
        lf_bucket *bucket = find_or_add(history, span.start, width, horizon);
        lf_bucket_entry piece = {span.key, .wall = lf_time_min(span.end, bucket->end) - span.start};
        if (spill) {
            lf_weights_add(&bucket->spill, lf_entry_weights(&piece));
        } else {
            book(history, bucket, &piece);
        }
        span.start += piece.wall;
    }
}

void lf_history_add_span(lf_history *history, lf_span span) {
    lf_time length = span.end - span.start;
    if (length <= LF_SECOND) {
        lf_history_dissolve(history, span, LF_SECOND, INT64_MAX, false);
    } else if (lf_array_append(&history->spans, &span, 1)) {
        history->latest_end = lf_time_max(history->latest_end, span.end);
        history->disorder = lf_time_max(history->disorder, history->latest_end - span.end);
    } else {
        lf_history_dissolve(history, span, length - length % LF_SECOND,
                            lf_history_ceiling(history, span.end), true);
        history->spills++;
    }
}

void lf_history_tidy(lf_history *history, lf_bucket *bucket) {
    enum { PROBES = 8 };
    lf_bucket_entry *entries = bucket->entries.items;
    size_t size = PROBES;
    while (size < 2 * (size_t)bucket->entries.count) {
        size *= 2;
    }
    lf_budget *budget = history->spans.budget;
    uint32_t *large = size > LF_RECENT_SLOTS ? lf_alloc(budget, size * sizeof *large) : NULL;
    /* With too few slots, keys push each other out, and some stay unmerged. */
    uint32_t *slots = large ? large : history->recent;
    size = large || size < LF_RECENT_SLOTS ? size : LF_RECENT_SLOTS;
    memset(slots, 0xff, size * sizeof *slots);

    uint32_t kept = 0;
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        uint64_t hash = lf_hash_bytes(0, &entries[i].key, sizeof entries[i].key);
        size_t slot = hash & (size - 1);
        bool merged = false;
        for (int probe = 0; probe < PROBES && !merged && slots[slot] != LF_NONE; probe++) {
            merged = merge(&entries[slots[slot]], &entries[i]);
            slot = (slot + 1) & (size - 1);
        }
        if (!merged) {
            slots[slot] = kept;
            entries[kept++] = entries[i];
        }
    }
    lf_free(budget, large);
    bucket->entries.count = kept;
    lf_array_trim(&bucket->entries);
}

lf_time lf_history_resolution(const lf_history *history, lf_time from, lf_time to) {
    lf_time widest = LF_SECOND;
    uint32_t end = lf_intervals_search(&history->buckets, to);
    for (uint32_t i = lf_intervals_search(&history->buckets, from); i < end; i++) {
        const lf_bucket *bucket = lf_history_bucket(history, i);
        widest = lf_time_max(widest, bucket->end - bucket->start);
    }
    return widest;
}

void lf_span_visit(const lf_span *span, lf_time from, lf_time to, lf_sink sink) {
    lf_time wall = lf_time_min(span->end, to) - lf_time_max(span->start, from);
    if (wall > 0) {
        lf_weights weights = lf_entry_weights(&(lf_bucket_entry){span->key, .wall = wall});
        sink.take(sink.context, span->key, &weights);
    }
}

void lf_bucket_visit(const lf_bucket *bucket, lf_sink sink) {
    const lf_bucket_entry *entries = bucket->entries.items;
    for (uint32_t i = 0; i < bucket->entries.count; i++) {
        lf_weights weights = lf_entry_weights(&entries[i]);
        sink.take(sink.context, entries[i].key, &weights);
    }
    if (lf_weight_in(bucket->spill, LF_MODE_ALL)) {
        sink.take(sink.context, lf_stateless_key(LF_OVERFLOW, LF_OTHER_THREAD), &bucket->spill);
    }
}

void lf_history_visit_buckets(const lf_history *history, lf_time from, lf_time to, lf_sink sink) {
    uint32_t first = lf_intervals_search(&history->buckets, from);
    for (uint32_t i = lf_intervals_search(&history->buckets, to); i-- > first;) {
        lf_bucket_visit(lf_history_bucket(history, i), sink);
    }
}

uint32_t lf_history_first_span(const lf_history *history, lf_time from) {
    const lf_span *spans = history->spans.items;
    uint32_t first = history->spans.count;
    while (first && spans[first - 1].end + history->disorder > from) {
        first--;
    }
    return first;
}

void lf_history_visit_spans(const lf_history *history, lf_time from, lf_time to, lf_sink sink) {
    for (uint32_t i = history->spans.count, first = lf_history_first_span(history, from);
         i-- > first;) {
        lf_span_visit(lf_array_at(&history->spans, i), from, to, sink);
    }
}
