#include "store/tables/timeline.h"

#include "store/retention/tiers.h"
#include "store/state.h"

enum { ALL }; /* the index of that series */

/* A longer stretch gets one slot for each gap, and not one for each second. */
#define LONG_STRETCH (60 * LF_SECOND)

static size_t bytes_of(const lf_series *series) {
    enum { OVERHEAD = 40 }; /* of a block, and in the index */
    return sizeof *series + OVERHEAD + series->slots.capacity * sizeof(lf_timeline_slot);
}

/* NULL without room. Other series may move. */
static lf_series *series_of(lf_timeline *timeline, uint32_t pid) {
    lf_series *series = lf_table_get(&timeline->series, lf_table_intern(&timeline->series, &pid));
    if (series && !series->slots.budget) {
        series->slots = lf_array_of(timeline->series.rows.budget, sizeof(lf_timeline_slot));
        timeline->bytes += bytes_of(series);
    }
    return series;
}

bool lf_timeline_init(lf_timeline *timeline, lf_budget *budget) {
    *timeline = (lf_timeline){lf_table_of(budget, sizeof(lf_series), sizeof(uint32_t)), 0};
    /* There is always room for one slot, so the sums always have somewhere to go. */
    lf_series *all = series_of(timeline, 0);
    return all && lf_array_reserve(&all->slots, 1);
}

void lf_timeline_release(lf_timeline *timeline) {
    for (uint32_t i = 0; i < timeline->series.rows.count; i++) {
        lf_array_release(&lf_timeline_series(timeline, i)->slots);
    }
    lf_table_release(&timeline->series);
}

/* Drops the unmarked series. */
static void sweep(lf_timeline *timeline) {
    timeline->bytes = 0;
    for (uint32_t i = 0; i < timeline->series.rows.count; i++) {
        lf_series *series = lf_timeline_series(timeline, i);
        if (series->row.mark) {
            timeline->bytes += bytes_of(series);
        } else {
            lf_array_release(&series->slots);
        }
    }
    lf_table_sweep(&timeline->series);
}

void lf_timeline_clear(lf_timeline *timeline) {
    lf_series *all = lf_timeline_series(timeline, ALL);
    all->slots.count = 1;
    lf_array_trim(&all->slots);
    all->slots.count = 0;
    lf_table_mark_all(&timeline->series, 0);
    all->row.mark = 1;
    sweep(timeline);
}

lf_timeline_slot lf_slot_empty(lf_time start, lf_time end) {
    lf_timeline_slot slot = {start, end, {0}};
    for (int track = LF_FIRST_PEAK; track < LF_TRACKS; track++) {
        slot.values[track] = LF_UNMEASURED;
    }
    return slot;
}

void lf_slot_absorb(lf_timeline_slot *slot, const lf_timeline_slot *other) {
    for (int track = 0; track < LF_FIRST_PEAK; track++) {
        lf_add_saturating(&slot->values[track], other->values[track]);
    }
    for (int track = LF_FIRST_PEAK; track < LF_TRACKS; track++) {
        slot->values[track] = lf_time_max(slot->values[track], other->values[track]);
    }
}

/* The slot that has `time`. A new one may reach as far as `reach`; without memory for it, a
 * neighbour grows. NULL if there is none. */
static lf_timeline_slot *slot_at(lf_timeline *timeline, lf_series *series, lf_time time,
                                 lf_time reach) {
    if (!series) {
        return NULL;
    }
    lf_timeline_slot *slot = lf_intervals_find(&series->slots, time);
    if (!slot) {
        lf_time start = time - time % LF_SECOND;
        lf_timeline_slot added =
            lf_slot_empty(start, lf_time_max(reach - reach % LF_SECOND, start + LF_SECOND));
        size_t before = bytes_of(series);
        slot = lf_intervals_add(&series->slots, time, &added);
        timeline->bytes += bytes_of(series) - before;
    }
    return slot;
}

typedef struct {
    lf_timeline_slot *own; /* NULL without room */
    lf_timeline_slot *all;
    lf_time end; /* of the time that both have */
} slots;

static slots slots_at(lf_store *store, uint32_t pid, lf_time time, lf_time until) {
    lf_timeline *timeline = &store->timeline;
    lf_time reach = until - time > LONG_STRETCH ? until : 0;
    lf_timeline_slot *own = pid ? slot_at(timeline, series_of(timeline, pid), time, reach) : NULL;
    lf_timeline_slot *all = slot_at(timeline, lf_timeline_series(timeline, ALL), time, reach);
    return (slots){own, all, own ? lf_time_min(own->end, all->end) : all->end};
}

static void add(slots both, lf_track track, lf_time amount) {
    lf_add_saturating(&both.all->values[track], amount);
    if (both.own) {
        lf_add_saturating(&both.own->values[track], amount);
    }
}

void lf_timeline_add(lf_store *store, uint32_t pid, lf_track track, lf_time time, lf_time amount) {
    if (amount) {
        add(slots_at(store, pid, time, time), track, amount);
    }
}

void lf_timeline_add_stretch(lf_store *store, uint32_t pid, lf_track track, lf_time from,
                             lf_time to) {
    for (from = lf_time_max(from, store->reset_at); from < to;) {
        slots both = slots_at(store, pid, from, to);
        add(both, track, lf_time_min(both.end, to) - from);
        from = both.end;
    }
}

static bool are_alike(slots both) {
    return both.own && both.own->start == both.all->start && both.own->end == both.all->end;
}

void lf_timeline_throttle(lf_store *store, uint32_t pid, lf_time from, lf_time to, lf_time amount) {
    while (amount) {
        slots both = slots_at(store, pid, from, to);
        double share = both.end < to ? (double)(both.end - from) / (double)(to - from) : 1;
        lf_time part = lf_time_min((lf_time)((double)amount * share), amount);
        part = both.end < to ? part : amount;
        if (both.own) {
            lf_add_saturating(&both.own->values[LF_TRACK_THROTTLED], part);
        }
        /* Each process reports the same cgroup. */
        int64_t *all = &both.all->values[LF_TRACK_THROTTLED];
        *all = lf_time_max(*all, are_alike(both) ? both.own->values[LF_TRACK_THROTTLED] : part);
        amount -= part;
        from = both.end;
    }
}

static void raise_peak(slots both, lf_track track, int64_t value) {
    int64_t *all = &both.all->values[track];
    int64_t before = both.own ? lf_time_max(both.own->values[track], 0) : 0;
    if (are_alike(both) && both.all->end - both.all->start == LF_SECOND) {
        *all = lf_time_max(*all, 0);
        lf_add_saturating(all, lf_time_max(value - before, 0));
    } else {
        *all = lf_time_max(*all, value);
    }
    if (both.own) {
        both.own->values[track] = lf_time_max(before, value);
    }
}

void lf_timeline_add_gauges(lf_store *store, uint32_t pid, const lf_record_gauges *gauges,
                            lf_time from, lf_time to) {
    for (from = lf_time_max(from, store->reset_at); from <= to;) {
        slots both = slots_at(store, pid, from, to);
        raise_peak(both, LF_TRACK_RSS, (int64_t)gauges->rss);
        raise_peak(both, LF_TRACK_THREADS, gauges->threads);
        raise_peak(both, LF_TRACK_TASKS, gauges->tasks);
        from = both.end;
    }
}

void lf_timeline_merge_slot(lf_store *store, uint32_t pid, const lf_timeline_slot *slot) {
    lf_series *series = series_of(&store->timeline, pid);
    lf_timeline_slot *into = slot_at(&store->timeline, series, slot->start, slot->end);
    if (!into) {
        return;
    }
    uint32_t first = lf_series_search(series, slot->start) + 1;
    lf_slot_absorb(into, slot);
    into->end = lf_time_max(into->end, slot->end);
    uint32_t next = first;
    for (; next < series->slots.count && lf_series_slot(series, next)->start < into->end; next++) {
        lf_slot_absorb(into, lf_series_slot(series, next));
        into->end = lf_time_max(into->end, lf_series_slot(series, next)->end);
    }
    lf_array_remove(&series->slots, first, next - first);
}

static void merge_slots(lf_store *store, lf_series *series, int level) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < series->slots.count;) {
        lf_timeline_slot slot = *lf_series_slot(series, i++);
        lf_time end = lf_tiers_interval(level, store->watermark, slot.start).end;
        for (; i < series->slots.count && lf_series_slot(series, i)->end <= end; i++) {
            lf_slot_absorb(&slot, lf_series_slot(series, i));
            slot.end = lf_series_slot(series, i)->end;
        }
        *lf_series_slot(series, kept++) = slot;
    }
    if (kept) {
        series->slots.count = kept;
        lf_array_trim(&series->slots);
    }
}

void lf_timeline_age(lf_store *store) {
    lf_timeline *timeline = &store->timeline;
    timeline->bytes = 0;
    for (uint32_t i = 0; i < timeline->series.rows.count; i++) {
        merge_slots(store, lf_timeline_series(timeline, i), 0);
        timeline->bytes += bytes_of(lf_timeline_series(timeline, i));
    }
}

static bool lives(const lf_store *store, const lf_series *series) {
    return lf_processes_find(store, series->pid) != NULL;
}

/* Coarsens the series of the processes that live, or of those that do not, until they keep to
 * `share` or the levels run out. Returns their bytes. */
static size_t coarsen_processes(lf_store *store, bool live, size_t share, int levels) {
    size_t bytes = SIZE_MAX;
    for (int level = 0; level < levels && bytes > share; level++) {
        bytes = 0;
        for (uint32_t i = ALL + 1; i < store->timeline.series.rows.count; i++) {
            lf_series *series = lf_timeline_series(&store->timeline, i);
            if (lives(store, series) == live) {
                merge_slots(store, series, level);
                bytes += bytes_of(series);
            }
        }
    }
    return bytes;
}

static lf_time last_second(const lf_series *series) {
    uint32_t count = series->slots.count;
    return count ? lf_series_slot(series, count - 1)->end / LF_SECOND : 0;
}

/* A worker's last minutes may tell why it was killed. So rather than coarsen those too, this
 * unmarks the series of the processes that ended earliest, about half at a time. */
static void fit_ended(lf_store *store, size_t share) {
    lf_timeline *timeline = &store->timeline;
    size_t bytes = coarsen_processes(store, false, share, LF_HISTORY_LEVELS);
    for (lf_time horizon = -1; bytes > share;) {
        lf_time sum = 0;
        lf_time count = 0;
        bytes = 0;
        for (uint32_t i = ALL + 1; i < timeline->series.rows.count; i++) {
            lf_series *series = lf_timeline_series(timeline, i);
            series->row.mark = lives(store, series) || last_second(series) > horizon;
            if (series->row.mark && !lives(store, series)) {
                bytes += bytes_of(series);
                sum += last_second(series);
                count++;
            }
        }
        horizon = count ? sum / count : horizon;
    }
}

static void fit_live(lf_store *store, size_t share) {
    coarsen_processes(store, true, share, LF_TIER_LEVELS);
    size_t bytes = 0;
    for (uint32_t i = ALL + 1; i < store->timeline.series.rows.count; i++) {
        lf_series *series = lf_timeline_series(&store->timeline, i);
        if (lives(store, series)) {
            bytes += bytes_of(series);
            series->row.mark = bytes <= share;
        }
    }
}

void lf_timeline_fit(lf_store *store) {
    lf_timeline *timeline = &store->timeline;
    size_t cap = lf_store_sixteenths(store, 2);
    if (timeline->bytes <= cap) {
        return;
    }
    lf_series *all = lf_timeline_series(timeline, ALL);
    for (int level = 0; level < LF_TIER_LEVELS && bytes_of(all) > cap / 4; level++) {
        merge_slots(store, all, level);
    }
    lf_table_mark_all(&timeline->series, 1);
    fit_ended(store, cap / 6);
    fit_live(store, cap / 3);
    sweep(timeline);
}
