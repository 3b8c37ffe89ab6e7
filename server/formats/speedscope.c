/* speedscope's own format: one sampled profile for each thread, the heaviest first. */
#include "base/array.h"
#include "base/sort.h"
#include "formats/json/writer.h"
#include "formats/stages.h"
#include "model/weights.h"

#include <stdio.h>

typedef struct {
    lf_weight total;
    uint32_t thread; /* LF_NONE for the one lane of an empty profile, which speedscope needs */
    uint32_t first;  /* sample, or LF_NONE */
} lane;

typedef struct {
    lf_array lanes;
    lf_array next; /* uint32_t by sample: the next in its lane, or LF_NONE */
    uint32_t sample;
    bool is_at_weights;
} speedscope_writer;

static lf_weight weight_of(const lf_profile *profile, uint32_t sample) {
    return lf_profile_sample(profile, sample).weights.of[profile->mode];
}

static int heaviest_first(const void *left, const void *right) {
    const lane *a = left;
    const lane *b = right;
    return a->total != b->total ? (a->total < b->total ? 1 : -1) : LF_COMPARE(a->thread, b->thread);
}

static bool sort_into_lanes(speedscope_writer *self, const lf_profile *profile) {
    if (!lf_array_append(&self->lanes, NULL, (size_t)profile->thread_count + 1) ||
        !lf_array_append(&self->next, NULL, profile->sample_count)) {
        return false;
    }
    lane *lanes = self->lanes.items;
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        lanes[i] = (lane){.thread = i, .first = LF_NONE};
    }
    for (uint32_t i = profile->sample_count; i--;) {
        lane *own = &lanes[lf_profile_sample(profile, i).thread];
        if (weight_of(profile, i) > 0) {
            lf_add_saturating(&own->total, weight_of(profile, i));
            *(uint32_t *)lf_array_at(&self->next, i) = own->first;
            own->first = i;
        }
    }
    lf_sort(lanes, profile->thread_count, sizeof *lanes, heaviest_first);
    uint32_t count = 0;
    while (lanes[count].total) {
        count++;
    }
    if (!count) {
        lanes[count++] = (lane){.thread = LF_NONE, .first = LF_NONE};
    }
    self->lanes.count = count;
    return true;
}

static void write_head(lf_cursor *cursor, lf_buffer *out) {
    const lf_server_status *status = &cursor->saved->status;
    const lf_identity *identity = &status->identity;
    const char *service = identity->service ? identity->service : status->command;
    lf_filters_phrase filters = lf_filters_text(&cursor->saved->profile->filters);
    char name[sizeof(lf_clean_text) + sizeof filters];
    snprintf(name, sizeof name, "%.256s%s%.256s (%s%s%s)", service ? service : "liveflame",
             identity->host ? " on " : "", identity->host ? identity->host : "",
             lf_name_of_mode(cursor->saved->profile->mode), *filters.text ? ", " : "",
             filters.text);
    char exporter[64];
    snprintf(exporter, sizeof exporter, "liveflame%s%.40s", identity->version ? "@" : "",
             identity->version ? identity->version : "");
    lf_object head = lf_object_begin(out);
    lf_object_text(&head, "$schema", "https://www.speedscope.app/file-format-schema.json");
    lf_object_any_text(&head, "exporter", exporter);
    lf_object_any_text(&head, "name", name);
    lf_object_integer(&head, "activeProfileIndex", 0);
}

static void write_frame(lf_cursor *cursor, lf_buffer *out) {
    const lf_frame *frame = &cursor->saved->profile->tree.frames[cursor->item];
    lf_object object = lf_object_row(out, cursor->item);
    lf_object_text(&object, "name", frame->function);
    if (*frame->file) {
        lf_object_text(&object, "file", frame->file);
    }
    if (frame->line > 0) {
        lf_object_integer(&object, "line", frame->line);
    }
    lf_object_end(&object);
}

static void begin_lane(const lf_cursor *cursor, const lane *own, lf_buffer *out) {
    char name[sizeof(lf_clean_text) + 64] = "No samples";
    if (own->thread != LF_NONE) {
        const lf_thread_row *thread = &cursor->saved->profile->threads[own->thread];
        snprintf(name, sizeof name, "%s%s(pid %u, thread %u)", thread->name,
                 *thread->name ? " " : "", thread->pid, thread->id);
    }
    lf_object object = lf_object_row(out, cursor->item);
    lf_object_text(&object, "type", "sampled");
    lf_object_text(&object, "name", name);
    lf_object_text(&object, "unit",
                   lf_mode_table[cursor->saved->profile->mode].unit == LF_UNIT_BYTES
                       ? "bytes"
                       : "microseconds");
    lf_object_integer(&object, "startValue", 0);
    lf_object_integer(&object, "endValue", own->total);
    lf_buffer_text(out, ",\"samples\":[");
}

static void write_stack(lf_cursor *cursor, uint32_t sample, lf_buffer *out) {
    lf_cursor_enter(cursor, &cursor->saved->profile->tree,
                    lf_profile_sample(cursor->saved->profile, sample).stack);
    lf_buffer_text(out, "[");
    while (cursor->depth) {
        lf_buffer_integer(out, cursor->path[--cursor->depth]);
        lf_buffer_text(out, cursor->depth ? "," : "");
    }
    lf_buffer_text(out, "]");
}

/* Each lane is walked twice: for its stacks, and then for their weights. */
static void write_lane(lf_cursor *cursor, lf_buffer *out) {
    speedscope_writer *self = cursor->state;
    const lane *own = lf_array_at(&self->lanes, cursor->item);
    cursor->has_more = true;
    if (!cursor->piece) {
        begin_lane(cursor, own, out);
        self->is_at_weights = false;
        self->sample = own->first;
    } else if (self->sample != LF_NONE) {
        lf_buffer_text(out, self->sample == own->first ? "" : ",");
        if (self->is_at_weights) {
            lf_buffer_integer(out, weight_of(cursor->saved->profile, self->sample));
        } else {
            write_stack(cursor, self->sample, out);
        }
        self->sample = *(uint32_t *)lf_array_at(&self->next, self->sample);
    } else if (!self->is_at_weights) {
        lf_buffer_text(out, "],\"weights\":[");
        self->is_at_weights = true;
        self->sample = own->first;
    } else {
        lf_buffer_text(out, "]}");
        cursor->has_more = false;
    }
}

static void release(void *state) {
    lf_array_release(&((speedscope_writer *)state)->lanes);
    lf_array_release(&((speedscope_writer *)state)->next);
}

void lf_stages_for_speedscope(lf_stages *stages) {
    const lf_profile *profile = stages->saved->profile;
    speedscope_writer *self = lf_stages_state(stages, sizeof *self, release);
    if (!self) {
        return;
    }
    self->lanes = lf_array_of(stages->budget, sizeof(lane));
    self->next = lf_array_of(stages->budget, sizeof(uint32_t));
    stages->failed = !sort_into_lanes(self, profile);
    lf_stages_items(stages, "", 1, write_head);
    lf_stages_items(stages, ",\"shared\":{\"frames\":[", profile->tree.frame_count, write_frame);
    lf_stages_items(stages, "]},\"profiles\":[", self->lanes.count, write_lane);
    lf_stages_text(stages, "]}");
}
