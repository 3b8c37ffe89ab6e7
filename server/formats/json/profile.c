/* The JSON profile. Saved ones must open for ever: add fields, and change none. */
#include "formats/json/writer.h"
#include "formats/plan.h"

enum { FORMAT_VERSION = 1 };

static void write_head(const lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->saved->profile;
    const lf_server_status *status = &cursor->saved->status;
    lf_object head = lf_object_begin(out);
    lf_object_text(&head, "format", "liveflame.profile");
    lf_object_integer(&head, "version", FORMAT_VERSION);
    lf_object_key(&head, "modes");
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        if (profile->modes & lf_mode_bits(mode)) {
            lf_buffer_text(out, profile->modes & (lf_mode_bits(mode) - 1) ? "," : "[");
            lf_json_text(out, lf_profile_field(profile, mode));
        }
    }
    lf_buffer_text(out, "]");
    lf_object_flag(&head, "lines", profile->lines);
    lf_object_flag(&head, "nest",
                   profile->mode != LF_MODE_ALL && lf_mode_table[profile->mode].nested);
    lf_object_millionths(&head, "from", profile->from);
    lf_object_millionths(&head, "to", profile->to);
    lf_object_millionths(&head, "resolution", profile->resolution);
    lf_object_millionths(&head, "sampled", profile->sampled);
    lf_object_integer(&head, "pid", status->pid);
    lf_object_any_text(&head, "python", status->python);
    lf_object_any_text(&head, "command", status->command);
    lf_object_integer(&head, "hz", status->hz);
    lf_object_integer(&head, "tick_hz", status->tick_hz);
    lf_object_millionths(&head, "cpu_per_sample", (lf_time)status->counters.cpu_per_sample);
    lf_object_any_text(&head, "capture", status->sampler.capture);
    lf_object_losses(&head, &status->counters);
    lf_object_integer(&head, "bytes_per_sample", (int64_t)status->counters.bytes_per_sample);
    lf_object_mode_table(&head, status, profile);
    if (profile->mode == LF_MODE_ALL) {
        lf_object_finding_table(&head);
    }
}

static void write_identity(const lf_cursor *cursor, lf_buffer *out) {
    lf_object_identity(&(lf_object){out, true}, &cursor->saved->status.identity);
}

static void write_filter_value(lf_buffer *out, lf_filter_kind kind, const char *value) {
    (lf_filter_is_number(kind) ? lf_buffer_text : lf_json_text)(out, value);
}

static void write_filters(const lf_cursor *cursor, lf_buffer *out) {
    const lf_filters *filters = &cursor->saved->profile->filters;
    lf_object object = lf_object_begin(out);
    for (lf_filter_kind kind = 0; kind < LF_FILTER_KINDS; kind++) {
        if (*filters->of[kind]) {
            lf_object_key(&object, lf_filter_names[kind]);
            write_filter_value(out, kind, filters->of[kind]);
        }
    }
    lf_object_end(&object);
}

/* For each filter that was given. `part` counts those. */
static bool write_available(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->saved->profile;
    lf_filter_kind kind = cursor->item++;
    if (cursor->item > LF_LISTED_FILTERS) {
        return false;
    }
    if (*profile->filters.of[kind]) {
        const lf_filter_values *values = &profile->available[kind];
        lf_object_key(&(lf_object){out, cursor->part++ > 0}, lf_filter_names[kind]);
        lf_buffer_text(out, "[");
        for (const char *value = NULL; (value = lf_filter_values_next(values, value));) {
            lf_buffer_text(out, value == values->text ? "" : ",");
            write_filter_value(out, kind, value);
        }
        lf_buffer_text(out, "]");
    }
    return true;
}

/* Writes what goes before the next of `count` rows. False if there is none. */
static bool begin_row(const lf_cursor *cursor, uint32_t count, lf_buffer *out) {
    lf_buffer_text(out, cursor->item && cursor->item < count ? "," : "");
    return cursor->item < count;
}

static bool write_threads(lf_cursor *cursor, lf_buffer *out) {
    if (!begin_row(cursor, cursor->saved->profile->thread_count, out)) {
        return false;
    }
    lf_object object = lf_object_begin(out);
    lf_object_thread(&object, &cursor->saved->profile->threads[cursor->item++]);
    lf_object_end(&object);
    return true;
}

static bool write_frames(lf_cursor *cursor, lf_buffer *out) {
    if (!begin_row(cursor, cursor->saved->profile->tree.frame_count, out)) {
        return false;
    }
    lf_object object = lf_object_begin(out);
    lf_json_frame(&object, &cursor->saved->profile->tree.frames[cursor->item++],
                  &cursor->saved->status.origins, true);
    return true;
}

static bool write_stacks(lf_cursor *cursor, lf_buffer *out) {
    if (!begin_row(cursor, cursor->saved->profile->tree.stack_count, out)) {
        return false;
    }
    const lf_profile_stack *stack = &cursor->saved->profile->tree.stacks[cursor->item++];
    lf_json_row(out, (int64_t[]){lf_json_index(stack->parent), stack->frame}, 2);
    return true;
}

static bool write_label_sets(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->saved->profile;
    if (!cursor->part && !begin_row(cursor, profile->label_set_count, out)) {
        return false;
    }
    const lf_label_set *set = &profile->label_sets[cursor->item];
    lf_buffer_text(out, cursor->part ? "," : "{");
    if (cursor->part < set->count) {
        const lf_label *label = &profile->labels[set->first + cursor->part++];
        lf_json_text(out, label->key);
        lf_buffer_text(out, ":");
        lf_json_text(out, label->value);
    }
    if (cursor->part == set->count) {
        lf_buffer_text(out, "}");
        cursor->part = 0;
        cursor->item++;
    }
    return true;
}

static bool write_samples(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->saved->profile;
    if (cursor->item == profile->sample_count) {
        return false;
    }
    lf_object object = lf_object_row(out, cursor->item);
    lf_sample sample = lf_profile_sample(profile, cursor->item++);
    lf_object_integer(&object, "stack", sample.stack);
    lf_object_integer(&object, "thread", sample.thread);
    if (profile->mode == LF_MODE_ALL || profile->split) {
        lf_object_text(&object, "state", profile->split ? lf_state_names[sample.state] : NULL);
        lf_object_integer(&object, "labels", profile->split ? lf_json_index(sample.labels) : -1);
    }
#pragma GCC unroll 16
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        /* Few samples have a weight in these. The fields of the first release are always there. */
        bool is_left_out =
            profile->mode == LF_MODE_ALL && mode > LF_MODE_NESTED_TASKS && !sample.weights.of[mode];
        if (profile->modes & lf_mode_bits(mode) && !is_left_out) {
            lf_object_integer(&object, lf_profile_field(profile, mode), sample.weights.of[mode]);
        }
    }
    lf_object_end(&object);
    return true;
}

static void plan_other_parts(lf_plan *plan) {
    lf_plan_add(plan, "],\"processes\":[", lf_json_process_rows);
    lf_plan_add(plan, "],\"operations\":[", lf_json_operation_rows);
    lf_plan_add(plan, "],\"findings\":[", lf_json_finding_rows);
    lf_plan_text(plan, "],\"timeline\":");
    lf_plan_timeline(plan);
    lf_plan_add(plan, ",\"current\":{\"threads\":[", lf_json_thread_rows);
    lf_plan_once(plan, "],\"tasks\":", lf_json_task_totals);
    lf_plan_add(plan, ",\"groups\":[", lf_json_group_rows);
}

void lf_plan_json(lf_plan *plan) {
    const lf_profile *profile = plan->saved->profile;
    bool is_whole = profile->mode == LF_MODE_ALL;
    lf_plan_once(plan, "", write_head);
    lf_plan_once(plan, "", write_identity);
    lf_plan_once(plan, ",\"filters\":", write_filters);
    if (!profile->sample_count && *lf_filters_text(&profile->filters).text) {
        lf_plan_add(plan, ",\"available\":{", write_available);
        lf_plan_text(plan, "}");
    }
    lf_plan_add(plan, ",\"threads\":[", write_threads);
    lf_plan_add(plan, "],\"frames\":[", write_frames);
    lf_plan_add(plan, "],\"stacks\":[", write_stacks);
    lf_plan_add(plan, "],\"samples\":[", write_samples);
    if (is_whole || profile->split) {
        lf_plan_add(plan, "],\"labels\":[", write_label_sets);
    }
    if (is_whole) {
        plan_other_parts(plan);
    }
    lf_plan_text(plan, is_whole ? "]}}}" : "]}");
}
