#include "formats/json/stream.h"

#include "formats/json/writer.h"
#include "store/query/live_feed.h"

/* More than this would stall both the server thread and the browser. */
enum { MOST_ROOM = 4 << 20, LEAST_ROOM = 4 << 10 };

struct lf_stream {
    lf_budget *budget;
    lf_feed *feed;
    int64_t seq;
};

lf_stream *lf_stream_new(lf_store *store, const lf_query *query, lf_budget *budget) {
    lf_stream *stream = query->mode < LF_MODE_ALL ? lf_alloc(budget, sizeof *stream) : NULL;
    if (!stream || !(stream->feed = lf_feed_new(store, query, budget))) {
        lf_free(budget, stream);
        return NULL;
    }
    stream->budget = budget;
    return stream;
}

bool lf_stream_needs_snapshot(const lf_stream *stream) {
    return lf_feed_needs_snapshot(stream->feed);
}

void lf_stream_free(lf_stream *stream) {
    if (stream) {
        lf_feed_free(stream->feed);
        lf_free(stream->budget, stream);
    }
}

static void write_frames(lf_buffer *out, const lf_array *frames, const lf_origins *origins) {
    lf_buffer_text(out, ",\"frames\":[");
    for (uint32_t i = 0; i < frames->count && !out->failed; i++) {
        const lf_new_frame *frame = lf_array_at(frames, i);
        lf_object object = lf_object_row(out, i);
        lf_object_integer(&object, "id", frame->id);
        lf_json_frame(&object, &frame->frame, origins, true);
    }
    lf_buffer_text(out, "]");
}

static void write_stack(lf_buffer *out, const void *item) {
    const lf_new_stack *stack = item;
    lf_json_row(out, (int64_t[]){stack->id, lf_json_index(stack->parent), stack->frame}, 3);
}

static void write_change(lf_buffer *out, const void *item) {
    const lf_change *change = item;
    lf_json_row(out, (int64_t[]){change->stack, change->change}, 2);
    if (*change->operation && !out->failed) {
        out->data[out->size - 1] = ',';
        lf_json_text(out, change->operation);
        lf_buffer_text(out, "]");
    }
}

static void end_with_stack(lf_object *row, uint32_t stack) {
    lf_object_integer(row, "stack", lf_json_index(stack));
    lf_object_end(row);
}

static void write_thread(lf_buffer *out, const void *item) {
    const lf_thread_row *thread = item;
    lf_object object = lf_object_begin(out);
    lf_object holder;
    lf_object_activity(&object, thread);
    if (lf_object_holder(&object, thread, &holder)) {
        lf_object_integer(&holder, "taken_at", lf_json_index(thread->blocked_by.origin));
        end_with_stack(&holder, thread->blocked_by.stack);
    }
    end_with_stack(&object, thread->stack);
}

static void write_group(lf_buffer *out, const void *item) {
    const lf_group_row *group = item;
    lf_object object = lf_object_begin(out);
    lf_object_group(&object, group);
    end_with_stack(&object, group->stack);
}

static void write_finding(lf_buffer *out, const lf_finding_row *finding, const lf_array *members) {
    lf_object object = lf_object_begin(out);
    lf_object_finding(&object, finding);
    lf_object_integer(&object, "stack", lf_json_index(finding->stack));
    lf_buffer_text(out, finding->has_cycle ? ",\"cycle\":[" : "");
    for (uint32_t i = 0; i < finding->member_count; i++) {
        const lf_member_row *member = lf_array_at(members, finding->first_member + i);
        object = lf_object_row(out, i);
        lf_object_member(&object, member);
        end_with_stack(&object, member->stack);
    }
    lf_buffer_text(out, finding->has_cycle ? "]}" : "}");
}

static void write_gone(lf_buffer *out, const void *item) {
    const lf_gone *gone = item;
    lf_object object = lf_object_begin(out);
    lf_object_integer(&object, "pid", gone->pid);
    lf_object_integer(&object, "id", (int64_t)gone->id);
    lf_object_end(&object);
}

static void write_list(lf_buffer *out, const char *opening, const lf_array *items,
                       void (*write)(lf_buffer *out, const void *item)) {
    lf_buffer_text(out, opening);
    for (uint32_t i = 0; i < items->count && !out->failed; i++) {
        lf_buffer_text(out, i ? "," : "");
        write(out, lf_array_at(items, i));
    }
    lf_buffer_text(out, "]");
}

static void write_tasks(lf_buffer *out, const lf_update *update) {
    lf_buffer_text(out, ",\"tasks\":");
    lf_object head = lf_object_begin(out);
    lf_object_task_totals(&head, update->task_totals);
    write_list(out, ",\"gone\":[", &update->gone_groups, write_gone);
    write_list(out, ",\"groups\":[", &update->groups, write_group);
    lf_buffer_text(out, "}");
}

static void write_findings(lf_buffer *out, const lf_update *update) {
    lf_buffer_text(out, ",\"findings\":{\"first\":");
    lf_buffer_integer(out, (int64_t)update->first_finding);
    lf_buffer_text(out, ",\"dropped\":");
    lf_buffer_integer(out, (int64_t)update->findings_dropped);
    lf_buffer_text(out, ",\"rows\":[");
    for (uint32_t i = 0; i < update->findings.count && !out->failed; i++) {
        lf_buffer_text(out, i ? "," : "");
        write_finding(out, lf_array_at(&update->findings, i), &update->members);
    }
    lf_buffer_text(out, "]}");
}

static void write_message(lf_buffer *out, int64_t seq, const lf_update *update,
                          const lf_server_status *status) {
    lf_object head = lf_object_begin(out);
    lf_object_text(&head, "type", update->is_snapshot ? "snapshot" : "delta");
    lf_object_integer(&head, "seq", seq);
    lf_object_millionths(&head, "from", update->from);
    lf_object_millionths(&head, "to", update->to);
    lf_object_millionths(&head, "settled", update->settled);
    lf_object_millionths(&head, "sampled", update->sampled);
    lf_object_millionths(&head, "sampled_until", update->sampled_until);
    write_frames(out, &update->frames, &status->origins);
    write_list(out, ",\"stacks\":[", &update->stacks, write_stack);
    write_list(out, ",\"weights\":[", &update->changes, write_change);
    write_list(out, ",\"threads\":[", &update->threads, write_thread);
    write_list(out, ",\"exited\":[", &update->exits, write_gone);
    write_tasks(out, update);
    write_findings(out, update);
    lf_object state = lf_object_child(&head, "status");
    lf_object_status(&state, status);
    if (update->is_snapshot) {
        lf_object_format_table(&state);
        lf_object_finding_table(&state);
    }
    lf_object_end(&state);
    lf_object_end(&head);
}

/* A quarter of what is free: the update and the buffer's growth need room beside the text. */
static size_t room_in(const lf_buffer *out) {
    size_t room = (lf_budget_room(out->budget) + out->capacity - out->size) / 4;
    return room < MOST_ROOM ? room : MOST_ROOM;
}

lf_status lf_stream_next(lf_stream *stream, const lf_server_status *status, lf_buffer *out) {
    size_t start = out->size;
    /* The feed only estimates sizes, and escapes or thread rows can make a message larger. */
    for (size_t room = room_in(out); room >= LEAST_ROOM; room /= 4) {
        lf_update update;
        bool made = lf_feed_update(stream->feed, room, &update);
        if (made) {
            write_message(out, stream->seq, &update, status);
        }
        lf_update_release(&update);
        if (made && !out->failed) {
            stream->seq++;
            return LF_OK;
        }
        lf_feed_restart(stream->feed);
        lf_buffer_rewind(out, start);
    }
    return LF_NO_MEMORY;
}
