/* Reads a batch into the store, trusting nothing in it. */
#include "store/census.h"
#include "store/compact.h"
#include "store/lists.h"
#include "store/rules/rules.h"
#include "store/watch.h"

/* Far beyond any real sample, and far from overflowing a sum. */
#define MAX_WEIGHT ((lf_time)1 << 44)
#define MAX_TASK_WEIGHT ((lf_time)1 << 50) /* one record is the time of any number of tasks */
#define MAX_COUNT ((uint64_t)1 << 32)
#define MAX_LATENESS (3600 * LF_SECOND)

static bool define(lf_numbering *numbers, uint32_t id) {
    if (numbers->count++ == numbers->ids.count) {
        lf_array_append(&numbers->ids, &id, 1);
    }
    return id != LF_BROKEN;
}

static int32_t known_line(int32_t line) {
    return line > 0 ? line : 0;
}

static uint32_t read_function(lf_reader *self, lf_bytes content) {
    lf_record_function record;
    if (!lf_take(&content, &record, sizeof record) || record.name_size > content.size) {
        return LF_BROKEN;
    }
    lf_bytes name = {content.data, record.name_size};
    lf_bytes file = {content.data + name.size, content.size - name.size};
    bool is_native = record.first_line == LF_NATIVE_LINE;
    /* Only a marker may have no file. */
    return lf_stacks_function(&self->store->stacks, name, file.size ? file : lf_bytes_of("?"),
                              is_native ? LF_NATIVE_LINE : known_line(record.first_line));
}

static uint32_t read_stack(lf_reader *self, lf_bytes content) {
    const size_t size = sizeof(lf_record_frame);
    size_t depth = content.size / size;
    if (content.size % size || !depth || depth > LF_MAX_DEPTH) {
        return LF_BROKEN;
    }
    uint32_t at = 0;
    while (at < depth && at < self->previous_depth &&
           memcmp(content.data + at * size, self->previous + at * size, size) == 0) {
        at++;
    }
    self->previous = content.data;
    for (self->previous_depth = at; at < depth; self->previous_depth = ++at) {
        lf_record_frame frame;
        memcpy(&frame, content.data + at * size, size);
        uint32_t function = lf_numbering_find(&self->functions, frame.function);
        if (function >= LF_BROKEN) {
            return function;
        }
        self->path[at] = lf_stacks_call(&self->store->stacks, at ? self->path[at - 1] : LF_NONE,
                                        function, known_line(frame.line));
        if (self->path[at] == LF_NONE) {
            return LF_NONE;
        }
    }
    return self->path[depth - 1];
}

/* LF_NONE, and a loss, without room. */
static uint32_t thread_of(lf_reader *self, uint32_t id) {
    uint32_t index = lf_store_intern_thread(self->store, (lf_thread_id){self->pid, id});
    if (index == LF_NONE) {
        lf_reader_lose(self, LF_LOSS_MEMORY_LIMIT);
    }
    return index;
}

static bool read_thread(lf_reader *self, lf_bytes content) {
    lf_store *store = self->store;
    lf_record_thread record;
    if (!lf_take(&content, &record, sizeof record)) {
        return false;
    }
    uint32_t index = record.thread == LF_NO_THREAD ? LF_NONE : thread_of(self, record.thread);
    if (index == LF_NONE) {
        return true;
    }
    uint32_t name = lf_stacks_string(&store->stacks, content);
    if (name == LF_NONE) {
        lf_reader_lose(self, LF_LOSS_MEMORY_LIMIT);
    } else if (name != lf_store_thread(store, index)->name) {
        lf_watches_rename(store, index, name);
        lf_store_thread(store, index)->changed = store->batches;
    }
    return true;
}

/* Fills in all but the thread. See `lf_reader_stack` for the result. */
static bool read_key(lf_reader *self, const lf_record_activity *activity, lf_key *key) {
    *key = (lf_key){
        .labels = activity->labels, .state = activity->state, .holds_gil = activity->holds_gil};
    return lf_reader_stack(self, activity->stack, &key->stack);
}

static void note_time(lf_store *store, uint32_t thread, lf_time time) {
    lf_thread_entry *entry = lf_store_thread(store, thread);
    entry->first = lf_time_min(entry->first, time);
    store->origin = lf_time_min(store->origin, time);
}

static void book(lf_reader *self, lf_time time, uint32_t thread, lf_entry entry) {
    lf_store *store = self->store;
    /* Time that trails its thread's EXIT must not bring the thread back for ever. */
    entry.key.thread = lf_store_find_thread(store, (lf_thread_id){self->pid, thread});
    if (entry.key.thread == LF_NONE) {
        entry.key.thread = lf_store_other(store, self->pid);
    }
    time = lf_time_clamp(time, lf_time_max(store->reset_at, self->end - MAX_LATENESS), self->end);
    if (entry.cpu || entry.wall) {
        note_time(store, entry.key.thread, time);
        lf_history_add(&store->history, time, entry);
        lf_watches_sample(store, time, &entry);
    }
}

static bool is_within(lf_time weight, lf_time most) {
    return weight >= 0 && weight <= most;
}

static bool read_sample(lf_reader *self, lf_bytes content) {
    lf_record_sample record;
    if (!lf_take(&content, &record, sizeof record) || !lf_activity_makes_sense(&record.activity) ||
        !is_within(record.cpu, MAX_WEIGHT) || !is_within(record.wall, MAX_WEIGHT)) {
        return false;
    }
    lf_entry entry = {.cpu = record.cpu, .wall = record.wall};
    bool ok = read_key(self, &record.activity, &entry.key);
    book(self, record.activity.time, record.activity.thread, entry);
    return ok;
}

static bool read_task_time(lf_reader *self, lf_bytes content) {
    lf_record_task_time record;
    if (!lf_take(&content, &record, sizeof record) || record.time <= 0 ||
        !is_within(record.flat, MAX_TASK_WEIGHT) || !is_within(record.nested, MAX_TASK_WEIGHT)) {
        return false;
    }
    lf_entry entry = {.key.of_tasks = true, .flat = record.flat, .nested = record.nested};
    bool ok = lf_reader_stack(self, record.stack, &entry.key.stack);
    self->store->has_task_time = true;
    book(self, record.time, record.thread, entry);
    return ok;
}

static bool read_step(lf_reader *self, lf_bytes content) {
    lf_record_step record;
    if (!lf_take(&content, &record, sizeof record) || record.start <= 0 ||
        record.until < record.start || record.thread == LF_NO_THREAD ||
        record.state >= LF_STATE_COUNT || record.is_over > 1 || record.kind >= LF_STEP_KINDS) {
        return false;
    }
    record.start = lf_time_min(record.start, self->end);
    record.until = lf_time_min(record.until, self->end);
    bool ok = lf_reader_stack_or_none(self, record.stack, &record.stack);
    lf_steps_note(self->store, self->pid, &record);
    return ok;
}

/* Time that has been reported is never taken back. */
static lf_time span_time(const lf_reader *self, lf_time time) {
    return lf_time_clamp(time, self->store->watermark, self->end);
}

static void wake(lf_reader *self, uint32_t index, lf_time time) {
    lf_thread_entry *thread = lf_store_thread(self->store, index);
    if (thread->parked) {
        thread->parked = false;
        thread->span.end = lf_time_max(span_time(self, time), thread->span.start);
        lf_history_add_span(&self->store->history, thread->span);
        lf_watches_span(self->store, &thread->span);
    }
}

static bool read_activity(lf_reader *self, lf_record_kind kind, lf_bytes content) {
    lf_store *store = self->store;
    lf_record_activity record;
    if (!lf_take(&content, &record, sizeof record) || !lf_activity_makes_sense(&record) ||
        record.thread == LF_NO_THREAD) {
        return false;
    }
    lf_key key;
    bool ok = read_key(self, &record, &key);
    if ((key.thread = thread_of(self, record.thread)) == LF_NONE) {
        return ok;
    }
    lf_thread_entry *thread = lf_store_thread(store, key.thread);
    if (kind == LF_RECORD_PARK) {
        wake(self, key.thread, record.time);
        thread->parked = true;
        thread->span = (lf_span){.key = key, .start = span_time(self, record.time)};
        note_time(store, key.thread, thread->span.start);
        return ok;
    }
    /* A DUMP is only checked here. Whoever asked for it reads it again. */
    if (kind == LF_RECORD_POSITION) {
        thread->position = key;
        thread->position.stack = record.stack == LF_NO_STACK ? LF_NONE : key.stack;
        thread->since = lf_time_min(record.time, self->end);
        thread->changed = store->batches;
        thread->listed = thread->listed ? thread->listed : store->batches;
    }
    return ok || record.stack == LF_NO_STACK;
}

static bool read_event(lf_reader *self, lf_record_kind kind, lf_bytes content) {
    lf_store *store = self->store;
    lf_record_event record;
    if (!lf_take(&content, &record, sizeof record) || record.thread == LF_NO_THREAD) {
        return false;
    }
    lf_thread_id id = {self->pid, record.thread};
    if (kind == LF_RECORD_EXIT) {
        lf_steps_end(store, id);
    }
    uint32_t index = lf_store_find_thread(store, id);
    if (index == LF_NONE) {
        return true;
    }
    wake(self, index, record.time);
    if (kind == LF_RECORD_EXIT) {
        lf_watches_exit(store, index);
        lf_store_thread(store, index)->exit_number = ++store->exits;
        lf_store_thread(store, index)->last = self->end;
    }
    return true;
}

/* `rest` is the records after this one. */
static bool read_record(lf_reader *self, lf_record_kind kind, lf_bytes content, lf_bytes rest) {
    switch (kind) {
    case LF_RECORD_FUNCTION:
        return define(&self->functions, read_function(self, content));
    case LF_RECORD_STACK:
        return define(&self->stacks, read_stack(self, content));
    case LF_RECORD_THREAD:
        return read_thread(self, content);
    case LF_RECORD_SAMPLE:
        return read_sample(self, content);
    case LF_RECORD_PARK:
    case LF_RECORD_POSITION:
    case LF_RECORD_DUMP:
        return read_activity(self, kind, content);
    case LF_RECORD_WAKE:
    case LF_RECORD_EXIT:
        return read_event(self, kind, content);
    case LF_RECORD_TASK_TIME:
        return read_task_time(self, content);
    case LF_RECORD_STEP:
        return read_step(self, content);
    case LF_RECORD_DEADLOCK:
        return lf_deadlocks_read(self, content);
    case LF_RECORD_CENSUS:
        return lf_census_begin(self, content, rest);
    case LF_RECORD_GROUP:
    case LF_RECORD_TASK:
        return lf_census_check(self, kind, content);
    default:
        return false;
    }
}

/* Checks that `bytes` is one whole batch, and leaves in it the records between BEGIN and END. */
static bool unwrap(lf_bytes *bytes, lf_record_begin *begin, lf_record_end *end) {
    lf_record_kind kind;
    lf_bytes content;
    if (!lf_record_read(bytes, &kind, &content) || kind != LF_RECORD_BEGIN ||
        !lf_take(&content, begin, sizeof *begin)) {
        return false;
    }
    lf_bytes rest = *bytes;
    size_t last_size;
    do {
        last_size = rest.size;
        if (!lf_record_read(&rest, &kind, &content) || kind == LF_RECORD_BEGIN) {
            return false;
        }
    } while (kind != LF_RECORD_END);
    bytes->size -= last_size;
    return !rest.size && lf_take(&content, end, sizeof *end) && end->time > 0 &&
           end->time < LF_FOREVER;
}

static bool add_count(uint64_t *counter, uint64_t count) {
    *counter += count <= MAX_COUNT ? count : 0;
    return count <= MAX_COUNT;
}

static void drop_exited(lf_store *store) {
    uint32_t *live = store->live.items;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < store->live.count; i++) {
        if (!lf_store_thread(store, live[i])->exit_number) {
            live[kept++] = live[i];
        }
    }
    store->live.count = kept;
}

/* A listing or a dump is copied out while the batch's numbers still mean something. */
typedef struct {
    bool is_dump;
    lf_page page;
    lf_budget *budget;
    lf_profile **profile;
    lf_status outcome;
} order;

static bool read_batch(lf_store *store, lf_bytes records, uint32_t pid, const lf_record_end *end,
                       order *asked) {
    lf_reader self = {
        .store = store,
        .pid = pid,
        .end = lf_time_max(end->time, store->watermark),
        .functions.ids = lf_array_of(store->budget, sizeof(uint32_t)),
        .stacks.ids = lf_array_of(store->budget, sizeof(uint32_t)),
    };
    if (!store->batches++) {
        store->origin = self.end;
        lf_store_thread(store, LF_OTHER)->id.pid = pid;
        lf_table_mark_all(&store->threads, 1);
        lf_table_sweep(&store->threads);
    }
    lf_store_intern_thread(store, (lf_thread_id){pid, LF_NO_THREAD});
    lf_census_prepare(&self, records);

    uint64_t spills = store->history.spills;
    uint64_t broken = !add_count(&store->counters.samples, end->samples);
    lf_record_kind kind;
    lf_bytes content;
    for (lf_bytes rest = records; lf_record_read(&rest, &kind, &content);) {
        broken += !read_record(&self, kind, content, rest);
    }
    lf_census_keep(&self);
    drop_exited(store);
    if (asked && asked->is_dump) {
        asked->outcome = lf_build_thread_list(&self, records, asked->budget, asked->profile);
    } else if (asked && self.listing.is_there) {
        asked->outcome = lf_build_task_list(&self, asked->page, asked->budget, asked->profile);
    }
    lf_array_release(&self.functions.ids);
    lf_array_release(&self.stacks.ids);
    store->watermark = self.end;
    lf_rules_apply(store);

    for (int i = 0; i < LF_LOSS_COUNT; i++) {
        broken += !add_count(&store->counters.lost[i], end->lost[i]);
    }
    store->counters.lost[LF_LOSS_UNREADABLE] += broken;
    if (store->history.spills != spills) {
        store->counters.lost[LF_LOSS_MEMORY_LIMIT] += store->history.spills - spills;
        lf_watches_spoil(store);
    }
    return !broken;
}

static lf_status ingest(lf_store *store, lf_bytes batch, order *asked) {
    lf_record_begin begin;
    lf_record_end end;
    bool empty = !batch.size;
    if (!empty && !unwrap(&batch, &begin, &end)) {
        return LF_INVALID;
    }
    /* Before, since the limit may have been lowered; after, to leave room for the next. */
    lf_store_compact(store);
    bool ok = empty || read_batch(store, batch, begin.pid, &end, asked);
    lf_store_compact(store);
    return ok ? LF_OK : LF_INVALID;
}

lf_status lf_store_ingest(lf_store *store, lf_bytes batch) {
    return ingest(store, batch, NULL);
}

lf_status lf_store_ingest_listing(lf_store *store, lf_bytes batch, lf_page page, lf_budget *budget,
                                  lf_profile **profile) {
    order listing = {false, page, budget, profile, LF_INVALID};
    ingest(store, batch, &listing);
    return listing.outcome;
}

lf_status lf_store_ingest_dump(lf_store *store, lf_bytes batch, lf_budget *budget,
                               lf_profile **profile) {
    order dump = {.is_dump = true, .budget = budget, .profile = profile, .outcome = LF_INVALID};
    ingest(store, batch, &dump);
    return dump.outcome == LF_INVALID ? lf_store_threads(store, budget, profile) : dump.outcome;
}
