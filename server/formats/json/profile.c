/* The JSON profile. Saved ones must open for ever: add fields, and change none. */
#include "formats/format.h"
#include "formats/json/writer.h"

#include <stdio.h>

enum { FORMAT_VERSION = 1 };

static const char *name_of(const lf_profile *profile, lf_mode mode) {
    return profile->mode == LF_MODE_ALL ? lf_mode_names[mode] : lf_name_of_mode(mode);
}

static bool has_mode(const lf_profile *profile, lf_mode mode) {
    return profile->mode == mode || profile->mode == LF_MODE_ALL;
}

static bool write_head(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
    const lf_server_status *status = &cursor->saved->status;
    if (cursor->item++) {
        return false;
    }
    char modes[64] = "";
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        if (has_mode(profile, mode)) {
            size_t size = strlen(modes);
            bool is_last = profile->mode == mode || mode + 1 == LF_MODE_ALL;
            snprintf(modes + size, sizeof modes - size, "%s\"%s\"%s", size ? "," : "[",
                     name_of(profile, mode), is_last ? "]" : "");
        }
    }
    lf_clean_text texts[3];
    lf_object lost;
    lf_object_init(&lost);
    lf_object_losses(&lost, &status->counters);

    lf_object head;
    lf_object_init(&head);
    lf_object_text(&head, "format", "liveflame.profile");
    lf_object_integer(&head, "version", FORMAT_VERSION);
    lf_object_raw(&head, "modes", modes);
    lf_object_flag(&head, "lines", profile->lines);
    lf_object_flag(&head, "nest", profile->mode == LF_MODE_NESTED_TASKS);
    lf_object_millionths(&head, "from", profile->from);
    lf_object_millionths(&head, "to", profile->to);
    lf_object_millionths(&head, "resolution", profile->resolution);
    lf_object_integer(&head, "pid", status->pid);
    lf_object_text(&head, "python", lf_json_clean(&texts[0], status->python));
    lf_object_text(&head, "command", lf_json_clean(&texts[1], status->command));
    lf_object_integer(&head, "hz", status->hz);
    lf_object_integer(&head, "tick_hz", status->tick_hz);
    lf_object_millionths(&head, "cpu_per_sample", (lf_time)status->counters.cpu_per_sample);
    lf_object_text(&head, "capture", lf_json_clean(&texts[2], status->sampler.capture));
    lf_object_child(&head, "lost", &lost);
    lf_object_write_open(&head, out);
    return true;
}

/* Writes what goes before the next of `count` rows. False if there is none. */
static bool begin_row(const lf_cursor *cursor, uint32_t count, lf_buffer *out) {
    lf_buffer_text(out, cursor->item && cursor->item < count ? "," : "");
    return cursor->item < count;
}

static bool write_threads(lf_cursor *cursor, lf_buffer *out) {
    if (!begin_row(cursor, cursor->profile->thread_count, out)) {
        return false;
    }
    lf_object object;
    lf_object_init(&object);
    lf_object_thread(&object, &cursor->profile->threads[cursor->item++]);
    lf_object_write(&object, out);
    return true;
}

static bool write_frames(lf_cursor *cursor, lf_buffer *out) {
    if (!begin_row(cursor, cursor->profile->frame_count, out)) {
        return false;
    }
    lf_object object;
    lf_object_init(&object);
    lf_json_frame(out, &object, &cursor->profile->frames[cursor->item++],
                  &cursor->saved->status.origins, true);
    return true;
}

static bool write_stacks(lf_cursor *cursor, lf_buffer *out) {
    if (!begin_row(cursor, cursor->profile->stack_count, out)) {
        return false;
    }
    const lf_profile_stack *stack = &cursor->profile->stacks[cursor->item++];
    lf_json_row(out, (int64_t[]){lf_json_index(stack->parent), stack->frame}, 2);
    return true;
}

static bool write_label_sets(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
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

static void write_field(lf_buffer *out, const char *name, int64_t value) {
    lf_buffer_text(out, ",\"");
    lf_buffer_text(out, name);
    lf_buffer_text(out, "\":");
    lf_buffer_integer(out, value);
}

static bool write_samples(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
    if (!begin_row(cursor, profile->sample_count, out)) {
        return false;
    }
    lf_sample sample = lf_profile_sample(profile, cursor->item++);
    lf_buffer_text(out, "{\"stack\":");
    lf_buffer_integer(out, sample.stack);
    write_field(out, "thread", sample.thread);
    if (profile->mode == LF_MODE_ALL) {
        bool has_state = profile->split && sample.state < LF_STATE_COUNT;
        lf_buffer_text(out, has_state ? ",\"state\":\"" : ",\"state\":");
        lf_buffer_text(out, has_state ? lf_state_names[sample.state] : "null");
        lf_buffer_text(out, has_state ? "\"" : "");
        write_field(out, "labels", profile->split ? lf_json_index(sample.labels) : -1);
    }
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        if (has_mode(profile, mode)) {
            write_field(out, name_of(profile, mode), sample.weights.of[mode]);
        }
    }
    lf_buffer_text(out, "}");
    return true;
}

static void plan_surroundings(lf_plan *plan) {
    const lf_saved *saved = plan->saved;
    lf_plan_add(plan, "],\"labels\":[", write_label_sets, saved->profile);
    lf_plan_add(plan, "],\"processes\":[", lf_json_process_rows, NULL);
    lf_plan_add(plan, "],\"operations\":[", lf_json_operation_rows, NULL);
    lf_plan_add(plan, "],\"findings\":[", lf_json_finding_rows, saved->findings);
    lf_plan_text(plan, "],\"timeline\":");
    lf_plan_timeline(plan);
    lf_plan_add(plan, ",\"current\":{\"threads\":[", lf_json_thread_rows, saved->threads);
    lf_plan_add(plan, "],\"tasks\":", lf_json_task_totals, saved->tasks);
    lf_plan_add(plan, ",\"groups\":[", lf_json_group_rows, saved->tasks);
}

void lf_plan_json(lf_plan *plan) {
    const lf_profile *profile = plan->saved->profile;
    bool is_whole = profile && profile->mode == LF_MODE_ALL;
    lf_plan_add(plan, "", write_head, profile);
    lf_plan_add(plan, ",\"threads\":[", write_threads, profile);
    lf_plan_add(plan, "],\"frames\":[", write_frames, profile);
    lf_plan_add(plan, "],\"stacks\":[", write_stacks, profile);
    lf_plan_add(plan, "],\"samples\":[", write_samples, profile);
    if (is_whole) {
        plan_surroundings(plan);
    }
    lf_plan_text(plan, is_whole ? "]}}}" : "]}");
}
