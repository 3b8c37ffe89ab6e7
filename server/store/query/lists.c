/* Copies the lists of threads, tasks and findings out of the store: see query.h. */
#include "base/sort.h"
#include "base/utf8.h"
#include "store/ingest/ingest.h"
#include "store/ingest/task_records.h"
#include "store/query/query.h"
#include "store/query/result.h"
#include "store/retention/compact.h"

/* The place of [overflow], which is copied first so that it always has one. */
enum { OVERFLOW_COPY = 0 };

static lf_result *new_list(lf_store *store, lf_budget *budget) {
    lf_result *out = lf_result_new(store, budget);
    lf_stacks_clear_scratch(&store->stacks);
    lf_table_mark_all(&store->threads, 0);
    if (out && lf_result_stack(out, LF_OVERFLOW) != OVERFLOW_COPY) {
        lf_result_free(out);
        return NULL;
    }
    return out;
}

/* Batches that have been ingested. Their stacks' numbers hold until the store is compacted. */
typedef struct {
    lf_store *store;
    lf_array readers;
    bool is_whole; /* there was room for a reader of each */
} ingested_batches;

static ingested_batches ingest_all(lf_store *store, const lf_bytes *batches, size_t count,
                                   lf_budget *budget) {
    ingested_batches self = {store, lf_array_of(budget, sizeof(lf_reader)), true};
    lf_store_compact(store);
    for (size_t i = 0; i < count; i++) {
        lf_reader reader;
        lf_ingest(store, batches[i], &reader);
        if (!lf_array_append(&self.readers, &reader, 1)) {
            lf_array_release(&reader.stacks.ids);
            self.is_whole = false;
        }
    }
    return self;
}

static lf_reader *reader_at(const ingested_batches *self, uint32_t index) {
    return lf_array_at(&self->readers, index);
}

static void release_batches(ingested_batches *self) {
    for (uint32_t i = 0; i < self->readers.count; i++) {
        lf_array_release(&reader_at(self, i)->stacks.ids);
    }
    lf_array_release(&self->readers);
    lf_store_compact(self->store);
}

/* Replaces the store's id, if it is not LF_NONE. False if it had to become [overflow]. */
static bool copy_stack(lf_result *out, uint32_t *stack) {
    if (*stack == LF_NONE) {
        return true;
    }
    uint32_t place = lf_result_stack(out, *stack);
    *stack = place == LF_NONE ? OVERFLOW_COPY : place;
    return place != LF_NONE;
}

/* NULL without room. For now, the row's stack is the store's id. */
static lf_thread_row *add_thread(lf_result *out, uint32_t thread, uint32_t stack, lf_time skew) {
    uint32_t place = lf_result_thread(out, thread, skew);
    lf_thread_row *row = place == LF_NONE ? NULL : lf_array_at(&out->threads, place);
    if (row) {
        row->stack = stack;
    }
    return row;
}

static bool add_dumped(lf_result *out, const lf_reader *reader, lf_bytes content, lf_time skew) {
    lf_record_activity dump;
    if (!lf_take(&content, &dump, sizeof dump) || !lf_activity_makes_sense(&dump) ||
        dump.thread == LF_NO_THREAD) {
        return true;
    }
    uint32_t thread = lf_store_find_thread(out->store, (lf_thread_id){reader->pid, dump.thread});
    if (thread == LF_NONE) {
        return true;
    }
    uint32_t stack = dump.stack == LF_NO_STACK ? LF_NONE : lf_reader_shown(reader, dump.stack);
    lf_thread_row *row = add_thread(out, thread, stack, skew);
    if (row) {
        row->since = lf_time_min(dump.time, reader->end) + skew;
        row->state = dump.state;
        row->holds_gil = dump.holds_gil;
    }
    return row != NULL;
}

/* Without room, the row gets no holder. */
static void copy_holder(lf_result *out, lf_thread_row *row) {
    uint32_t thread = lf_store_find_thread(out->store, (lf_thread_id){row->pid, row->id});
    lf_holder_row holder = lf_holder_shown(out->store, thread);
    if (holder.id != LF_NO_THREAD && lf_result_text(out, &holder.name) &&
        lf_result_text(out, &holder.lock)) {
        copy_stack(out, &holder.stack);
        holder.origin = copy_stack(out, &holder.origin) ? holder.origin : LF_NONE;
        row->blocked_by = holder;
    }
}

static bool copy_threads(lf_result *out, const ingested_batches *batches, uint32_t pid) {
    lf_store *store = out->store;
    lf_time skew = lf_clock_skew();
    bool ok = true;
    /* Every row first: a list may lack stacks, but no thread. */
    for (uint32_t i = 0; ok && i < store->live.count; i++) {
        const lf_thread_entry *thread = lf_store_live_thread(store, i);
        ok = !thread->listed || !lf_pid_passes(pid, thread->id.pid) ||
             add_thread(out, lf_store_live(store, i), thread->position.stack, skew);
    }
    for (uint32_t i = 0; i < batches->readers.count; i++) {
        const lf_reader *reader = reader_at(batches, i);
        lf_record_kind kind;
        lf_bytes content;
        lf_bytes rest = reader->records;
        while (ok && lf_pid_passes(pid, reader->pid) && lf_record_read(&rest, &kind, &content)) {
            ok = kind != LF_RECORD_DUMP || add_dumped(out, reader, content, skew);
        }
    }
    for (uint32_t i = 0; ok && i < out->threads.count; i++) {
        copy_stack(out, &((lf_thread_row *)lf_array_at(&out->threads, i))->stack);
    }
    for (uint32_t i = 0; ok && i < out->threads.count; i++) {
        copy_holder(out, lf_array_at(&out->threads, i));
    }
    return ok;
}

lf_status lf_store_list_threads(lf_store *store, const lf_bytes *batches, size_t count,
                                uint32_t pid, lf_budget *budget, lf_thread_list **list) {
    ingested_batches taken = ingest_all(store, batches, count, budget);
    lf_result *out = taken.is_whole ? new_list(store, budget) : NULL;
    bool ok = out && lf_result_finish(out, copy_threads(out, &taken, pid));
    if (ok) {
        *list = &out->as.threads;
        **list = (lf_thread_list){lf_result_tree(out), out->threads.items, out->threads.count};
    }
    release_batches(&taken);
    return ok ? LF_OK : LF_NO_MEMORY;
}

static bool copy_finding(lf_result *out, const lf_finding *finding, lf_time skew) {
    lf_finding_row row = lf_finding_shown(&out->store->stacks, finding, skew);
    row.first_member = out->members.count;
    if (!lf_array_reserve(&out->findings, 1) ||
        !lf_array_reserve(&out->members, row.member_count) || !lf_result_text(out, &row.summary) ||
        !lf_result_text(out, &row.operation) || !lf_result_text(out, &row.figure) ||
        !lf_result_text(out, &row.detail)) {
        return false;
    }
    for (uint32_t i = 0; i < row.member_count; i++) {
        lf_member_row member = lf_member_shown(&out->store->stacks, &finding->cycle[i]);
        if (!lf_result_text(out, &member.name) || !lf_result_text(out, &member.lock) ||
            !lf_result_text(out, &member.taken_at)) {
            return false;
        }
        copy_stack(out, &member.stack);
        lf_array_append(&out->members, &member, 1);
    }
    copy_stack(out, &row.stack);
    return lf_array_append(&out->findings, &row, 1);
}

static int newest_first(const void *a, const void *b) {
    return LF_COMPARE(((const lf_finding_row *)b)->id, ((const lf_finding_row *)a)->id);
}

lf_status lf_store_list_findings(lf_store *store, uint32_t pid, lf_budget *budget,
                                 lf_finding_list **list) {
    lf_result *out = new_list(store, budget);
    if (!out) {
        return LF_NO_MEMORY;
    }
    const lf_findings *findings = &store->findings;
    lf_time skew = lf_clock_skew();
    bool fits = true;
    uint64_t left_out = 0;
    for (lf_finding_priority priority = 0; priority < LF_PRIORITIES; priority++) {
        for (uint32_t i = findings->rows.count; i--;) {
            const lf_finding *finding = lf_findings_at(findings, i);
            if (lf_finding_priority_of(finding, findings->rounds) == priority &&
                lf_pid_passes(pid, finding->shown.pid)) {
                fits = fits && copy_finding(out, finding, skew);
                left_out += !fits;
            }
        }
    }
    lf_sort(out->findings.items, out->findings.count, sizeof(lf_finding_row), newest_first);
    lf_result_finish(out, true);
    *list = &out->as.findings;
    **list = (lf_finding_list){lf_result_tree(out), out->findings.items, out->members.items,
                               out->findings.count, findings->dropped + left_out};
    return LF_OK;
}

/* Their rows may take a quarter of the room, and with their stacks three quarters. */
static bool copy_groups(lf_result *out, const ingested_batches *batches, lf_time skew) {
    size_t most = out->taken / 4 / sizeof(lf_group_row);
    for (uint32_t i = 0; i < batches->readers.count; i++) {
        const lf_reader *reader = reader_at(batches, i);
        size_t share = (most - out->groups.count) / (batches->readers.count - i);
        lf_group_walk walk = lf_census_groups(reader, &reader->listing, share);
        for (lf_group_row group; lf_census_next_group(&walk, &group);) {
            group.since += skew;
            if (!lf_array_append(&out->groups, &group, 1)) {
                return false;
            }
        }
    }
    lf_groups_sort(&out->groups);
    out->room.limit = out->taken / 4 * 3;
    for (uint32_t i = 0; i < out->groups.count; i++) {
        copy_stack(out, &((lf_group_row *)lf_array_at(&out->groups, i))->stack);
    }
    out->room.limit = out->taken;
    return true;
}

static bool copy_task(lf_result *out, const lf_parsed_task *task, lf_time skew) {
    char name[LF_MAX_TEXT + 1];
    lf_utf8_clean(name, sizeof name, task->name);
    lf_task_row row = task->row;
    row.name = name;
    row.since += skew;
    row.first_waiter = out->waiters.count;
    /* A task whose stack does not fit is better off on the next page, unless it is the first. */
    return lf_array_reserve(&out->tasks, 1) && lf_result_text(out, &row.name) &&
           lf_array_append(&out->waiters, task->waiters.data, row.waiter_count) &&
           (copy_stack(out, &row.stack) || !out->tasks.count) &&
           lf_array_append(&out->tasks, &row, 1);
}

/* Returns how many rows of the page it has got past. */
static uint32_t copy_tasks(lf_result *out, const ingested_batches *batches, uint32_t limit,
                           lf_time skew) {
    uint32_t passed = 0;
    for (uint32_t i = 0; i < batches->readers.count; i++) {
        const lf_reader *reader = reader_at(batches, i);
        lf_bytes rest = reader->listing.records;
        for (lf_parsed_task task; passed < limit && lf_census_next_task(reader, &rest, &task);
             passed++) {
            if (task.row.id && !copy_task(out, &task, skew)) {
                return passed;
            }
        }
    }
    return passed;
}

static lf_status list_tasks(const ingested_batches *batches, lf_page page, lf_budget *budget,
                            lf_task_list **list) {
    lf_task_totals totals = {0};
    bool has_listing = !batches->readers.count;
    for (uint32_t i = 0; i < batches->readers.count; i++) {
        const lf_census *listing = &reader_at(batches, i)->listing;
        has_listing |= listing->is_there;
        totals.total += listing->totals.total;
        totals.omitted += listing->totals.omitted;
    }
    lf_result *out = has_listing ? new_list(batches->store, budget) : NULL;
    if (!out) {
        return has_listing ? LF_NO_MEMORY : LF_INVALID;
    }
    lf_time skew = lf_clock_skew();
    bool ok = copy_groups(out, batches, skew);
    uint32_t passed = ok ? copy_tasks(out, batches, page.limit, skew) : 0;
    /* A client that follows the pages would never get past an empty one. */
    ok = ok && (passed || !page.limit || page.offset >= totals.total);
    if (!lf_result_finish(out, ok)) {
        return LF_NO_MEMORY;
    }
    *list = &out->as.tasks;
    **list = (lf_task_list){
        lf_result_tree(out), out->groups.items, out->tasks.items, out->waiters.items,
        out->groups.count,   out->tasks.count,  totals,           (uint64_t)page.offset + passed};
    return LF_OK;
}

lf_status lf_store_list_tasks(lf_store *store, const lf_bytes *batches, size_t count, lf_page page,
                              lf_budget *budget, lf_task_list **list) {
    ingested_batches taken = ingest_all(store, batches, count, budget);
    lf_status status = taken.is_whole ? list_tasks(&taken, page, budget, list) : LF_NO_MEMORY;
    release_batches(&taken);
    return status;
}
