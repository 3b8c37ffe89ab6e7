#include "formats/json/writer.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <stdio.h>

/* The longest that cJSON makes of one byte, and the spare room that it asks for. */
enum { ESCAPE_SIZE = 6, SPARE = 16 };

void lf_object_init(lf_object *object) {
    object->root = (cJSON){.type = cJSON_Object};
    object->count = 0;
    object->bound = SPARE;
}

static void add(lf_object *object, const char *name, cJSON value, size_t size) {
    if (object->count == LF_MAX_FIELDS) {
        object->bound = SIZE_MAX; /* so that writing it fails */
        return;
    }
    cJSON *field = &object->fields[object->count++];
    *field = value;
    field->string = (char *)name;
    cJSON_AddItemToArray(&object->root, field);
    object->bound += strlen(name) + size + sizeof "\"\":\"\",";
}

void lf_object_raw(lf_object *object, const char *name, const char *json) {
    add(object, name, (cJSON){.type = cJSON_Raw, .valuestring = (char *)json}, strlen(json));
}

void lf_object_text(lf_object *object, const char *name, const char *utf8) {
    if (!utf8) {
        lf_object_raw(object, name, "null");
        return;
    }
    add(object, name, (cJSON){.type = cJSON_String, .valuestring = (char *)utf8},
        strlen(utf8) * ESCAPE_SIZE);
}

void lf_object_flag(lf_object *object, const char *name, bool value) {
    lf_object_raw(object, name, value ? "true" : "false");
}

static char *number_space(lf_object *object) {
    return object->numbers[object->count % LF_MAX_FIELDS];
}

void lf_object_integer(lf_object *object, const char *name, int64_t value) {
    char *text = number_space(object);
    snprintf(text, sizeof *object->numbers, "%" PRId64, value);
    lf_object_raw(object, name, text);
}

static const char *print_millionths(char text[LF_NUMBER_SIZE], int64_t value) {
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    int end = snprintf(text, LF_NUMBER_SIZE, "%s%" PRIu64 ".%06" PRIu64, value < 0 ? "-" : "",
                       size / 1000000, size % 1000000);
    while (text[end - 1] == '0') {
        end--;
    }
    text[text[end - 1] == '.' ? end - 1 : end] = '\0';
    return text;
}

void lf_object_millionths(lf_object *object, const char *name, int64_t value) {
    lf_object_raw(object, name, print_millionths(number_space(object), value));
}

void lf_json_millionths(lf_buffer *out, int64_t value) {
    char text[LF_NUMBER_SIZE];
    lf_buffer_text(out, print_millionths(text, value));
}

void lf_object_child(lf_object *object, const char *name, lf_object *child) {
    add(object, name, child->root, child->bound);
}

static void print(cJSON *node, size_t bound, lf_buffer *out) {
    size_t start = out->size;
    char *text = lf_buffer_extend(out, bound);
    if (!text) {
        return;
    }
    bool printed = cJSON_PrintPreallocated(node, text, (int)bound, false);
    lf_buffer_rewind(out, printed ? start + strlen(text) : start);
    out->failed = !printed;
}

void lf_object_write(lf_object *object, lf_buffer *out) {
    print(&object->root, object->bound, out);
}

void lf_object_write_open(lf_object *object, lf_buffer *out) {
    lf_object_write(object, out);
    if (!out->failed) {
        lf_buffer_rewind(out, out->size - 1);
    }
}

void lf_object_open_row(lf_object *object, uint32_t index, lf_buffer *out) {
    lf_buffer_text(out, index ? "," : "");
    lf_object_write_open(object, out);
}

void lf_json_text(lf_buffer *out, const char *utf8) {
    cJSON node = {.type = cJSON_String, .valuestring = (char *)utf8};
    print(&node, strlen(utf8) * ESCAPE_SIZE + SPARE, out);
}

void lf_json_row(lf_buffer *out, const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        lf_buffer_text(out, i ? "," : "[");
        lf_buffer_integer(out, values[i]);
    }
    lf_buffer_text(out, "]");
}

void lf_object_losses(lf_object *object, const lf_counters *counters) {
    for (int i = 0; i < LF_LOSS_COUNT; i++) {
        lf_object_integer(object, lf_loss_names[i], (int64_t)counters->lost[i]);
    }
    lf_object_integer(object, LF_LABEL_LOSS_NAME, (int64_t)counters->labels_folded);
}

void lf_json_frame(lf_buffer *out, lf_object *object, const lf_frame *frame,
                   const lf_origins *origins, bool defines) {
    lf_origin origin = lf_origin_of(origins, frame);
    lf_object_text(object, "function", frame->function);
    lf_object_text(object, "file", frame->file);
    lf_object_integer(object, "line", frame->line);
    if (lf_frame_is_native(frame)) {
        lf_object_flag(object, "native", true);
    }
    if (defines) {
        lf_object_integer(object, "first_line", lf_frame_is_native(frame) ? 0 : frame->first_line);
    }
    lf_object_text(object, "module", origin.module);
    lf_object_flag(object, "own", origin.own);
    lf_object_write(object, out);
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
        lf_object_integer(object, "operation_id", (int64_t)finding->operation_id);
    }
    if (finding->has_cycle) {
        lf_object_flag(object, "certain", finding->certain);
    }
}

void lf_object_member(lf_object *object, const lf_member_row *member) {
    lf_object_integer(object, "thread", member->thread);
    lf_object_text(object, "name", member->name);
    lf_object_text(object, "waits_for", lf_bond_names[member->bond]);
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
