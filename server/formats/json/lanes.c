/* The lanes: each thread's states over time. */
#include "formats/json/writer.h"
#include "formats/stages.h"
#include "model/weights.h"

static const char *name_of(uint32_t series) {
    return series == LF_SERIES_GIL ? "holds_gil" : lf_state_names[series];
}

static void add_totals(lf_object *object, const lf_time totals[LF_SERIES]) {
    lf_object child = lf_object_child(object, "totals");
    for (uint32_t series = 0; series < LF_SERIES; series++) {
        lf_object_integer(&child, name_of(series), totals[series]);
    }
    lf_object_end(&child);
}

static void write_head(lf_cursor *cursor, lf_buffer *out) {
    const lf_lanes *lanes = cursor->saved->lanes;
    lf_object head = lf_object_begin(out);
    lf_object_millionths(&head, "from", lanes->from);
    lf_object_millionths(&head, "to", lanes->to);
    lf_object_integer(&head, "omitted", lanes->lanes_omitted);
    add_totals(&head, lanes->lane_totals);
    for (uint32_t i = 0; i <= lanes->column_count; i++) {
        lf_buffer_text(out, i ? "," : ",\"edges\":[");
        lf_json_millionths(out, lanes->edges[i]);
    }
}

static lf_time total_of(const lf_lanes *lanes, uint32_t lane, uint32_t series) {
    lf_time total = 0;
    for (uint32_t i = 0; i < lanes->column_count; i++) {
        lf_add_saturating(&total, lf_lanes_series(lanes, lane, series)[i]);
    }
    return total;
}

static void begin_lane(const lf_lanes *lanes, uint32_t lane, lf_buffer *out) {
    lf_time sums[LF_SERIES];
    for (uint32_t series = 0; series < LF_SERIES; series++) {
        sums[series] = total_of(lanes, lane, series);
    }
    lf_object object = lf_object_row(out, lane);
    lf_object_thread(&object, &lanes->threads[lane]);
    lf_object_flag(&object, "exited", lanes->threads[lane].exited);
    add_totals(&object, sums);
    lf_buffer_text(out, ",\"columns\":{");
}

/* Its head, and then a piece for each series that is not all zeros. */
static void write_lane(lf_cursor *cursor, lf_buffer *out) {
    const lf_lanes *lanes = cursor->saved->lanes;
    uint32_t series = cursor->piece - 1;
    cursor->has_more = cursor->piece <= LF_SERIES;
    if (!cursor->piece) {
        begin_lane(lanes, cursor->item, out);
        cursor->shown = 0;
    } else if (!cursor->has_more) {
        lf_buffer_text(out, "}}");
    } else if (total_of(lanes, cursor->item, series)) {
        lf_object_key(&(lf_object){out, cursor->shown++ > 0}, name_of(series));
        lf_json_row(out, lf_lanes_series(lanes, cursor->item, series), lanes->column_count);
    }
}

void lf_stages_for_lanes(lf_stages *stages) {
    lf_stages_items(stages, "", 1, write_head);
    lf_stages_items(stages, "],\"lanes\":[", stages->saved->lanes->thread_count, write_lane);
    lf_stages_text(stages, "]}");
}
