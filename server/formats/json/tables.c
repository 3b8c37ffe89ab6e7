/* The processes, the operations and the timeline: the replies that have no stacks. */
#include "formats/json/writer.h"
#include "formats/plan.h"

bool lf_json_process_rows(lf_cursor *cursor, lf_buffer *out) {
    if (cursor->item == cursor->saved->process_count) {
        return false;
    }
    const lf_process_row *process = &cursor->saved->processes[cursor->item];
    lf_object object = lf_object_row(out, cursor->item++);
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
    return true;
}

void lf_plan_processes(lf_plan *plan) {
    lf_plan_add(plan, "{\"processes\":[", lf_json_process_rows);
    lf_plan_text(plan, "]}");
}

static void begin_operation(const lf_operation_row *operation, uint32_t index, lf_buffer *out) {
    lf_object object = lf_object_row(out, index);
    lf_object_text(&object, "name", operation->name);
    lf_object_integer(&object, "count", (int64_t)operation->count);
    lf_object_millionths(&object, "p50", operation->p50);
    lf_object_millionths(&object, "p99", operation->p99);
    lf_object_millionths(&object, "cpu", operation->cpu);
    lf_buffer_text(out, operation->query_count ? ",\"queries\":[" : "");
    for (uint32_t i = 0; i < operation->query_count; i++) {
        lf_object query = lf_object_row(out, i);
        lf_object_text(&query, "text", operation->queries[i].text);
        lf_object_integer(&query, "count", (int64_t)operation->queries[i].count);
        lf_object_millionths(&query, "seconds", operation->queries[i].time);
        lf_object_end(&query);
    }
    lf_buffer_text(out, operation->query_count ? "],\"slowest\":[" : ",\"slowest\":[");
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

bool lf_json_operation_rows(lf_cursor *cursor, lf_buffer *out) {
    const lf_operation_table *table = cursor->saved->operations;
    if (!table || cursor->item == table->count) {
        return false;
    }
    const lf_operation_row *operation = &table->rows[cursor->item];
    if (!cursor->is_inside) {
        begin_operation(operation, cursor->item, out);
        cursor->is_inside = true;
        cursor->part = 0;
    } else if (cursor->part < operation->slowest_count) {
        write_call(&operation->slowest[cursor->part], cursor->part, out);
        cursor->part++;
    } else {
        lf_buffer_text(out, "]}");
        cursor->is_inside = false;
        cursor->item++;
    }
    return true;
}

static void write_operations_head(const lf_cursor *cursor, lf_buffer *out) {
    lf_object head = lf_object_begin(out);
    lf_object_millionths(&head, "from", cursor->saved->operations->from);
    lf_object_millionths(&head, "to", cursor->saved->operations->to);
}

void lf_plan_operations(lf_plan *plan) {
    lf_plan_once(plan, "", write_operations_head);
    lf_plan_add(plan, ",\"operations\":[", lf_json_operation_rows);
    lf_plan_text(plan, "]}");
}

static bool write_edges(lf_cursor *cursor, lf_buffer *out) {
    const lf_timeline_chart *timeline = cursor->saved->timeline;
    if (cursor->item > timeline->column_count) {
        return false;
    }
    if (!cursor->item) {
        lf_object head = lf_object_begin(out);
        lf_object_millionths(&head, "from", timeline->from);
        lf_object_millionths(&head, "to", timeline->to);
        lf_object_millionths(&head, "resolution", timeline->resolution);
    }
    lf_buffer_text(out, cursor->item ? "," : ",\"edges\":[");
    lf_json_millionths(out, timeline->edges ? timeline->edges[cursor->item] : timeline->from);
    cursor->item++;
    return true;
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

static bool write_series(lf_cursor *cursor, lf_buffer *out) {
    const lf_timeline_chart *timeline = cursor->saved->timeline;
    if (cursor->item == LF_TRACKS) {
        return false;
    }
    if (!cursor->part) {
        lf_buffer_text(out, cursor->item ? "," : "");
        lf_json_text(out, lf_track_names[cursor->item]);
        lf_buffer_text(out, ":[");
    }
    if (cursor->part < timeline->column_count) {
        lf_buffer_text(out, cursor->part ? "," : "");
        write_point(cursor->item, lf_chart_track(timeline, cursor->item)[cursor->part++], out);
    } else {
        lf_buffer_text(out, "]");
        cursor->item++;
        cursor->part = 0;
    }
    return true;
}

void lf_plan_timeline(lf_plan *plan) {
    lf_plan_add(plan, "", write_edges);
    lf_plan_add(plan, "],\"series\":{", write_series);
    lf_plan_text(plan, "}}");
}
