/* The JSON profile. Saved ones must open for ever: add fields, and change none. */
#include "encode/format.h"
#include "encode/json.h"

#include <stdio.h>

enum { FORMAT_VERSION = 1 };

/* Nested tasks have a name of their own only beside the flat ones. */
static const char *name_of(const lf_profile *profile, lf_mode mode) {
    static const char *const names[LF_MODE_ALL] = {"cpu", "wall", "gil", "tasks", "nested_tasks"};
    return names[profile->mode == LF_MODE_NESTED_TASKS ? LF_MODE_TASKS : mode];
}

static bool has_mode(const lf_profile *profile, lf_mode mode) {
    return profile->mode == mode || profile->mode == LF_MODE_ALL;
}

void lf_json_profile_head(const lf_profile *profile, const lf_server_status *status,
                          lf_buffer *out) {
    char modes[64] = "";
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        if (has_mode(profile, mode)) {
            size_t size = strlen(modes);
            bool is_last = profile->mode == mode || mode + 1 == LF_MODE_ALL;
            snprintf(modes + size, sizeof modes - size, "%s\"%s\"%s", size ? "," : "[",
                     name_of(profile, mode), is_last ? "]" : "");
        }
    }
    lf_clean_text texts[2];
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
    lf_object_child(&head, "lost", &lost);
    lf_object_write_open(&head, out);
    lf_buffer_text(out, ",\"threads\":[");
}

static void write_thread(const lf_profile *profile, uint32_t index, lf_buffer *out) {
    lf_object object;
    lf_object_init(&object);
    lf_object_thread(&object, &profile->threads[index]);
    lf_object_write(&object, out);
}

static void write_frame(const lf_profile *profile, uint32_t index, lf_buffer *out) {
    lf_object object;
    lf_object_init(&object);
    lf_object_definition(&object, &profile->frames[index]);
    lf_object_write(&object, out);
}

static void write_stack(const lf_profile *profile, uint32_t index, lf_buffer *out) {
    const lf_profile_stack *stack = &profile->stacks[index];
    lf_json_row(out, (int64_t[]){lf_json_index(stack->parent), stack->frame}, 2);
}

static void write_sample(const lf_profile *profile, uint32_t index, lf_buffer *out) {
    lf_sample sample = lf_profile_sample(profile, index);
    lf_buffer_text(out, "{\"stack\":");
    lf_buffer_integer(out, sample.stack);
    lf_buffer_text(out, ",\"thread\":");
    lf_buffer_integer(out, sample.thread);
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        if (has_mode(profile, mode)) {
            lf_buffer_text(out, ",\"");
            lf_buffer_text(out, name_of(profile, mode));
            lf_buffer_text(out, "\":");
            lf_buffer_integer(out, sample.weights.of[mode]);
        }
    }
    lf_buffer_text(out, "}");
}

bool lf_json_profile_step(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
    const struct {
        uint32_t count;
        void (*write)(const lf_profile *profile, uint32_t index, lf_buffer *out);
        const char *after;
    } sections[] = {
        {profile->thread_count, write_thread, "],\"frames\":["},
        {profile->frame_count, write_frame, "],\"stacks\":["},
        {profile->stack_count, write_stack, "],\"samples\":["},
        {profile->sample_count, write_sample, "]}"},
    };
    if (cursor->section == sizeof sections / sizeof *sections) {
        return false;
    }
    if (cursor->item < sections[cursor->section].count) {
        lf_buffer_text(out, cursor->item ? "," : "");
        sections[cursor->section].write(profile, cursor->item++, out);
    } else {
        lf_buffer_text(out, sections[cursor->section++].after);
        cursor->item = 0;
    }
    return true;
}
