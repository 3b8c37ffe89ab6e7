/* What a saved file has beside its samples. Each part may be missing. */
#include "base/hash.h"
#include "base/utf8.h"
#include "formats/load/state.h"
#include "model/enum_names.h"

#include <stdlib.h>

static void read_memory(lf_loader *loader, const cJSON *object, lf_record_memory *memory) {
    memory->resident = lf_field_count_or_zero(loader, object, "rss");
    memory->peak = lf_field_count_or_zero(loader, object, "peak_rss");
    memory->limit = lf_field_count_or_zero(loader, object, "limit");
    memory->limit_used = lf_field_count_or_zero(loader, object, "limit_used");
    memory->allocated = lf_field_count_or_zero(loader, object, "allocated");
    memory->interval = lf_field_count_or_zero(loader, object, "sample_interval");
    for (const cJSON *kind = lf_field_items(loader, object, "kinds").first; kind;
         kind = kind->next) {
        const char *name = lf_field_text(loader, kind, "name");
#define READ_KIND(field, title)                                                                    \
    memory->field =                                                                                \
        strcmp(name, #field) ? memory->field : lf_field_count_or_zero(loader, kind, "bytes");
        LF_MEMORY_KINDS(READ_KIND)
#undef READ_KIND
    }
}

/* A file of the first release has none of these. */
static void read_vitals(lf_loader *loader, const cJSON *item, lf_process_row *row) {
    row->rss = lf_field_count_or_zero(loader, item, "rss");
    row->peak_rss = lf_field_count_or_zero(loader, item, "peak_rss");
    row->memory_limit = lf_field_count_or_zero(loader, item, "memory_limit");
    row->signal = (uint8_t)lf_field_count_or_zero(loader, item, "signal");
    row->died = lf_field_flag_or_false(loader, item, "died");
    row->out_of_memory = lf_field_flag_or_false(loader, item, "out_of_memory");
    lf_utf8_clean(row->operation, sizeof row->operation,
                  lf_bytes_of(lf_field_text_or(loader, item, "operation", "")));
    if (lf_field(item, "memory")) {
        read_memory(loader, lf_field(item, "memory"), &row->memory);
    }
}

static void read_processes(lf_loader *loader, lf_items items, lf_whole_profile *saved) {
    lf_process_row *rows = lf_load_alloc(loader, items.count, sizeof *rows);
    LF_EACH_ROW(loader, item, items, "processes") {
        lf_process_row *row = &rows[saved->process_count];
        *row = (lf_process_row){.pid = lf_field_number(loader, item, "pid")};
        row->parent = lf_field_number(loader, item, "parent");
        lf_utf8_clean(row->command, sizeof row->command,
                      lf_bytes_of(lf_field_text(loader, item, "command")));
        row->alive = lf_field_flag(loader, item, "alive");
        row->owner = lf_field_flag(loader, item, "owner");
        row->silent = lf_field_flag(loader, item, "silent");
        row->started = lf_field_time(loader, item, "started");
        row->ended = lf_field_time_or(loader, item, "ended", 0);
        row->cpu = lf_field_time(loader, item, "cpu");
        read_vitals(loader, item, row);
        saved->process_count += lf_load_wants(loader, row->pid);
    }
    saved->processes = rows;
}

static void read_calls(lf_loader *loader, lf_items items, lf_operation_row *row) {
    for (const cJSON *item = items.first; item && row->slowest_count < LF_SLOWEST_CALLS;
         item = item->next) {
        lf_call_row *call = &row->slowest[row->slowest_count++];
        call->id = lf_field_count(loader, item, "id");
        call->pid = lf_field_number(loader, item, "pid");
        call->start = lf_field_time(loader, item, "start");
        call->duration = lf_field_time(loader, item, "seconds");
        call->ongoing = lf_field_flag(loader, item, "ongoing");
        if (lf_field(item, "trace_id")) {
            const char *text = lf_field_text(loader, item, "trace_id");
            lf_load_check(loader, lf_trace_id_parse(text, call->trace_id), "trace_id",
                          "32 hexadecimal digits");
        }
    }
}

static void read_queries(lf_loader *loader, lf_items items, lf_operation_row *row) {
    lf_query_row *queries = lf_load_alloc(loader, items.count, sizeof *queries);
    for (const cJSON *item = items.first;
         item && !loader->status && row->query_count < LF_SHOWN_QUERIES; item = item->next) {
        lf_query_row *query = &queries[row->query_count++];
        query->text = lf_field_text(loader, item, "text");
        query->count = lf_field_count(loader, item, "count");
        query->time = lf_field_time(loader, item, "seconds");
    }
    row->queries = queries;
}

static const lf_operation_table *read_operations(lf_loader *loader, lf_items items) {
    lf_operation_table *table =
        lf_load_alloc(loader, 1, sizeof *table + items.count * sizeof *table->rows);
    LF_EACH_ROW(loader, item, items, "operations") {
        lf_operation_row *row = &table->rows[table->count++];
        row->name = lf_field_text(loader, item, "name");
        row->count = lf_field_count(loader, item, "count");
        row->p50 = lf_field_time(loader, item, "p50");
        row->p99 = lf_field_time(loader, item, "p99");
        row->cpu = lf_field_time(loader, item, "cpu");
        read_calls(loader, lf_field_items(loader, item, "slowest"), row);
        if (lf_field(item, "queries")) {
            read_queries(loader, lf_field_items(loader, item, "queries"), row);
        }
    }
    return table;
}

/* The first release's files have no groups. There, findings with the same stack are alike. */
static uint64_t read_group(lf_loader *loader, const cJSON *item, const lf_finding_row *row) {
    const char *group = lf_field_text_or(loader, item, "group", NULL);
    if (group) {
        return strtoull(group, NULL, 16);
    }
    uint64_t hash = lf_hash_text(row->stack, row->kind);
    return row->operation ? lf_hash_text(hash, row->operation) : hash;
}

/* The fields that only some kinds of finding have. */
static void read_fields_of_kind(lf_loader *loader, const cJSON *item, lf_finding_row *row) {
    const lf_finding_info *info = lf_finding_info_of(row->kind);
    row->operation = lf_field_text_or(loader, item, "operation", NULL);
    row->operation_id = lf_field_count_or_zero(loader, item, "operation_id");
    row->figure = lf_field_text_or(loader, item, "figure", NULL);
    row->detail = lf_field_text_or(loader, item, info->detail_name, NULL);
    if (info->amount_name) {
        row->amount = (int64_t)lf_field_count(loader, item, info->amount_name);
    }
    const cJSON *baseline = lf_field(item, "baseline");
    if (baseline) {
        row->baseline_from = lf_field_time(loader, baseline, "from");
        row->baseline_to = lf_field_time(loader, baseline, "to");
    }
}

static void read_cycle(lf_loader *loader, const cJSON *finding, lf_finding_row *row,
                       lf_member_row *members) {
    row->has_cycle = true;
    row->certain = lf_field_flag(loader, finding, "certain");
    lf_items items = lf_field_items(loader, finding, "cycle");
    lf_load_check(loader, items.count <= UINT8_MAX, "cycle", "at most 255 threads");
    for (const cJSON *item = items.first; item && !loader->status; item = item->next) {
        lf_member_row *member = &members[row->first_member + row->member_count++];
        member->thread = lf_field_number(loader, item, "thread");
        member->name = lf_field_text(loader, item, "name");
        unsigned waits_for = lf_field_word(loader, item, "waits_for", lf_deadlock_wait_names);
        member->waits_for = waits_for < LF_DEADLOCK_WAITS ? waits_for : LF_WAITS_FOR_UNOWNED_LOCK;
        member->lock = lf_field_text_or(loader, item, "lock", "");
        member->taken_at = lf_field_text_or(loader, item, "taken_at", "");
        member->stack = lf_field_stack(loader, item);
    }
}

static void read_findings(lf_loader *loader, lf_items items, lf_finding_list *list) {
    uint32_t member_count = 0;
    LF_EACH_ROW(loader, item, items, "findings") {
        member_count += (uint32_t)cJSON_GetArraySize(lf_field(item, "cycle"));
    }
    lf_finding_row *rows = lf_load_alloc(loader, items.count, sizeof *rows);
    lf_member_row *members = lf_load_alloc(loader, member_count, sizeof *members);
    member_count = 0;
    LF_EACH_ROW(loader, item, items, "findings") {
        lf_finding_row row = {.first_member = member_count};
        row.id = lf_field_count(loader, item, "id");
        row.kind = lf_field_text(loader, item, "kind");
        row.pid = lf_field_number(loader, item, "pid");
        row.thread = lf_field_number(loader, item, "thread");
        row.start = lf_field_time(loader, item, "start");
        row.duration = lf_field_time(loader, item, "seconds");
        row.ongoing = lf_field_flag(loader, item, "ongoing");
        row.summary = lf_field_text(loader, item, "summary");
        read_fields_of_kind(loader, item, &row);
        if (lf_field(item, "cycle")) {
            read_cycle(loader, item, &row, members);
        }
        row.stack = lf_field_stack(loader, item);
        row.group = read_group(loader, item, &row);
        member_count += row.member_count;
        rows[list->finding_count] = row;
        list->finding_count += lf_load_wants(loader, row.pid);
    }
    list->findings = rows;
    list->members = members;
    lf_tree_finish(loader, &list->tree);
}

static lf_holder_row read_holder(lf_loader *loader, const cJSON *item) {
    lf_holder_row holder = {.origin = LF_NONE};
    holder.id = lf_field_number(loader, item, "id");
    holder.name = lf_field_text(loader, item, "name");
    holder.lock = lf_field_text(loader, item, "lock");
    holder.stack = lf_field_stack(loader, item);
    if (lf_field(item, "taken_at")) {
        lf_frame frame = lf_load_frame(loader, lf_field(item, "taken_at"));
        holder.origin = lf_tree_stack(loader, LF_NONE, lf_tree_frame(loader, frame));
    }
    return holder;
}

static void read_threads(lf_loader *loader, lf_items items, lf_thread_list *list) {
    lf_thread_row *rows = lf_load_alloc(loader, items.count, sizeof *rows);
    LF_EACH_ROW(loader, item, items, "current.threads") {
        lf_thread_row *row = &rows[list->thread_count];
        row->pid = lf_field_number(loader, item, "pid");
        row->id = lf_field_number(loader, item, "id");
        row->name = lf_field_text(loader, item, "name");
        unsigned state = lf_field_word(loader, item, "state", lf_state_names);
        row->state = (uint8_t)(state < LF_STATE_COUNT ? state : LF_STATE_WAITING);
        row->holds_gil = lf_field_flag(loader, item, "holds_gil");
        row->since = lf_field_time(loader, item, "since");
        row->stack = lf_field_stack(loader, item);
        const cJSON *holder = lf_field(item, "blocked_by");
        row->blocked_by = holder ? read_holder(loader, holder) : (lf_holder_row){0};
        list->thread_count += lf_load_wants(loader, row->pid);
    }
    list->threads = rows;
    lf_tree_finish(loader, &list->tree);
}

static void read_tasks(lf_loader *loader, const cJSON *tasks, lf_task_list *list) {
    list->task_totals.total = lf_field_count(loader, tasks, "total");
    list->task_totals.omitted = lf_field_count(loader, tasks, "omitted");
    lf_items items = lf_field_items(loader, tasks, "groups");
    lf_group_row *rows = lf_load_alloc(loader, items.count, sizeof *rows);
    LF_EACH_ROW(loader, item, items, "current.tasks.groups") {
        lf_group_row *row = &rows[list->group_count];
        row->id = lf_field_count(loader, item, "id");
        row->pid = lf_field_number(loader, item, "pid");
        row->kind = lf_field_word(loader, item, "kind", lf_task_kind_names);
        for (int state = 0; state < LF_TASK_STATES; state++) {
            row->counts[state] = lf_field_number(loader, item, lf_task_state_names[state]);
        }
        row->since = lf_field_time(loader, item, "since");
        row->stack = lf_field_stack(loader, item);
        if (lf_load_wants(loader, row->pid)) {
            list->group_count += row->kind < LF_TASK_KINDS;
        } else {
            uint64_t size = (uint64_t)lf_group_size(row);
            list->task_totals.total -=
                size < list->task_totals.total ? size : list->task_totals.total;
        }
    }
    list->groups = rows;
    lf_tree_finish(loader, &list->tree);
}

static void read_track(lf_loader *loader, const cJSON *series, lf_track track, int64_t *cells,
                       uint32_t count) {
    const char *name = lf_track_names[track];
    lf_items items = lf_field_items(loader, series, name);
    lf_load_check(loader, items.count == count, name, "one shorter than the timeline's edges");
    LF_EACH_ROW(loader, item, items, name) {
        cells[loader->row] =
            track < (lf_track)LF_FIRST_PEAK ? lf_item_time(loader, item, "the value")
            : cJSON_IsNull(item)            ? LF_UNMEASURED
                                 : lf_item_whole(loader, item, "the value", 0, (int64_t)1 << 60);
    }
}

static void read_timeline(lf_loader *loader, const cJSON *object, lf_timeline_chart *timeline) {
    timeline->from = lf_field_time(loader, object, "from");
    timeline->to = lf_field_time(loader, object, "to");
    timeline->resolution = lf_field_time(loader, object, "resolution");
    lf_items items = lf_field_items(loader, object, "edges");
    uint32_t count = timeline->column_count = items.count ? items.count - 1 : 0;
    lf_time *edges = lf_load_alloc(loader, count + 1, sizeof *edges);
    int64_t *cells = lf_load_alloc(loader, count, LF_TRACKS * sizeof *cells);
    LF_EACH_ROW(loader, item, items, "timeline.edges") {
        edges[loader->row] = lf_item_time(loader, item, "the edge");
    }
    for (lf_track track = 0; track < LF_TRACKS && !loader->status; track++) {
        read_track(loader, lf_field(object, "series"), track, cells + (size_t)track * count, count);
    }
    timeline->edges = edges;
    timeline->cells = cells;
}

void lf_load_parts(lf_loader *loader, const cJSON *root, lf_whole_profile *saved) {
    struct {
        lf_timeline_chart timeline;
        lf_finding_list findings;
        lf_thread_list threads;
        lf_task_list tasks;
    } *lists = lf_load_alloc(loader, 1, sizeof *lists);
    if (!lists) {
        return;
    }
    /* The operations and the timeline are sums over all processes. */
    bool is_of_all = !loader->query->pid;
    if (lf_field(root, "processes")) {
        lf_items items = lf_field_items(loader, root, "processes");
        read_processes(loader, items, saved);
        is_of_all |= saved->process_count == items.count;
    }
    if (lf_field(root, "operations") && is_of_all) {
        saved->operations = read_operations(loader, lf_field_items(loader, root, "operations"));
    }
    if (lf_field(root, "timeline") && is_of_all) {
        read_timeline(loader, lf_field(root, "timeline"), &lists->timeline);
        saved->timeline = &lists->timeline;
    }
    if (lf_field(root, "findings")) {
        read_findings(loader, lf_field_items(loader, root, "findings"), &lists->findings);
        saved->findings = &lists->findings;
    }
    const cJSON *current = lf_field(root, "current");
    if (current) {
        read_threads(loader, lf_field_items(loader, current, "threads"), &lists->threads);
        read_tasks(loader, lf_field(current, "tasks"), &lists->tasks);
        saved->threads = &lists->threads;
        saved->tasks = &lists->tasks;
    }
}
