#include "store/ingest/task_records.h"

/* These two leave the batch's own number in `stack`. */
static bool parse_group(const lf_reader *reader, lf_bytes content, lf_group_row *group) {
    lf_record_group record;
    if (!lf_take(&content, &record, sizeof record)) {
        return false;
    }
    *group = (lf_group_row){
        .id = record.id,
        .pid = reader->pid,
        .kind = record.kind,
        .since = lf_time_min(record.since, reader->end),
        .stack = record.stack,
    };
    memcpy(group->counts, record.counts, sizeof group->counts);
    return lf_is_id(record.id) && record.since > 0 && record.kind < LF_TASK_KINDS &&
           lf_group_size(group) > 0;
}

static bool parse_task(const lf_reader *reader, lf_bytes content, lf_parsed_task *task) {
    lf_record_task record;
    if (!lf_take(&content, &record, sizeof record) || !lf_is_id(record.id) ||
        !lf_is_id(record.group) || record.since <= 0 || record.kind >= LF_TASK_KINDS ||
        record.state >= LF_TASK_STATES) {
        return false;
    }
    task->waiters = (lf_bytes){content.data, record.waiters * sizeof(uint64_t)};
    for (unsigned i = 0; i < record.waiters; i++) {
        uint64_t waiter;
        if (!lf_take(&content, &waiter, sizeof waiter) || !lf_is_id(waiter)) {
            return false;
        }
    }
    task->name = content;
    task->row = (lf_task_row){
        .id = record.id,
        .group = record.group,
        .since = lf_time_min(record.since, reader->end),
        .pid = reader->pid,
        .thread = record.thread,
        .stack = record.stack,
        .awaits = record.awaits,
        .waiter_count = record.waiters,
        .kind = record.kind,
        .state = record.state,
    };
    return true;
}

void lf_census_prepare(lf_reader *reader) {
    bool is_live = false;
    size_t groups = 0;
    lf_record_kind kind;
    lf_bytes content;
    for (lf_bytes rest = reader->records; lf_record_read(&rest, &kind, &content);) {
        if (kind == LF_RECORD_CENSUS) {
            lf_record_census record;
            is_live = lf_take(&content, &record, sizeof record) && !record.is_listing;
        }
        groups += is_live && kind == LF_RECORD_GROUP;
    }
    if (groups) {
        lf_groups_reserve(reader->store, reader->pid, groups);
    }
}

bool lf_census_begin(lf_reader *reader, lf_bytes content, lf_bytes rest) {
    lf_record_census record;
    reader->census = NULL;
    if (!lf_take(&content, &record, sizeof record) || record.is_listing > 1) {
        return false;
    }
    lf_census *census = record.is_listing ? &reader->listing : &reader->live;
    *census = (lf_census){true, {record.total, record.omitted}, rest};
    reader->census = census;
    return true;
}

bool lf_census_check(lf_reader *reader, lf_record_kind kind, lf_bytes content) {
    uint32_t stack;
    if (kind == LF_RECORD_GROUP) {
        lf_group_row group;
        return reader->census && parse_group(reader, content, &group) &&
               lf_reader_stack_or_none(reader, group.stack, &stack);
    }
    lf_parsed_task task;
    return reader->census == &reader->listing && parse_task(reader, content, &task) &&
           lf_reader_stack_or_none(reader, task.row.stack, &stack);
}

/* The census's next record of that kind. */
static bool next_of(lf_bytes *rest, lf_record_kind wanted, lf_bytes *content) {
    lf_record_kind kind;
    while (lf_record_read(rest, &kind, content) && kind != LF_RECORD_CENSUS) {
        if (kind == wanted) {
            return true;
        }
    }
    rest->size = 0;
    return false;
}

static uint32_t stack_of(const lf_reader *reader, uint32_t number) {
    return number == LF_NO_STACK ? LF_NONE : lf_reader_shown(reader, number);
}

bool lf_census_next_group(lf_group_walk *walk, lf_group_row *group) {
    lf_bytes content;
    while (next_of(&walk->rest, LF_RECORD_GROUP, &content)) {
        if (parse_group(walk->reader, content, group) &&
            !lf_cull_drops(&walk->cull, lf_group_size(group))) {
            group->stack = stack_of(walk->reader, group->stack);
            return true;
        }
    }
    return false;
}

lf_group_walk lf_census_groups(const lf_reader *reader, const lf_census *census, size_t most) {
    lf_group_walk all = {.reader = reader, .rest = census->records};
    lf_group_walk largest = all;
    size_t count = 0;
    for (lf_group_row group; lf_census_next_group(&all, &group); count++) {
        lf_cull_count(&largest.cull, lf_group_size(&group));
    }
    largest.left_out = count > most ? count - most : 0;
    lf_cull_aim(&largest.cull, largest.left_out);
    return largest;
}

bool lf_census_next_task(const lf_reader *reader, lf_bytes *rest, lf_parsed_task *task) {
    lf_bytes content;
    if (!next_of(rest, LF_RECORD_TASK, &content)) {
        return false;
    }
    if (parse_task(reader, content, task)) {
        task->row.stack = stack_of(reader, task->row.stack);
    } else {
        task->row.id = 0;
    }
    return true;
}

void lf_census_keep(lf_reader *reader) {
    if (!reader->live.is_there) {
        return;
    }
    lf_store *store = reader->store;
    size_t most = lf_groups_begin(store, reader->pid, reader->live.totals);
    lf_group_walk walk = lf_census_groups(reader, &reader->live, most);
    for (lf_group_row group; lf_census_next_group(&walk, &group);) {
        lf_groups_put(store, &group);
    }
    lf_groups_end(store);
    store->counters.lost[LF_LOSS_MEMORY_LIMIT] += walk.left_out;
}
