/* The lanes: each thread's states over time. */
#include "formats/format.h"
#include "formats/json/writer.h"
#include "model/weights.h"

static const char *name_of(uint32_t series) {
    return series == LF_SERIES_GIL ? "holds_gil" : lf_state_names[series];
}

static void add_totals(lf_object *object, lf_object *space, const lf_time totals[LF_SERIES]) {
    lf_object_init(space);
    for (uint32_t series = 0; series < LF_SERIES; series++) {
        lf_object_integer(space, name_of(series), totals[series]);
    }
    lf_object_child(object, "totals", space);
}

static bool write_head(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
    if (cursor->item++) {
        return false;
    }
    lf_object head;
    lf_object totals;
    lf_object_init(&head);
    lf_object_millionths(&head, "from", profile->from);
    lf_object_millionths(&head, "to", profile->to);
    lf_object_integer(&head, "omitted", profile->lanes_omitted);
    add_totals(&head, &totals, profile->lane_totals);
    lf_object_write_open(&head, out);
    for (uint32_t i = 0; i <= profile->column_count; i++) {
        lf_buffer_text(out, i ? "," : ",\"edges\":[");
        lf_json_millionths(out, profile->edges[i]);
    }
    return true;
}

static lf_time total_of(const lf_profile *profile, uint32_t lane, uint32_t series) {
    lf_time total = 0;
    for (uint32_t i = 0; i < profile->column_count; i++) {
        lf_time_add(&total, lf_profile_series(profile, lane, series)[i]);
    }
    return total;
}

static void begin_lane(const lf_profile *profile, uint32_t lane, lf_buffer *out) {
    lf_time sums[LF_SERIES];
    for (uint32_t series = 0; series < LF_SERIES; series++) {
        sums[series] = total_of(profile, lane, series);
    }
    lf_object object;
    lf_object totals;
    lf_object_init(&object);
    lf_object_thread(&object, &profile->threads[lane]);
    lf_object_flag(&object, "exited", profile->threads[lane].exited);
    add_totals(&object, &totals, sums);
    lf_buffer_text(out, lane ? "," : "");
    lf_object_write_open(&object, out);
    lf_buffer_text(out, ",\"columns\":{");
}

/* Writes the lane's next series that is not all zeros. False if there is none. */
static bool write_series(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
    for (uint32_t series = cursor->part; series < LF_SERIES; series++) {
        if (total_of(profile, cursor->item, series)) {
            lf_buffer_text(out, cursor->part ? ",\"" : "\"");
            lf_buffer_text(out, name_of(series));
            lf_buffer_text(out, "\":");
            lf_json_row(out, lf_profile_series(profile, cursor->item, series),
                        profile->column_count);
            cursor->part = series + 1;
            return true;
        }
    }
    return false;
}

static bool write_lanes(lf_cursor *cursor, lf_buffer *out) {
    if (cursor->item == cursor->profile->thread_count) {
        return false;
    }
    if (!cursor->is_inside) {
        begin_lane(cursor->profile, cursor->item, out);
        cursor->is_inside = true;
        cursor->part = 0;
    } else if (!write_series(cursor, out)) {
        lf_buffer_text(out, "}}");
        cursor->is_inside = false;
        cursor->item++;
    }
    return true;
}

void lf_plan_lanes(lf_plan *plan) {
    lf_plan_add(plan, "", write_head, plan->saved->profile);
    lf_plan_add(plan, "],\"lanes\":[", write_lanes, plan->saved->profile);
    lf_plan_text(plan, "]}");
}
