/* The lists of threads, tasks and findings, with each stack spelt out. */
#include "formats/format.h"
#include "formats/json/writer.h"

/* A stack is the last field of its object, and so ends that. */
static void open_stack(lf_cursor *cursor, uint32_t stack, lf_buffer *out) {
    lf_cursor_enter(cursor, stack);
    lf_buffer_text(out, cursor->depth ? ",\"stack\":[" : ",\"stack\":[]}");
}

/* False if no stack is open. */
static bool continue_stack(lf_cursor *cursor, lf_buffer *out) {
    if (!cursor->depth) {
        return false;
    }
    lf_object object;
    lf_object_init(&object);
    lf_json_frame(out, &object, lf_cursor_next_frame(cursor), &cursor->saved->status.origins,
                  false);
    lf_buffer_text(out, cursor->depth ? "," : "]}");
    return true;
}

bool lf_json_thread_rows(lf_cursor *cursor, lf_buffer *out) {
    if (cursor->depth || cursor->item == cursor->profile->thread_count) {
        return continue_stack(cursor, out);
    }
    const lf_thread_row *thread = &cursor->profile->threads[cursor->item];
    lf_object object;
    lf_object_init(&object);
    lf_object_activity(&object, thread);
    lf_object_open_row(&object, cursor->item++, out);
    open_stack(cursor, thread->stack, out);
    return true;
}

bool lf_json_group_rows(lf_cursor *cursor, lf_buffer *out) {
    if (cursor->depth || cursor->item == cursor->profile->group_count) {
        return continue_stack(cursor, out);
    }
    const lf_group_row *group = &cursor->profile->groups[cursor->item];
    lf_object object;
    lf_object_init(&object);
    lf_object_group(&object, group);
    lf_object_open_row(&object, cursor->item++, out);
    open_stack(cursor, group->stack, out);
    return true;
}

static void end_row(lf_cursor *cursor, uint32_t stack, lf_buffer *out) {
    cursor->item++;
    cursor->part = 0;
    cursor->is_inside = false;
    open_stack(cursor, stack, out);
}

static bool write_task_rows(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
    if (cursor->depth || cursor->item == profile->task_count) {
        return continue_stack(cursor, out);
    }
    const lf_task_row *task = &profile->tasks[cursor->item];
    if (!cursor->is_inside) {
        lf_object object;
        lf_object_init(&object);
        lf_object_task(&object, task);
        lf_object_open_row(&object, cursor->item, out);
        lf_buffer_text(out, ",\"awaited_by\":[");
        cursor->is_inside = true;
    } else if (cursor->part < task->waiter_count) {
        lf_buffer_text(out, cursor->part ? "," : "");
        lf_buffer_integer(out, (int64_t)profile->waiters[task->first_waiter + cursor->part++]);
    } else {
        lf_buffer_text(out, "]");
        end_row(cursor, task->stack, out);
    }
    return true;
}

bool lf_json_finding_rows(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
    if (cursor->depth || cursor->item == profile->finding_count) {
        return continue_stack(cursor, out);
    }
    const lf_finding_row *finding = &profile->findings[cursor->item];
    lf_object object;
    lf_object_init(&object);
    if (!cursor->is_inside) {
        lf_object_finding(&object, finding);
        lf_object_open_row(&object, cursor->item, out);
        lf_buffer_text(out, finding->has_cycle ? ",\"cycle\":[" : "");
        cursor->is_inside = true;
    } else if (finding->has_cycle && cursor->part < finding->member_count) {
        const lf_member_row *member = &profile->members[finding->first_member + cursor->part];
        lf_object_member(&object, member);
        lf_object_open_row(&object, cursor->part++, out);
        open_stack(cursor, member->stack, out);
    } else {
        lf_buffer_text(out, finding->has_cycle ? "]" : "");
        end_row(cursor, finding->stack, out);
    }
    return true;
}

bool lf_json_task_totals(lf_cursor *cursor, lf_buffer *out) {
    if (cursor->item++) {
        return false;
    }
    lf_object head;
    lf_object_init(&head);
    lf_object_task_totals(&head, cursor->profile->task_totals);
    lf_object_write_open(&head, out);
    return true;
}

static bool write_next_offset(lf_cursor *cursor, lf_buffer *out) {
    const lf_profile *profile = cursor->profile;
    if (cursor->item++) {
        return false;
    }
    if (profile->next_offset < profile->task_totals.total) {
        lf_buffer_integer(out, (int64_t)profile->next_offset);
    } else {
        lf_buffer_text(out, "null");
    }
    return true;
}

static bool write_dropped(lf_cursor *cursor, lf_buffer *out) {
    if (cursor->item++) {
        return false;
    }
    lf_buffer_integer(out, (int64_t)cursor->profile->findings_dropped);
    return true;
}

void lf_plan_threads(lf_plan *plan) {
    lf_plan_add(plan, "{\"threads\":[", lf_json_thread_rows, plan->saved->threads);
    lf_plan_text(plan, "]}");
}

void lf_plan_tasks(lf_plan *plan) {
    const lf_profile *tasks = plan->saved->tasks;
    lf_plan_add(plan, "", lf_json_task_totals, tasks);
    lf_plan_add(plan, ",\"next_offset\":", write_next_offset, tasks);
    lf_plan_add(plan, ",\"groups\":[", lf_json_group_rows, tasks);
    lf_plan_add(plan, "],\"tasks\":[", write_task_rows, tasks);
    lf_plan_text(plan, "]}");
}

void lf_plan_findings(lf_plan *plan) {
    lf_plan_add(plan, "{\"dropped\":", write_dropped, plan->saved->findings);
    lf_plan_add(plan, ",\"findings\":[", lf_json_finding_rows, plan->saved->findings);
    lf_plan_text(plan, "]}");
}
