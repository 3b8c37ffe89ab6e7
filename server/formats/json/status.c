#include "formats/json/status.h"

#include "formats/json/writer.h"
#include "model/integration_notes.h"

static void write_integration_notes(lf_object *object) {
    lf_object_list(object, "integration_notes");
    const char *note = NULL;
    for (unsigned i = 0; (note = lf_integration_note(i)); i++) {
        lf_clean_text space;
        lf_buffer_text(object->out, i ? "," : "");
        lf_json_text(object->out, lf_json_clean(&space, note));
    }
    lf_buffer_text(object->out, "]");
}

/* `time` is on the timeline, or 0 for none. */
static void write_point(lf_object *object, const char *name, lf_time time) {
    if (time) {
        lf_object_millionths(object, name, time + lf_clock_skew());
    } else {
        lf_object_text(object, name, NULL);
    }
}

void lf_object_identity(lf_object *object, const lf_identity *identity) {
    if (!identity->service) {
        return;
    }
    lf_object_any_text(object, "service", identity->service);
    lf_object_any_text(object, "host", identity->host);
    lf_object_any_text(object, "liveflame_version", identity->version);
    lf_object_millionths(object, "started", identity->started);
    lf_object tags = lf_object_child(object, "tags");
    for (uint32_t i = 0; i < identity->tag_count; i++) {
        lf_clean_text key;
        lf_clean_text value;
        lf_json_pair(tags.out, i, lf_json_clean(&key, identity->tags[i].key),
                     lf_json_clean(&value, identity->tags[i].value));
    }
    lf_object_end(&tags);
}

void lf_object_status(lf_object *object, const lf_server_status *status) {
    lf_object_flag(object, "sampling", status->sampling);
    lf_object_integer(object, "hz", status->hz);
    lf_object_millionths(object, "achieved_hz", lf_millionths_of(status->sampler.achieved_hz));
    write_point(object, "stops_at", status->stops_at);
    write_point(object, "stopped_at", status->stopped_at);
    lf_object_flag(object, "native", status->native);
    lf_object_any_text(object, "native_note", status->sampler.native_note);
    lf_object_flag(object, "heap", status->heap);
    lf_object_any_text(object, "heap_note", status->sampler.heap_note);
    lf_object_flag(object, "integrations", status->integrations);
    write_integration_notes(object);
    lf_object_any_text(object, "capture", status->sampler.capture);
    lf_object_any_text(object, "capture_note", status->sampler.capture_note);
    lf_object_any_text(object, "layout_note", status->sampler.layout_note);
    lf_object_any_text(object, "tasks_note", status->sampler.tasks_note);
    lf_object_millionths(object, "blocked_after", status->blocked_after);
    lf_object_millionths(object, "slow_after", status->slow_after);
    lf_object_integer(object, "pid", status->pid);
    lf_object_any_text(object, "python", status->python);
    lf_object_any_text(object, "command", status->command);
    lf_object_identity(object, &status->identity);
    lf_object_integer(object, "samples", (int64_t)status->counters.samples);
    if (status->counters.is_pushing) {
        lf_object_integer(object, "pushes", (int64_t)status->counters.pushes);
        lf_object_any_text(object, "push_note", status->push_note);
    }
    lf_object_losses(object, &status->counters);
    lf_object_millionths(object, "cpu_share", lf_millionths_of(status->sampler.cpu_share));
    lf_object_integer(object, "memory_bytes", (int64_t)status->memory_bytes);
    lf_object_integer(object, "memory_limit_bytes", (int64_t)status->memory_limit_bytes);
    lf_object_mode_table(object, status, NULL);
}

void lf_encode_status(lf_buffer *out, const lf_server_status *status) {
    lf_object object = lf_object_begin(out);
    lf_object_status(&object, status);
    lf_object_end(&object);
}

void lf_encode_error(lf_buffer *out, const char *code, const char *message) {
    lf_object object = lf_object_begin(out);
    lf_object error = lf_object_child(&object, "error");
    lf_object_any_text(&error, "code", code);
    lf_object_any_text(&error, "message", message);
    lf_object_end(&error);
    lf_object_end(&object);
}
