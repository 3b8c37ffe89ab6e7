#include "formats/json/status.h"

#include "formats/json/writer.h"

void lf_encode_status(lf_buffer *out, const lf_server_status *status) {
    lf_clean_text texts[7];
    lf_object lost;
    lf_object_init(&lost);
    lf_object_losses(&lost, &status->counters);

    lf_object object;
    lf_object_init(&object);
    lf_object_flag(&object, "sampling", status->sampling);
    lf_object_integer(&object, "hz", status->hz);
    lf_object_millionths(&object, "achieved_hz",
                         status->sampling ? lf_millionths_of(status->sampler.achieved_hz) : 0);
    if (status->stops_at) {
        lf_object_millionths(&object, "stops_at", status->stops_at + lf_clock_skew());
    } else {
        lf_object_text(&object, "stops_at", NULL);
    }
    lf_object_flag(&object, "native", status->native);
    lf_object_text(&object, "native_note", lf_json_clean(&texts[5], status->sampler.native_note));
    lf_object_text(&object, "capture", lf_json_clean(&texts[0], status->sampler.capture));
    lf_object_text(&object, "capture_note", lf_json_clean(&texts[1], status->sampler.capture_note));
    lf_object_text(&object, "layout_note", lf_json_clean(&texts[6], status->sampler.layout_note));
    lf_object_text(&object, "tasks_note", lf_json_clean(&texts[4], status->sampler.tasks_note));
    lf_object_millionths(&object, "blocked_after", status->blocked_after);
    lf_object_millionths(&object, "slow_after", status->slow_after);
    lf_object_integer(&object, "pid", status->pid);
    lf_object_text(&object, "python", lf_json_clean(&texts[2], status->python));
    lf_object_text(&object, "command", lf_json_clean(&texts[3], status->command));
    lf_object_integer(&object, "samples", (int64_t)status->counters.samples);
    lf_object_child(&object, "lost", &lost);
    lf_object_millionths(&object, "cpu_share", lf_millionths_of(status->sampler.cpu_share));
    lf_object_integer(&object, "memory_bytes", (int64_t)status->memory_bytes);
    lf_object_integer(&object, "memory_limit_bytes", (int64_t)status->memory_limit_bytes);
    lf_object_write(&object, out);
}

void lf_encode_error(lf_buffer *out, const char *code, const char *message) {
    lf_clean_text texts[2];
    lf_object error;
    lf_object_init(&error);
    lf_object_text(&error, "code", lf_json_clean(&texts[0], code));
    lf_object_text(&error, "message", lf_json_clean(&texts[1], message));

    lf_object object;
    lf_object_init(&object);
    lf_object_child(&object, "error", &error);
    lf_object_write(&object, out);
}
