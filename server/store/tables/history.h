/* Weights over time. Inside the store; server thread only.
 *
 *   buckets   [ 1 h ][ 10 min ][ 1 min ][10 s]    [1][1][1]     in order; gaps hold nothing
 *   spans          |------------------------|  |------|          closed, and too long for buckets
 *
 * The buckets are intervals: see intervals.h, also for what a bound is. */
#ifndef LF_STORE_TABLES_HISTORY_H
#define LF_STORE_TABLES_HISTORY_H

#include "model/weights.h"
#include "store/store.h"
#include "store/tables/intervals.h"

/* Thread 0 is an [other] that is always there, and belongs to no process. */
enum { LF_OTHER_THREAD = 0 };

typedef struct {
    uint32_t pid;
    uint32_t id;
} lf_thread_id;

/* A row of the history. The table of modes says what its weights are. */
typedef struct {
    lf_key key;
    union {
        lf_weight columns[LF_ROW_WEIGHTS];
        struct { /* of LF_SOURCE_THREADS */
            lf_time cpu;
            lf_time wall;
        };
    };
} lf_bucket_entry;

static inline lf_weight lf_entry_weight(const lf_bucket_entry *entry, lf_mode mode) {
    const lf_mode_info *info = &lf_mode_table[mode];
    return entry->key.source == info->source && entry->key.holds_gil >= info->needs_gil
               ? entry->columns[info->column]
               : 0;
}

static inline lf_weights lf_entry_weights(const lf_bucket_entry *entry) {
    lf_weights weights;
#pragma GCC unroll 16
    for (int mode = 0; mode < LF_MODE_ALL; mode++) {
        weights.of[mode] = lf_entry_weight(entry, mode);
    }
    return weights;
}

/* May replace any part of a key. */
typedef void lf_key_change(lf_store *store, lf_key *key);

typedef struct {
    lf_key key;
    lf_time start;
    lf_time end;
} lf_span;

/* How many of a bucket's branches have been cut: see retention/prune_branches.h. */
typedef enum { LF_UNPRUNED, LF_PRUNED_LIGHTLY, LF_PRUNED_HARD, LF_PRUNINGS } lf_pruning;

typedef struct {
    lf_time start;
    lf_time end;
    lf_array entries; /* a key may come twice */
    lf_weights spill; /* of [overflow] on LF_OTHER_THREAD: the place that needs no memory */
    lf_pruning pruning;
} lf_bucket;

enum { LF_RECENT_SLOTS = 8192 };

typedef struct {
    lf_array buckets;
    lf_array spans;     /* in the order of closing */
    lf_time latest_end; /* of any span */
    lf_time disorder;   /* the most that a span ends before an earlier one */
    uint64_t spills;    /* how often weights lost their key for lack of memory */

    /* Where a key was last seen in its bucket. Only a hint, so nothing has to keep it true. */
    uint32_t recent[LF_RECENT_SLOTS];
} lf_history;

bool lf_history_init(lf_history *history, lf_budget *budget);
void lf_history_clear(lf_history *history);
void lf_history_release(lf_history *history);

static inline lf_bucket *lf_history_bucket(const lf_history *history, uint32_t index) {
    return lf_array_at(&history->buckets, index);
}

/* Without memory these two drop the key, and never the weight. */
void lf_history_add(lf_history *history, lf_time time, lf_bucket_entry entry);
void lf_history_add_span(lf_history *history, lf_span span);

/* For a weight that is only known to lie between two times: the buckets there become one. */
void lf_history_add_within(lf_history *history, lf_time start, lf_time end, lf_bucket_entry entry);

/* Moves the weights of `next`, and its end, to the bucket before it. False without memory. */
bool lf_bucket_absorb(lf_bucket *bucket, lf_bucket *next);

/* Moves all the weights of a bucket to its spill, and frees its rows. */
void lf_bucket_erase(lf_bucket *bucket);

/* Shares a span out among buckets; with `spill`, without its key. Gaps get buckets of up to
 * `width`, which end no later than `horizon`. */
void lf_history_dissolve(lf_history *history, lf_span span, lf_time width, lf_time horizon,
                         bool spill);

/* Merges the entries that have one key, and gives back the room. */
void lf_history_tidy(lf_history *history, lf_bucket *bucket);

static inline lf_time lf_history_floor(const lf_history *history, lf_time time) {
    return lf_intervals_floor(&history->buckets, time);
}

static inline lf_time lf_history_ceiling(const lf_history *history, lf_time time) {
    return lf_intervals_ceiling(&history->buckets, time);
}

/* These three take bounds. Newer weights come first. */
lf_time lf_history_resolution(const lf_history *history, lf_time from, lf_time to);
void lf_history_visit_buckets(const lf_history *history, lf_time from, lf_time to, lf_sink sink);
void lf_history_visit_spans(const lf_history *history, lf_time from, lf_time to, lf_sink sink);

void lf_bucket_visit(const lf_bucket *bucket, lf_sink sink);

/* The index before which no span ends after `from`. */
uint32_t lf_history_first_span(const lf_history *history, lf_time from);

/* Passes on the part of a span that lies in a window. */
void lf_span_visit(const lf_span *span, lf_time from, lf_time to, lf_sink sink);

#endif
