/* The lists of threads, tasks and findings, with each stack spelt out. */
#include "formats/json/writer.h"
#include "formats/stages.h"

static void write_frame(lf_cursor *cursor, lf_buffer *out) {
    lf_object object = lf_object_begin(out);
    lf_json_frame(&object, lf_cursor_next_frame(cursor), &cursor->saved->status.origins, false);
    lf_buffer_text(out, cursor->depth ? "," : "]}");
}

/* A stack is the last field of its object, and so ends that. */
static void open_stack(lf_cursor *cursor, const lf_stack_tree *tree, uint32_t stack,
                       lf_buffer *out) {
    lf_cursor_enter(cursor, tree, stack);
    cursor->stack_writer = write_frame;
    lf_buffer_text(out, cursor->depth ? ",\"stack\":[" : ",\"stack\":[]}");
}

static void write_taken_at(const lf_cursor *cursor, uint32_t origin, lf_buffer *out) {
    const lf_stack_tree *tree = &cursor->saved->threads->tree;
    lf_buffer_text(out, origin == LF_NONE ? ",\"taken_at\":null" : ",\"taken_at\":");
    if (origin != LF_NONE) {
        lf_object object = lf_object_begin(out);
        lf_json_frame(&object, &tree->frames[tree->stacks[origin].frame],
                      &cursor->saved->status.origins, false);
    }
}

/* Its fields, the rest of `blocked_by` if it has a holder, and its stack. */
void lf_json_thread_row(lf_cursor *cursor, lf_buffer *out) {
    const lf_thread_list *list = cursor->saved->threads;
    const lf_thread_row *thread = &list->threads[cursor->item];
    cursor->has_more = cursor->piece <= (thread->blocked_by.id != LF_NO_THREAD);
    if (!cursor->piece) {
        lf_object object = lf_object_row(out, cursor->item);
        lf_object_activity(&object, thread);
        lf_object_holder(&object, thread, &(lf_object){0});
    } else if (cursor->has_more) {
        write_taken_at(cursor, thread->blocked_by.origin, out);
        open_stack(cursor, &list->tree, thread->blocked_by.stack, out);
    } else {
        open_stack(cursor, &list->tree, thread->stack, out);
    }
}

void lf_json_group_row(lf_cursor *cursor, lf_buffer *out) {
    const lf_task_list *list = cursor->saved->tasks;
    lf_object object = lf_object_row(out, cursor->item);
    lf_object_group(&object, &list->groups[cursor->item]);
    open_stack(cursor, &list->tree, list->groups[cursor->item].stack, out);
}

/* Its fields, each of its waiters, and its stack. */
static void write_task_row(lf_cursor *cursor, lf_buffer *out) {
    const lf_task_list *list = cursor->saved->tasks;
    const lf_task_row *task = &list->tasks[cursor->item];
    cursor->has_more = cursor->piece <= task->waiter_count;
    if (!cursor->piece) {
        lf_object object = lf_object_row(out, cursor->item);
        lf_object_task(&object, task);
        lf_buffer_text(out, ",\"awaited_by\":[");
    } else if (cursor->has_more) {
        lf_buffer_text(out, cursor->piece > 1 ? "," : "");
        lf_buffer_integer(out, (int64_t)list->waiters[task->first_waiter + cursor->piece - 1]);
    } else {
        lf_buffer_text(out, "]");
        open_stack(cursor, &list->tree, task->stack, out);
    }
}

/* Its fields, each member of its cycle, and its stack. */
void lf_json_finding_row(lf_cursor *cursor, lf_buffer *out) {
    const lf_finding_list *list = cursor->saved->findings;
    const lf_finding_row *finding = &list->findings[cursor->item];
    cursor->has_more = cursor->piece <= (finding->has_cycle ? finding->member_count : 0U);
    if (!cursor->piece) {
        lf_object object = lf_object_row(out, cursor->item);
        lf_object_finding(&object, finding);
        lf_buffer_text(out, finding->has_cycle ? ",\"cycle\":[" : "");
    } else if (cursor->has_more) {
        const lf_member_row *member = &list->members[finding->first_member + cursor->piece - 1];
        lf_object object = lf_object_row(out, cursor->piece - 1);
        lf_object_member(&object, member);
        open_stack(cursor, &list->tree, member->stack, out);
    } else {
        lf_buffer_text(out, finding->has_cycle ? "]" : "");
        open_stack(cursor, &list->tree, finding->stack, out);
    }
}

void lf_json_task_totals(lf_cursor *cursor, lf_buffer *out) {
    lf_object head = lf_object_begin(out);
    lf_object_task_totals(&head, cursor->saved->tasks->task_totals);
}

static void write_next_offset(lf_cursor *cursor, lf_buffer *out) {
    const lf_task_list *list = cursor->saved->tasks;
    if (list->next_offset < list->task_totals.total) {
        lf_buffer_integer(out, (int64_t)list->next_offset);
    } else {
        lf_buffer_text(out, "null");
    }
}

static void write_dropped(lf_cursor *cursor, lf_buffer *out) {
    lf_buffer_integer(out, (int64_t)cursor->saved->findings->findings_dropped);
}

void lf_stages_for_threads(lf_stages *stages) {
    const lf_thread_list *list = stages->saved->threads;
    lf_stages_items(stages, "{\"threads\":[", list->thread_count, lf_json_thread_row);
    lf_stages_text(stages, "]}");
}

void lf_stages_for_tasks(lf_stages *stages) {
    const lf_task_list *list = stages->saved->tasks;
    lf_stages_items(stages, "", 1, lf_json_task_totals);
    lf_stages_items(stages, ",\"next_offset\":", 1, write_next_offset);
    lf_stages_items(stages, ",\"groups\":[", list->group_count, lf_json_group_row);
    lf_stages_items(stages, "],\"tasks\":[", list->task_count, write_task_row);
    lf_stages_text(stages, "]}");
}

void lf_stages_for_findings(lf_stages *stages) {
    const lf_finding_list *list = stages->saved->findings;
    lf_stages_items(stages, "{\"dropped\":", 1, write_dropped);
    lf_stages_items(stages, ",\"findings\":[", list->finding_count, lf_json_finding_row);
    lf_stages_text(stages, "]}");
}
