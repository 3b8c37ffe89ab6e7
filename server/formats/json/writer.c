#include "formats/json/writer.h"

#include "analysis/origin.h"
#include "base/utf8.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>

lf_object lf_object_begin(lf_buffer *out) {
    return lf_object_row(out, 0);
}

lf_object lf_object_row(lf_buffer *out, uint32_t index) {
    lf_buffer_text(out, index ? ",{" : "{");
    return (lf_object){out, false};
}

lf_object lf_object_child(lf_object *object, const char *name) {
    lf_object_key(object, name);
    return lf_object_begin(object->out);
}

void lf_object_list(lf_object *object, const char *name) {
    lf_object_key(object, name);
    lf_buffer_text(object->out, "[");
}

void lf_object_end(lf_object *object) {
    lf_buffer_text(object->out, "}");
}

void lf_object_text(lf_object *object, const char *name, const char *utf8) {
    lf_object_key(object, name);
    if (utf8) {
        lf_json_text(object->out, utf8);
    } else {
        lf_buffer_text(object->out, "null");
    }
}

void lf_object_any_text(lf_object *object, const char *name, const char *bytes) {
    lf_clean_text space;
    lf_object_text(object, name, lf_json_clean(&space, bytes));
}

void lf_object_flag(lf_object *object, const char *name, bool value) {
    lf_object_key(object, name);
    lf_buffer_text(object->out, value ? "true" : "false");
}

void lf_object_millionths(lf_object *object, const char *name, int64_t value) {
    lf_object_key(object, name);
    lf_json_millionths(object->out, value);
}

void lf_json_millionths(lf_buffer *out, int64_t value) {
    char text[24];
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    int end = snprintf(text, sizeof text, "%s%" PRIu64 ".%06" PRIu64, value < 0 ? "-" : "",
                       size / 1000000, size % 1000000);
    while (text[end - 1] == '0') {
        end--;
    }
    lf_buffer_append(out, text, (size_t)(text[end - 1] == '.' ? end - 1 : end));
}

void lf_json_text(lf_buffer *out, const char *utf8) {
    /* The longest that cJSON makes of one byte, and the spare room that it asks for. */
    enum { ESCAPE_SIZE = 6, SPARE = 16 };
    size_t start = out->size;
    size_t bound = strlen(utf8) * ESCAPE_SIZE + SPARE;
    char *text = lf_buffer_extend(out, bound);
    if (text) {
        cJSON string = {.type = cJSON_String, .valuestring = (char *)utf8};
        bool printed = cJSON_PrintPreallocated(&string, text, (int)bound, false);
        lf_buffer_rewind(out, printed ? start + strlen(text) : start);
        out->failed = !printed;
    }
}

void lf_json_pair(lf_buffer *out, uint32_t index, const char *utf8_name, const char *utf8_value) {
    lf_buffer_text(out, index ? "," : "");
    lf_json_text(out, utf8_name);
    lf_buffer_text(out, ":");
    lf_json_text(out, utf8_value);
}

void lf_json_row(lf_buffer *out, const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        lf_buffer_text(out, i ? "," : "[");
        lf_buffer_integer(out, values[i]);
    }
    lf_buffer_text(out, "]");
}

void lf_object_losses(lf_object *object, const lf_counters *counters) {
    lf_object lost = lf_object_child(object, "lost");
    for (int i = 0; i < LF_LOSS_COUNT; i++) {
        lf_object_integer(&lost, lf_loss_names[i], (int64_t)counters->lost[i]);
    }
    lf_object_integer(&lost, LF_LABEL_LOSS_NAME, (int64_t)counters->labels_folded);
    if (counters->is_pushing) {
        lf_object_integer(&lost, LF_PUSH_LOSS_NAME, (int64_t)counters->pushes_lost);
    }
    lf_object_end(&lost);
}

void lf_json_frame(lf_object *object, const lf_frame *frame, const lf_origins *origins,
                   bool defines) {
    lf_origin origin = lf_origin_of(origins, frame);
    lf_object_text(object, "function", frame->function);
    lf_object_text(object, "file", frame->file);
    lf_object_integer(object, "line", frame->line);
    if (lf_frame_is_native(frame)) {
        lf_object_flag(object, "native", true);
    }
    if (lf_frame_context(frame) != LF_NO_CONTEXT) {
        lf_object_text(object, "context", lf_context_names[lf_frame_context(frame)]);
    }
    if (defines) {
        lf_object_integer(object, "first_line", frame->first_line < 0 ? 0 : frame->first_line);
    }
    lf_object_text(object, "module", origin.module);
    lf_object_flag(object, "own", origin.own);
    lf_object_end(object);
}

void lf_object_thread(lf_object *object, const lf_thread_row *thread) {
    lf_object_integer(object, "pid", thread->pid);
    lf_object_integer(object, "id", thread->id);
    lf_object_text(object, "name", thread->name);
}

void lf_object_activity(lf_object *object, const lf_thread_row *thread) {
    lf_object_thread(object, thread);
    lf_object_text(object, "state", lf_state_names[thread->state]);
    lf_object_flag(object, "holds_gil", thread->holds_gil);
    lf_object_millionths(object, "since", thread->since);
}

bool lf_object_holder(lf_object *object, const lf_thread_row *waiter, lf_object *holder) {
    const lf_holder_row *row = &waiter->blocked_by;
    if (row->id == LF_NO_THREAD) {
        lf_object_text(object, "blocked_by", NULL);
        return false;
    }
    *holder = lf_object_child(object, "blocked_by");
    lf_object_thread(holder, &(lf_thread_row){waiter->pid, row->id, .name = row->name});
    lf_object_text(holder, "lock", row->lock);
    return true;
}

void lf_object_group(lf_object *object, const lf_group_row *group) {
    lf_object_integer(object, "id", (int64_t)group->id);
    lf_object_integer(object, "pid", group->pid);
    lf_object_text(object, "kind", lf_task_kind_names[group->kind]);
    lf_object_integer(object, "count", lf_group_size(group));
    for (int i = 0; i < LF_TASK_STATES; i++) {
        lf_object_integer(object, lf_task_state_names[i], group->counts[i]);
    }
    lf_object_millionths(object, "since", group->since);
}

void lf_object_finding(lf_object *object, const lf_finding_row *finding) {
    lf_object_integer(object, "id", (int64_t)finding->id);
    lf_object_text(object, "kind", finding->kind);
    lf_object_integer(object, "pid", finding->pid);
    lf_object_integer(object, "thread", finding->thread);
    lf_object_millionths(object, "start", finding->start);
    lf_object_millionths(object, "seconds", finding->duration);
    lf_object_flag(object, "ongoing", finding->ongoing);
    lf_object_text(object, "summary", finding->summary);
    if (finding->operation) {
        lf_object_text(object, "operation", finding->operation);
    }
    if (finding->operation_id) {
        lf_object_integer(object, "operation_id", (int64_t)finding->operation_id);
    }
    char group[17];
    snprintf(group, sizeof group, "%016" PRIx64, finding->group);
    lf_object_text(object, "group", group);
    if (finding->figure) {
        lf_object_text(object, "figure", finding->figure);
    }
    const lf_finding_info *info = lf_finding_info_of(finding->kind);
    if (info->detail_name && finding->detail) {
        lf_object_text(object, info->detail_name, finding->detail);
    }
    if (info->amount_name) {
        lf_object_integer(object, info->amount_name, finding->amount);
    }
    if (finding->baseline_to) {
        lf_object baseline = lf_object_child(object, "baseline");
        lf_object_millionths(&baseline, "from", finding->baseline_from);
        lf_object_millionths(&baseline, "to", finding->baseline_to);
        lf_object_end(&baseline);
    }
    if (finding->has_cycle) {
        lf_object_flag(object, "certain", finding->certain);
    }
}

void lf_object_member(lf_object *object, const lf_member_row *member) {
    lf_object_integer(object, "thread", member->thread);
    lf_object_text(object, "name", member->name);
    lf_object_text(object, "waits_for", lf_deadlock_wait_names[member->waits_for]);
    lf_object_text(object, "lock", member->lock);
    lf_object_text(object, "taken_at", member->taken_at);
}

void lf_object_task(lf_object *object, const lf_task_row *task) {
    lf_object_integer(object, "pid", task->pid);
    lf_object_integer(object, "id", (int64_t)task->id);
    lf_object_text(object, "name", task->name);
    lf_object_text(object, "kind", lf_task_kind_names[task->kind]);
    lf_object_text(object, "state", lf_task_state_names[task->state]);
    lf_object_millionths(object, "since", task->since);
    lf_object_integer(object, "thread", task->thread);
    lf_object_integer(object, "group", (int64_t)task->group);
    lf_object_integer(object, "awaits", task->awaits);
}

void lf_object_task_totals(lf_object *object, lf_task_totals totals) {
    lf_object_integer(object, "total", (int64_t)totals.total);
    lf_object_integer(object, "omitted", (int64_t)totals.omitted);
}

const char *lf_json_clean(lf_clean_text *space, const char *text) {
    if (!text) {
        return NULL;
    }
    lf_utf8_clean(space->text, sizeof space->text, lf_bytes_of(text));
    return space->text;
}
