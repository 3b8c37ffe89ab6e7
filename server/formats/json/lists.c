/* The lists of threads, tasks and findings, with each stack spelt out. */
#include "formats/json/writer.h"
#include "formats/plan.h"

/* A stack is the last field of its object, and so ends that. */
static void open_stack(lf_cursor *cursor, const lf_stack_tree *tree, uint32_t stack,
                       lf_buffer *out) {
    lf_cursor_enter(cursor, tree, stack);
    lf_buffer_text(out, cursor->depth ? ",\"stack\":[" : ",\"stack\":[]}");
}

/* False if no stack is open. */
static bool continue_stack(lf_cursor *cursor, lf_buffer *out) {
    if (!cursor->depth) {
        return false;
    }
    lf_object object = lf_object_begin(out);
    lf_json_frame(&object, lf_cursor_next_frame(cursor), &cursor->saved->status.origins, false);
    lf_buffer_text(out, cursor->depth ? "," : "]}");
    return true;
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

/* A row has up to three parts: its fields, the rest of `blocked_by`, and its stack. */
bool lf_json_thread_rows(lf_cursor *cursor, lf_buffer *out) {
    const lf_thread_list *list = cursor->saved->threads;
    if (cursor->depth || cursor->item == list->thread_count) {
        return continue_stack(cursor, out);
    }
    const lf_thread_row *thread = &list->threads[cursor->item];
    if (!cursor->is_inside) {
        lf_object object = lf_object_row(out, cursor->item);
        lf_object holder;
        lf_object_activity(&object, thread);
        cursor->part = lf_object_holder(&object, thread, &holder);
        cursor->is_inside = true;
    } else if (cursor->part) {
        write_taken_at(cursor, thread->blocked_by.origin, out);
        open_stack(cursor, &list->tree, thread->blocked_by.stack, out);
        cursor->part = 0;
    } else {
        open_stack(cursor, &list->tree, thread->stack, out);
        cursor->is_inside = false;
        cursor->item++;
    }
    return true;
}

bool lf_json_group_rows(lf_cursor *cursor, lf_buffer *out) {
    if (cursor->depth || cursor->item == cursor->saved->tasks->group_count) {
        return continue_stack(cursor, out);
    }
    const lf_group_row *group = &cursor->saved->tasks->groups[cursor->item];
    lf_object object = lf_object_row(out, cursor->item++);
    lf_object_group(&object, group);
    open_stack(cursor, &cursor->saved->tasks->tree, group->stack, out);
    return true;
}

static void end_row(lf_cursor *cursor, const lf_stack_tree *tree, uint32_t stack, lf_buffer *out) {
    cursor->item++;
    cursor->part = 0;
    cursor->is_inside = false;
    open_stack(cursor, tree, stack, out);
}

static bool write_task_rows(lf_cursor *cursor, lf_buffer *out) {
    const lf_task_list *list = cursor->saved->tasks;
    if (cursor->depth || cursor->item == list->task_count) {
        return continue_stack(cursor, out);
    }
    const lf_task_row *task = &list->tasks[cursor->item];
    if (!cursor->is_inside) {
        lf_object object = lf_object_row(out, cursor->item);
        lf_object_task(&object, task);
        lf_buffer_text(out, ",\"awaited_by\":[");
        cursor->is_inside = true;
    } else if (cursor->part < task->waiter_count) {
        lf_buffer_text(out, cursor->part ? "," : "");
        lf_buffer_integer(out, (int64_t)list->waiters[task->first_waiter + cursor->part++]);
    } else {
        lf_buffer_text(out, "]");
        end_row(cursor, &cursor->saved->tasks->tree, task->stack, out);
    }
    return true;
}

bool lf_json_finding_rows(lf_cursor *cursor, lf_buffer *out) {
    const lf_finding_list *list = cursor->saved->findings;
    if (cursor->depth || cursor->item == list->finding_count) {
        return continue_stack(cursor, out);
    }
    const lf_finding_row *finding = &list->findings[cursor->item];
    if (!cursor->is_inside) {
        lf_object object = lf_object_row(out, cursor->item);
        lf_object_finding(&object, finding);
        lf_buffer_text(out, finding->has_cycle ? ",\"cycle\":[" : "");
        cursor->is_inside = true;
    } else if (finding->has_cycle && cursor->part < finding->member_count) {
        const lf_member_row *member = &list->members[finding->first_member + cursor->part];
        lf_object object = lf_object_row(out, cursor->part++);
        lf_object_member(&object, member);
        open_stack(cursor, &cursor->saved->findings->tree, member->stack, out);
    } else {
        lf_buffer_text(out, finding->has_cycle ? "]" : "");
        end_row(cursor, &cursor->saved->findings->tree, finding->stack, out);
    }
    return true;
}

void lf_json_task_totals(const lf_cursor *cursor, lf_buffer *out) {
    lf_object head = lf_object_begin(out);
    lf_object_task_totals(&head, cursor->saved->tasks->task_totals);
}

static void write_next_offset(const lf_cursor *cursor, lf_buffer *out) {
    const lf_task_list *list = cursor->saved->tasks;
    if (list->next_offset < list->task_totals.total) {
        lf_buffer_integer(out, (int64_t)list->next_offset);
    } else {
        lf_buffer_text(out, "null");
    }
}

static void write_dropped(const lf_cursor *cursor, lf_buffer *out) {
    lf_buffer_integer(out, (int64_t)cursor->saved->findings->findings_dropped);
}

void lf_plan_threads(lf_plan *plan) {
    lf_plan_add(plan, "{\"threads\":[", lf_json_thread_rows);
    lf_plan_text(plan, "]}");
}

void lf_plan_tasks(lf_plan *plan) {
    lf_plan_once(plan, "", lf_json_task_totals);
    lf_plan_once(plan, ",\"next_offset\":", write_next_offset);
    lf_plan_add(plan, ",\"groups\":[", lf_json_group_rows);
    lf_plan_add(plan, "],\"tasks\":[", write_task_rows);
    lf_plan_text(plan, "]}");
}

void lf_plan_findings(lf_plan *plan) {
    lf_plan_once(plan, "{\"dropped\":", write_dropped);
    lf_plan_add(plan, ",\"findings\":[", lf_json_finding_rows);
    lf_plan_text(plan, "]}");
}
