/* The lists of threads, tasks and findings, with each stack spelt out. */
#include "encode/format.h"
#include "encode/json.h"

/* What is left to write of a row, beside the stack that the cursor holds. */
typedef struct {
    uint32_t stack;
    const lf_task_row *task;       /* whose waiters come before the stack, or NULL */
    const lf_finding_row *finding; /* whose cycle does, or NULL */
} row_rest;

typedef struct {
    const char *opening;
    uint32_t count;
    row_rest (*fill)(lf_object *object, const lf_profile *profile, uint32_t index);
} section;

static row_rest fill_thread(lf_object *object, const lf_profile *profile, uint32_t index) {
    lf_object_activity(object, &profile->threads[index]);
    return (row_rest){.stack = profile->threads[index].stack};
}

static row_rest fill_group(lf_object *object, const lf_profile *profile, uint32_t index) {
    lf_object_group(object, &profile->groups[index]);
    return (row_rest){.stack = profile->groups[index].stack};
}

static row_rest fill_task(lf_object *object, const lf_profile *profile, uint32_t index) {
    lf_object_task(object, &profile->tasks[index]);
    return (row_rest){.stack = profile->tasks[index].stack, .task = &profile->tasks[index]};
}

static row_rest fill_finding(lf_object *object, const lf_profile *profile, uint32_t index) {
    const lf_finding_row *finding = &profile->findings[index];
    lf_object_finding(object, finding);
    return (row_rest){.stack = finding->stack, .finding = finding->has_cycle ? finding : NULL};
}

static void open_stack(const lf_cursor *cursor, lf_buffer *out) {
    lf_buffer_text(out, cursor->depth ? ",\"stack\":[" : ",\"stack\":[]}");
}

static void begin_row(lf_cursor *cursor, const section *rows, lf_buffer *out) {
    lf_object object;
    lf_object_init(&object);
    lf_buffer_text(out, cursor->item ? "," : rows->opening);
    row_rest rest = rows->fill(&object, cursor->profile, cursor->item++);
    lf_object_write_open(&object, out);
    if (rest.finding) {
        cursor->cycle = rest.finding;
        cursor->part = 0;
        lf_buffer_text(out, ",\"cycle\":[");
        return;
    }
    lf_cursor_enter(cursor, rest.stack);
    if (rest.task) {
        cursor->waiter = rest.task->first_waiter;
        cursor->waiters_left = rest.task->waiter_count;
        lf_buffer_text(out, cursor->waiters_left ? ",\"awaited_by\":[" : ",\"awaited_by\":[]");
    }
    if (!cursor->waiters_left) {
        open_stack(cursor, out);
    }
}

static void write_waiter(lf_cursor *cursor, lf_buffer *out) {
    lf_buffer_integer(out, (int64_t)cursor->profile->waiters[cursor->waiter++]);
    lf_buffer_text(out, --cursor->waiters_left ? "," : "]");
    if (!cursor->waiters_left) {
        open_stack(cursor, out);
    }
}

/* Begins the next member, or after the last the finding's own stack. */
static void continue_cycle(lf_cursor *cursor, lf_buffer *out) {
    const lf_finding_row *finding = cursor->cycle;
    if (cursor->part < finding->member_count) {
        const lf_member_row *member =
            &cursor->profile->members[finding->first_member + cursor->part];
        lf_object object;
        lf_object_init(&object);
        lf_object_member(&object, member);
        lf_buffer_text(out, cursor->part++ ? "," : "");
        lf_object_write_open(&object, out);
        lf_cursor_enter(cursor, member->stack);
    } else {
        lf_buffer_text(out, "]");
        lf_cursor_enter(cursor, finding->stack);
        cursor->cycle = NULL;
    }
    open_stack(cursor, out);
}

static void write_frame(lf_cursor *cursor, lf_buffer *out) {
    lf_object object;
    lf_object_init(&object);
    lf_object_frame(&object, lf_cursor_next_frame(cursor));
    lf_object_write(&object, out);
    lf_buffer_text(out, cursor->depth ? "," : "]}");
}

static bool step(lf_cursor *cursor, const section *sections, uint32_t count, lf_buffer *out) {
    if (cursor->section == count) {
        return false;
    }
    const section *rows = &sections[cursor->section];
    if (cursor->waiters_left) {
        write_waiter(cursor, out);
    } else if (cursor->depth) {
        write_frame(cursor, out);
    } else if (cursor->cycle) {
        continue_cycle(cursor, out);
    } else if (cursor->item < rows->count) {
        begin_row(cursor, rows, out);
    } else {
        lf_buffer_text(out, rows->count ? "" : rows->opening);
        lf_buffer_text(out, ++cursor->section == count ? "]}" : "]");
        cursor->item = 0;
    }
    return true;
}

bool lf_json_threads_step(lf_cursor *cursor, lf_buffer *out) {
    return step(cursor, &(section){"{\"threads\":[", cursor->profile->thread_count, fill_thread}, 1,
                out);
}

void lf_json_tasks_head(const lf_profile *profile, lf_buffer *out) {
    lf_object head;
    lf_object_init(&head);
    lf_object_task_totals(&head, profile->task_totals);
    if (profile->next_offset < profile->task_totals.total) {
        lf_object_integer(&head, "next_offset", (int64_t)profile->next_offset);
    } else {
        lf_object_text(&head, "next_offset", NULL);
    }
    lf_object_write_open(&head, out);
}

bool lf_json_tasks_step(lf_cursor *cursor, lf_buffer *out) {
    const section sections[] = {
        {",\"groups\":[", cursor->profile->group_count, fill_group},
        {",\"tasks\":[", cursor->profile->task_count, fill_task},
    };
    return step(cursor, sections, sizeof sections / sizeof *sections, out);
}

void lf_json_findings_head(const lf_profile *profile, lf_buffer *out) {
    lf_buffer_text(out, "{\"dropped\":");
    lf_buffer_integer(out, (int64_t)profile->findings_dropped);
}

bool lf_json_findings_step(lf_cursor *cursor, lf_buffer *out) {
    return step(cursor, &(section){",\"findings\":[", cursor->profile->finding_count, fill_finding},
                1, out);
}
