/* A few figures over time, for each process and for all together. It is kept apart from the
 * history, so that asking costs next to nothing, and takes at most an eighth of the store.
 * Inside the store; server thread only.
 *
 * The series of all processes is kept by itself, so the others can be coarsened and dropped without
 * changing it, and its peaks are those of processes that lived at the same time. */
#ifndef LF_STORE_TABLES_TIMELINE_H
#define LF_STORE_TABLES_TIMELINE_H

#include "base/table.h"
#include "store/store.h"
#include "store/tables/intervals.h"

typedef struct {
    lf_time start;
    lf_time end;
    int64_t values[LF_TRACKS];
} lf_timeline_slot;

typedef struct {
    lf_row row;
    uint32_t pid;   /* the key; 0 for all */
    lf_array slots; /* see intervals.h; gaps hold nothing */
} lf_series;

typedef struct {
    lf_table series;
    size_t bytes;
} lf_timeline;

/* Release it even on failure. */
bool lf_timeline_init(lf_timeline *timeline, lf_budget *budget);
void lf_timeline_release(lf_timeline *timeline);
void lf_timeline_clear(lf_timeline *timeline);

static inline lf_series *lf_timeline_series(const lf_timeline *timeline, uint32_t index) {
    return lf_table_at(&timeline->series, index);
}

static inline lf_timeline_slot *lf_series_slot(const lf_series *series, uint32_t index) {
    return lf_array_at(&series->slots, index);
}

lf_timeline_slot lf_slot_empty(lf_time start, lf_time end);

/* Sums the sums, and takes the higher peaks. The bounds stay. */
void lf_slot_absorb(lf_timeline_slot *slot, const lf_timeline_slot *other);

static inline uint32_t lf_series_search(const lf_series *series, lf_time time) {
    return lf_intervals_search(&series->slots, time);
}

/* Of the tracks that are sums: an amount at one time, and all the time of a stretch. */
void lf_timeline_add(lf_store *store, uint32_t pid, lf_track track, lf_time time, lf_time amount);
void lf_timeline_add_stretch(lf_store *store, uint32_t pid, lf_track track, lf_time from,
                             lf_time to);

/* Shares out `amount` evenly over a stretch, which may be a point. */
void lf_timeline_throttle(lf_store *store, uint32_t pid, lf_time from, lf_time to, lf_time amount);

/* The peaks of `gauges` held from one time to the other, which is a few seconds on at most. */
void lf_timeline_add_gauges(lf_store *store, uint32_t pid, const lf_record_gauges *gauges,
                            lf_time from, lf_time to);

/* Adds another store's slot to that one series. */
void lf_timeline_merge_slot(lf_store *store, uint32_t pid, const lf_timeline_slot *slot);

/* Between batches. The first merges the slots that are old; the second as many as must be. */
void lf_timeline_age(lf_store *store);
void lf_timeline_fit(lf_store *store);

#endif
