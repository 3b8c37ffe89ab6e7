/* The processes, the operations and the timeline: the replies that have no stacks. */
#include "formats/json/writer.h"
#include "formats/stages.h"

void lf_json_process_row(lf_cursor *cursor, lf_buffer *out) {
    const lf_process_row *process = &cursor->saved->processes[cursor->item];
    lf_object object = lf_object_row(out, cursor->item);
    lf_object_integer(&object, "pid", process->pid);
    lf_object_integer(&object, "parent", process->parent);
    lf_object_any_text(&object, "command", process->command);
    lf_object_flag(&object, "alive", process->alive);
    lf_object_flag(&object, "owner", process->owner);
    lf_object_flag(&object, "silent", process->silent);
    lf_object_millionths(&object, "started", process->started);
    if (process->alive) {
        lf_object_text(&object, "ended", NULL);
    } else {
        lf_object_millionths(&object, "ended", process->ended);
    }
    lf_object_millionths(&object, "cpu", process->cpu);
    lf_object_amount(&object, "rss", process->rss);
    lf_object_amount(&object, "peak_rss", process->peak_rss);
    lf_object_amount(&object, "memory_limit", process->memory_limit);
    lf_object_any_text(&object, "operation", *process->operation ? process->operation : NULL);
    lf_object_flag(&object, "died", process->died);
    lf_object_amount(&object, "signal", process->signal);
    lf_object_flag(&object, "out_of_memory", process->out_of_memory);
    if (process->memory.resident && (process->alive || process->died)) {
        lf_object memory = lf_object_child(&object, "memory");
        lf_object_memory(&memory, &process->memory);
        lf_object_end(&memory);
    }
    lf_object_end(&object);
}

void lf_stages_for_processes(lf_stages *stages) {
    lf_stages_items(stages, "{\"processes\":[", stages->saved->process_count, lf_json_process_row);
    lf_stages_text(stages, "]}");
}

static void begin_operation(const lf_operation_row *operation, uint32_t index, lf_buffer *out) {
    lf_object object = lf_object_row(out, index);
    lf_object_text(&object, "name", operation->name);
    lf_object_integer(&object, "count", (int64_t)operation->count);
    lf_object_millionths(&object, "p50", operation->p50);
    lf_object_millionths(&object, "p99", operation->p99);
    lf_object_millionths(&object, "cpu", operation->cpu);
    lf_buffer_text(out, operation->query_count ? ",\"queries\":[" : "");
}

static void write_query(const lf_query_row *query, uint32_t index, lf_buffer *out) {
    lf_object object = lf_object_row(out, index);
    lf_object_text(&object, "text", query->text);
    lf_object_integer(&object, "count", (int64_t)query->count);
    lf_object_millionths(&object, "seconds", query->time);
    lf_object_end(&object);
}

static void write_call(const lf_call_row *call, uint32_t index, lf_buffer *out) {
    lf_object object = lf_object_row(out, index);
    lf_object_integer(&object, "id", (int64_t)call->id);
    lf_object_integer(&object, "pid", call->pid);
    lf_object_millionths(&object, "start", call->start);
    lf_object_millionths(&object, "seconds", call->duration);
    lf_object_flag(&object, "ongoing", call->ongoing);
    if (lf_is_trace_id(call->trace_id)) {
        char text[2 * LF_TRACE_ID_SIZE + 1];
        lf_hex_of(text, call->trace_id, LF_TRACE_ID_SIZE);
        lf_object_text(&object, "trace_id", text);
    }
    lf_object_end(&object);
}

/* Its fields, each of its queries, and its slowest calls. */
void lf_json_operation_row(lf_cursor *cursor, lf_buffer *out) {
    const lf_operation_row *operation = &cursor->saved->operations->rows[cursor->item];
    cursor->has_more = cursor->piece <= operation->query_count;
    if (!cursor->piece) {
        begin_operation(operation, cursor->item, out);
    } else if (cursor->has_more) {
        write_query(&operation->queries[cursor->piece - 1], cursor->piece - 1, out);
    } else {
        lf_buffer_text(out, operation->query_count ? "],\"slowest\":[" : ",\"slowest\":[");
        for (uint32_t i = 0; i < operation->slowest_count; i++) {
            write_call(&operation->slowest[i], i, out);
        }
        lf_buffer_text(out, "]}");
    }
}

static void write_operations_head(lf_cursor *cursor, lf_buffer *out) {
    lf_object head = lf_object_begin(out);
    lf_object_millionths(&head, "from", cursor->saved->operations->from);
    lf_object_millionths(&head, "to", cursor->saved->operations->to);
}

void lf_stages_for_operations(lf_stages *stages) {
    lf_stages_items(stages, "", 1, write_operations_head);
    lf_stages_items(stages, ",\"operations\":[", stages->saved->operations->count,
                    lf_json_operation_row);
    lf_stages_text(stages, "]}");
}

static void write_edge(lf_cursor *cursor, lf_buffer *out) {
    const lf_timeline_chart *timeline = cursor->saved->timeline;
    if (!cursor->item) {
        lf_object head = lf_object_begin(out);
        lf_object_millionths(&head, "from", timeline->from);
        lf_object_millionths(&head, "to", timeline->to);
        lf_object_millionths(&head, "resolution", timeline->resolution);
    }
    lf_buffer_text(out, cursor->item ? "," : ",\"edges\":[");
    lf_json_millionths(out, timeline->edges ? timeline->edges[cursor->item] : timeline->from);
}

static void write_point(lf_track track, int64_t value, lf_buffer *out) {
    if (track < (lf_track)LF_FIRST_PEAK) {
        lf_json_millionths(out, value);
    } else if (value < 0) {
        lf_buffer_text(out, "null");
    } else {
        lf_buffer_integer(out, value);
    }
}

/* A piece for each column, and one for the end. */
static void write_track(lf_cursor *cursor, lf_buffer *out) {
    const lf_timeline_chart *timeline = cursor->saved->timeline;
    if (!cursor->piece) {
        lf_object_list(&(lf_object){out, cursor->item > 0}, lf_track_names[cursor->item]);
    }
    cursor->has_more = cursor->piece < timeline->column_count;
    if (cursor->has_more) {
        lf_buffer_text(out, cursor->piece ? "," : "");
        write_point(cursor->item, lf_chart_track(timeline, cursor->item)[cursor->piece], out);
    } else {
        lf_buffer_text(out, "]");
    }
}

void lf_stages_for_timeline(lf_stages *stages) {
    lf_stages_items(stages, "", stages->saved->timeline->column_count + 1, write_edge);
    lf_stages_items(stages, "],\"series\":{", LF_TRACKS, write_track);
    lf_stages_text(stages, "}}");
}
