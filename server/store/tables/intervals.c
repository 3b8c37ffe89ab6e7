#include "store/tables/intervals.h"

enum { START, END };

static lf_time *times_at(const lf_array *intervals, uint32_t index) {
    return lf_array_at(intervals, index);
}

static bool ends_by(const void *item, lf_time time) {
    return ((const lf_time *)item)[END] <= time;
}

uint32_t lf_intervals_search(const lf_array *intervals, lf_time time) {
    uint32_t last = intervals->count - 1;
    /* Nearly every time is in the last one, or after it. */
    if (intervals->count && times_at(intervals, last)[START] <= time) {
        return last + ends_by(times_at(intervals, last), time);
    }
    return lf_array_search(intervals, time, ends_by);
}

void *lf_intervals_find(const lf_array *intervals, lf_time time) {
    uint32_t index = lf_intervals_search(intervals, time);
    bool is_found = index < intervals->count && times_at(intervals, index)[START] <= time;
    return is_found ? times_at(intervals, index) : NULL;
}

void *lf_intervals_add(lf_array *intervals, lf_time time, void *item) {
    uint32_t index = lf_intervals_search(intervals, time);
    lf_time *wanted = item;
    if (index) {
        wanted[START] = lf_time_max(wanted[START], times_at(intervals, index - 1)[END]);
    }
    if (index < intervals->count) {
        wanted[END] = lf_time_min(wanted[END], times_at(intervals, index)[START]);
    }
    void *added = lf_array_insert(intervals, index, item);
    if (added || !intervals->count) {
        return added;
    }
    lf_time *neighbour = times_at(intervals, index ? index - 1 : 0);
    neighbour[START] = lf_time_min(neighbour[START], wanted[START]);
    neighbour[END] = lf_time_max(neighbour[END], wanted[END]);
    return neighbour;
}

lf_time lf_intervals_floor(const lf_array *intervals, lf_time time) {
    const lf_time *around = lf_intervals_find(intervals, time);
    return around ? around[START] : time - time % LF_SECOND;
}

lf_time lf_intervals_ceiling(const lf_array *intervals, lf_time time) {
    const lf_time *around = lf_intervals_find(intervals, time - 1);
    return around ? around[END] : (time + LF_SECOND - 1) / LF_SECOND * LF_SECOND;
}

bool lf_intervals_column_edges(const lf_array *intervals, lf_time from, lf_time to, lf_time width,
                               lf_array *edges) {
    bool ok = lf_array_append(edges, &from, 1);
    for (lf_time last = from, aim = from - from % width + width; ok && last < to; aim += width) {
        lf_time edge = aim < to ? lf_intervals_floor(intervals, aim) : to;
        if (edge > last) {
            ok = lf_array_append(edges, &edge, 1);
            last = edge;
        }
    }
    return ok;
}
