/* The tables of modes, formats and findings as JSON, from which the page and the terminal learn
 * them. */
#include "analysis/significance.h"
#include "formats/formats.h"
#include "formats/json/writer.h"

void lf_object_mode_table(lf_object *object, const lf_server_status *status,
                          const lf_profile *profile) {
    static const char *const units[] = {"microseconds", "bytes", "count"};
    static const char *const aggregations[] = {"sum", "level"};
    lf_object_list(object, "mode_table");
    uint32_t count = 0;
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        const lf_mode_info *info = &lf_mode_table[mode];
        if (profile ? !(profile->modes & lf_mode_bits(mode)) : !lf_mode_is_offered(mode)) {
            continue;
        }
        lf_object row = lf_object_row(object->out, count++);
        lf_object_text(&row, "name", profile ? lf_profile_field(profile, mode) : info->name);
        lf_object_text(&row, "title", info->title);
        lf_object_text(&row, "noun", info->noun);
        lf_object_text(&row, "description", info->description);
        lf_object_text(&row, "unit", units[info->unit]);
        lf_object_text(&row, "aggregation", aggregations[info->aggregation]);
        lf_object_text(&row, "source", lf_source_names[info->source]);
        lf_object_flag(&row, "has_waits", info->has_waits);
        lf_object_flag(&row, "auxiliary", info->is_auxiliary);
        lf_object_integer(&row, "sample_weight",
                          lf_millionths_of(lf_sample_weight(status, profile, mode) / 1e6));
        lf_object_end(&row);
    }
    lf_buffer_text(object->out, "]");
}

void lf_object_format_table(lf_object *object) {
    lf_object_list(object, "format_table");
    for (uint32_t i = 0; i < LF_EXPORTS; i++) {
        const lf_format_info *info = &lf_format_table[i];
        lf_object row = lf_object_row(object->out, i);
        lf_object_text(&row, "name", info->name);
        lf_object_text(&row, "title", info->title);
        lf_object_text(&row, "description", info->description);
        lf_object_text(&row, "extension", info->extension);
        lf_object_flag(&row, "all_modes", lf_format_holds_all_modes(info));
        lf_object_end(&row);
    }
    lf_buffer_text(object->out, "]");
}

void lf_object_finding_table(lf_object *object) {
    lf_object_list(object, "finding_table");
    for (uint32_t i = 0; i < LF_FINDING_KINDS; i++) {
        lf_object row = lf_object_row(object->out, i);
        lf_object_text(&row, "name", lf_finding_table[i].name);
        lf_object_text(&row, "title", lf_finding_table[i].title);
        lf_object_integer(&row, "hang_rank", lf_finding_table[i].hang_rank);
        lf_object_text(&row, "severity", lf_finding_table[i].is_warning ? "warning" : "error");
        lf_object_text(&row, "mode", lf_finding_table[i].mode);
        lf_object_end(&row);
    }
    lf_buffer_text(object->out, "]");
}
