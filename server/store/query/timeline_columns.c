/* Answers a question to the timeline. */
#include "store/query/filter.h"
#include "store/query/result.h"
#include "store/retention/tiers.h"

/* No slot is cut: these give the nearest bound at or before `time`, and at or after it. */
static lf_time floor_in(const lf_series *series, lf_time time) {
    uint32_t index = lf_series_search(series, time);
    lf_time start = time - time % LF_SECOND;
    return index < series->slots.count ? lf_time_min(lf_series_slot(series, index)->start, start)
                                       : start;
}

static lf_time ceiling_in(const lf_series *series, lf_time time) {
    uint32_t index = lf_series_search(series, time - 1);
    bool is_inside = index < series->slots.count && lf_series_slot(series, index)->start < time;
    return is_inside ? lf_series_slot(series, index)->end
                     : (time + LF_SECOND - 1) / LF_SECOND * LF_SECOND;
}

/* Columns begin on multiples of a round width, so that they stay put as the window slides. */
static bool lay_out(lf_array *edges, const lf_series *series, lf_time from, lf_time to,
                    uint32_t points) {
    lf_time width = LF_SECOND;
    while (from < to && (to - 1) / width - from / width >= points) {
        width = lf_tiers_wider(width);
    }
    bool ok = lf_array_append(edges, &from, 1);
    for (lf_time last = from, aim = from - from % width + width; ok && last < to; aim += width) {
        lf_time edge = aim < to ? floor_in(series, aim) : to;
        if (edge > last) {
            ok = lf_array_append(edges, &edge, 1);
            last = edge;
        }
    }
    return ok;
}

/* The last column takes the slots up to `end`, which may be beyond its edge. */
static void fill(lf_result *out, const lf_series *series, lf_time end) {
    const lf_time *edges = out->edges.items;
    int64_t *cells = out->cells.items;
    uint32_t columns = out->edges.count - 1;
    uint32_t next = lf_series_search(series, edges[0]);
    for (uint32_t i = 0; i < columns; i++) {
        lf_timeline_slot sum = lf_slot_empty(edges[i], i + 1 < columns ? edges[i + 1] : end);
        for (; next < series->slots.count && lf_series_slot(series, next)->start < sum.end;
             next++) {
            lf_slot_absorb(&sum, lf_series_slot(series, next));
        }
        for (size_t track = 0; track < LF_TRACKS; track++) {
            cells[track * columns + i] = sum.values[track];
        }
    }
}

lf_status lf_store_timeline(lf_store *store, const lf_query *query, uint32_t points,
                            lf_budget *budget, lf_timeline_chart **timeline) {
    lf_result *out = lf_result_new(store, budget);
    if (!out) {
        return LF_NO_MEMORY;
    }
    uint32_t index = lf_table_find(&store->timeline.series, &query->pid);
    const lf_series *series =
        index == LF_NO_ROW ? &(lf_series){0} : lf_timeline_series(&store->timeline, index);
    lf_time skew = lf_clock_skew();
    lf_window asked = lf_window_asked(store, query, skew);
    lf_time start = floor_in(series, asked.from);
    lf_time end =
        asked.to == INT64_MAX ? asked.to : lf_time_max(ceiling_in(series, asked.to), start);

    size_t most = out->taken / 2 / ((LF_TRACKS + 1) * sizeof(int64_t));
    points = (uint32_t)lf_time_clamp(points, 1, lf_time_min((lf_time)most, LF_MAX_POINTS));
    bool ok = lay_out(&out->edges, series, lf_window_shown(store, start, 0),
                      lf_window_shown(store, end, 0), points) &&
              lf_array_append(&out->cells, NULL, (size_t)(out->edges.count - 1) * LF_TRACKS);
    lf_time widest = LF_SECOND;
    if (ok) {
        fill(out, series, end);
        lf_time *edges = out->edges.items;
        for (uint32_t i = out->edges.count; i--;) {
            widest = lf_time_max(widest, i ? edges[i] - edges[i - 1] : 0);
            edges[i] += skew;
        }
    }
    if (!lf_result_finish(out, ok)) {
        return LF_NO_MEMORY;
    }
    const lf_time *edges = out->edges.items;
    uint32_t columns = out->edges.count - 1;
    *timeline = &out->as.timeline;
    **timeline =
        (lf_timeline_chart){edges[0], edges[columns], widest, edges, out->cells.items, columns};
    return LF_OK;
}
