/* The JSON profile. Saved ones must open for ever: add fields, and change none. */
#include "formats/json/writer.h"
#include "formats/stages.h"

enum { FORMAT_VERSION = 1 };

static void write_head(lf_cursor *cursor, lf_buffer *out) {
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

static void write_identity(lf_cursor *cursor, lf_buffer *out) {
    lf_object_identity(&(lf_object){out, true}, &cursor->saved->status.identity);
}

static void write_filter_value(lf_buffer *out, lf_filter_kind kind, const char *value) {
    (lf_filter_is_number(kind) ? lf_buffer_text : lf_json_text)(out, value);
}

static void write_filters(lf_cursor *cursor, lf_buffer *out) {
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

/* The values that a filter could have had, if it was given. */
static void write_available(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->saved->profile;
    lf_filter_kind kind = cursor->item;
    if (*profile->filters.of[kind]) {
        const lf_filter_values *values = &profile->available[kind];
        lf_object_list(&(lf_object){out, cursor->shown++ > 0}, lf_filter_names[kind]);
        for (const char *value = NULL; (value = lf_filter_values_next(values, value));) {
            lf_buffer_text(out, value == values->text ? "" : ",");
            write_filter_value(out, kind, value);
        }
        lf_buffer_text(out, "]");
    }
}

static void write_thread(lf_cursor *cursor, lf_buffer *out) {
    lf_object object = lf_object_row(out, cursor->item);
    lf_object_thread(&object, &cursor->saved->profile->threads[cursor->item]);
    lf_object_end(&object);
}

static void write_frame(lf_cursor *cursor, lf_buffer *out) {
    lf_object object = lf_object_row(out, cursor->item);
    lf_json_frame(&object, &cursor->saved->profile->tree.frames[cursor->item],
                  &cursor->saved->status.origins, true);
}

static void write_stack(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile_stack *stack = &cursor->saved->profile->tree.stacks[cursor->item];
    lf_buffer_text(out, cursor->item ? "," : "");
    lf_json_row(out, (int64_t[]){lf_json_index(stack->parent), stack->frame}, 2);
}

/* A piece for each label, and one for the end. */
static void write_label_set(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->saved->profile;
    const lf_label_set *set = &profile->label_sets[cursor->item];
    if (!cursor->piece) {
        lf_object_row(out, cursor->item);
    }
    cursor->has_more = cursor->piece < set->count;
    if (cursor->has_more) {
        const lf_label *label = &profile->labels[set->first + cursor->piece];
        lf_json_pair(out, cursor->piece, label->key, label->value);
    } else {
        lf_buffer_text(out, "}");
    }
}

static void write_sample(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->saved->profile;
    lf_object object = lf_object_row(out, cursor->item);
    lf_sample sample = lf_profile_sample(profile, cursor->item);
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
}

static void add_other_parts(lf_stages *stages) {
    const lf_whole_profile *saved = stages->saved;
    lf_stages_items(stages, "],\"processes\":[", saved->process_count, lf_json_process_row);
    lf_stages_items(stages, "],\"operations\":[", saved->operations->count, lf_json_operation_row);
    lf_stages_items(stages, "],\"findings\":[", saved->findings->finding_count,
                    lf_json_finding_row);
    lf_stages_text(stages, "],\"timeline\":");
    lf_stages_for_timeline(stages);
    lf_stages_items(stages, ",\"current\":{\"threads\":[", saved->threads->thread_count,
                    lf_json_thread_row);
    lf_stages_items(stages, "],\"tasks\":", 1, lf_json_task_totals);
    lf_stages_items(stages, ",\"groups\":[", saved->tasks->group_count, lf_json_group_row);
}

void lf_stages_for_json(lf_stages *stages) {
    const lf_profile *profile = stages->saved->profile;
    bool is_whole = profile->mode == LF_MODE_ALL;
    lf_stages_items(stages, "", 1, write_head);
    lf_stages_items(stages, "", 1, write_identity);
    lf_stages_items(stages, ",\"filters\":", 1, write_filters);
    if (!profile->sample_count && *lf_filters_text(&profile->filters).text) {
        lf_stages_items(stages, ",\"available\":{", LF_LISTED_FILTERS, write_available);
        lf_stages_text(stages, "}");
    }
    lf_stages_items(stages, ",\"threads\":[", profile->thread_count, write_thread);
    lf_stages_items(stages, "],\"frames\":[", profile->tree.frame_count, write_frame);
    lf_stages_items(stages, "],\"stacks\":[", profile->tree.stack_count, write_stack);
    lf_stages_items(stages, "],\"samples\":[", profile->sample_count, write_sample);
    if (is_whole || profile->split) {
        lf_stages_items(stages, "],\"labels\":[", profile->label_set_count, write_label_set);
    }
    if (is_whole) {
        add_other_parts(stages);
    }
    lf_stages_text(stages, is_whole ? "]}}}" : "]}");
}
