/* Each process's resident memory, divided by kind. */
#include "formats/json/writer.h"
#include "formats/stages.h"

static void write_bytes(lf_object *object, const char *name, uint64_t bytes) {
    lf_object_integer(object, name, bytes < (uint64_t)1 << 53 ? (int64_t)bytes : 0);
}

static void write_kind(lf_buffer *out, uint32_t index, const char *name, const char *title,
                       uint64_t bytes) {
    lf_object kind = lf_object_row(out, index);
    lf_object_text(&kind, "name", name);
    lf_object_text(&kind, "title", title);
    write_bytes(&kind, "bytes", bytes);
    lf_object_end(&kind);
}

void lf_object_memory(lf_object *object, const lf_record_memory *memory) {
    write_bytes(object, "rss", memory->resident);
    write_bytes(object, "peak_rss", memory->peak);
    lf_object_amount(object, "limit", memory->limit);
    lf_object_amount(object, "limit_used", memory->limit ? memory->limit_used : 0);
    write_bytes(object, "allocated", memory->allocated);
    lf_object_amount(object, "sample_interval", memory->interval);
    lf_object_list(object, "kinds");
    uint32_t count = 0;
#define WRITE_KIND(name, title) write_kind(object->out, count++, #name, title, memory->name);
    LF_MEMORY_KINDS(WRITE_KIND)
#undef WRITE_KIND
    lf_buffer_text(object->out, "]");
}

static void write_row(lf_cursor *cursor, lf_buffer *out) {
    const lf_process_row *process = &cursor->saved->processes[cursor->item];
    if (process->alive && process->memory.resident) {
        lf_object object = lf_object_row(out, cursor->shown++);
        lf_object_integer(&object, "pid", process->pid);
        lf_object_memory(&object, &process->memory);
        lf_object_end(&object);
    }
}

void lf_stages_for_memory(lf_stages *stages) {
    lf_stages_items(stages, "{\"processes\":[", stages->saved->process_count, write_row);
    lf_stages_text(stages, "]}");
}
