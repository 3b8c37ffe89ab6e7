/* Sums the timeline's slots into the columns of a chart. */
#include "store/query/filter.h"
#include "store/query/result.h"
#include "store/retention/tiers.h"

static lf_time width_for(lf_time from, lf_time to, uint32_t points) {
    lf_time width = LF_SECOND;
    while (from < to && (to - 1) / width - from / width >= points) {
        width = lf_tiers_wider(width);
    }
    return width;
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
    lf_time_range asked = lf_query_range(query, store->watermark, skew);
    lf_time start = lf_intervals_floor(&series->slots, asked.from);
    lf_time end = asked.to == INT64_MAX
                      ? asked.to
                      : lf_time_max(lf_intervals_ceiling(&series->slots, asked.to), start);
    lf_time from = lf_window_shown(store, start, 0);
    lf_time to = lf_window_shown(store, end, 0);

    size_t most = out->taken / 2 / ((LF_TRACKS + 1) * sizeof(int64_t));
    points = (uint32_t)lf_time_clamp(points, 1, lf_time_min((lf_time)most, LF_MAX_POINTS));
    bool ok = lf_intervals_column_edges(&series->slots, from, to, width_for(from, to, points),
                                        &out->edges) &&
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
