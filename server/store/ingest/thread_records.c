#include "store/ingest/thread_records.h"

#include "store/query/subscription.h"

/* Far beyond any real sample, and far from overflowing a sum. */
#define MAX_WEIGHT ((lf_time)1 << 44)
#define MAX_TASK_WEIGHT ((lf_time)1 << 50) /* one record is the time of any number of tasks */

/* Gauges that are older than this say nothing of now: sampling has stopped. */
#define GAUGES_LAST (3 * LF_SECOND)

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
        lf_subscriptions_rename(store, index, name);
        lf_store_thread(store, index)->changed = store->batches;
    }
    return true;
}

/* Fills in all but the thread. False for a wrong number; its record is still worth keeping. */
static bool read_key(lf_reader *self, const lf_record_activity *activity, lf_key *key) {
    *key = (lf_key){.state = activity->state, .holds_gil = activity->holds_gil};
    bool ok = lf_reader_labels(self, activity->labels, &key->labels);
    return lf_reader_stack(self, activity->stack, &key->stack) && ok;
}

static lf_time earliest(const lf_reader *self) {
    return lf_time_max(self->store->reset_at, self->end - LF_MAX_LATENESS);
}

/* A reset drops what was sampled before it, even if that had yet to arrive. */
static bool precedes_reset(const lf_reader *self) {
    return self->end < self->store->reset_at;
}

static void chart(lf_reader *self, lf_time time, const lf_bucket_entry *entry) {
    lf_store *store = self->store;
    lf_timeline_add(store, self->pid, LF_TRACK_CPU, time, entry->cpu);
    if (entry->key.state == LF_STATE_GIL_WAIT) {
        lf_timeline_add(store, self->pid, LF_TRACK_GIL_WAIT, time, entry->wall);
    }
    if (store->has_gc && lf_stacks_is_in_gc(&store->stacks, entry->key.stack)) {
        lf_timeline_add(store, self->pid, LF_TRACK_GC, time, entry->wall);
    }
}

void lf_reader_book(lf_reader *self, lf_time time, uint32_t thread, uint32_t labels,
                    lf_bucket_entry entry) {
    lf_store *store = self->store;
    if (!entry.cpu && !entry.wall) {
        return;
    }
    store->sources |= 1U << entry.key.source;
    entry.key.thread = lf_reader_thread(self, thread);
    if (precedes_reset(self)) {
        lf_subscriptions_sample(store, lf_time_min(time, self->end), self->end, &entry);
        return;
    }
    time = lf_time_clamp(time, earliest(self), self->end);
    lf_store_note_time(store, entry.key.thread, time);
    lf_labels_use(&store->labels, entry.key.labels, time);
    lf_history_add(&store->history, time, entry);
    lf_totals_add(store, &entry);
    lf_traces_add(store, lf_reader_trace(self, labels), time, &entry);
    lf_subscriptions_sample(store, time, self->end, &entry);
    if (entry.key.source == LF_SOURCE_THREADS) {
        chart(self, time, &entry);
    }
}

static bool read_sample(lf_reader *self, lf_bytes content) {
    lf_record_sample record;
    if (!lf_take(&content, &record, sizeof record) || !lf_activity_makes_sense(&record.activity) ||
        !lf_is_within(record.cpu, MAX_WEIGHT) || !lf_is_within(record.wall, MAX_WEIGHT)) {
        return false;
    }
    lf_bucket_entry entry = {.cpu = record.cpu, .wall = record.wall};
    bool ok = read_key(self, &record.activity, &entry.key);
    lf_reader_book(self, record.activity.time, record.activity.thread, record.activity.labels,
                   entry);
    if (record.cpu > 0 && record.activity.state == LF_STATE_RUNNING &&
        record.activity.thread != LF_NO_THREAD) {
        double weight = (double)lf_time_min(record.cpu, LF_HEAVIEST_SAMPLE);
        lf_store_note_weight(self->store, weight, weight);
    }
    return ok;
}

/* The others have records of their own. */
static bool is_timed_source(uint32_t source) {
    return source < LF_SOURCES && source != LF_SOURCE_CONTENTION &&
           source != LF_SOURCE_ALLOCATIONS && source != LF_SOURCE_HEAP;
}

static bool read_task_time(lf_reader *self, lf_bytes content) {
    lf_record_task_time record;
    if (!lf_take(&content, &record, sizeof record) || record.time <= 0 ||
        !is_timed_source(record.source) || !lf_is_within(record.flat, MAX_TASK_WEIGHT) ||
        !lf_is_within(record.nested, MAX_TASK_WEIGHT)) {
        return false;
    }
    lf_bucket_entry entry = {.key.source = record.source ? (uint8_t)record.source : LF_SOURCE_TASKS,
                             .columns = {record.flat, record.nested}};
    bool ok = lf_reader_stack(self, record.stack, &entry.key.stack);
    ok &= lf_reader_labels(self, record.labels, &entry.key.labels);
    lf_reader_book(self, record.time, record.thread, record.labels, entry);
    return ok;
}

static bool read_contention(lf_reader *self, lf_bytes content) {
    lf_record_contention record;
    if (!lf_take(&content, &record, sizeof record) || !lf_activity_makes_sense(&record.activity) ||
        !lf_is_within(record.waited, MAX_TASK_WEIGHT)) {
        return false;
    }
    lf_bucket_entry entry = {.columns = {record.waited}};
    bool ok = read_key(self, &record.activity, &entry.key);
    entry.key.holds_gil = false;
    entry.key.source = LF_SOURCE_CONTENTION;
    lf_reader_book(self, record.activity.time, record.activity.thread, record.activity.labels,
                   entry);
    return ok;
}

static bool read_stall(lf_reader *self, lf_bytes content) {
    lf_record_stall record;
    if (!lf_take(&content, &record, sizeof record) || record.start <= 0 ||
        record.until < record.start || record.thread == LF_NO_THREAD ||
        record.state >= LF_STATE_COUNT || record.is_over > 1 || record.kind >= LF_STALL_KINDS) {
        return false;
    }
    record.start = lf_time_min(record.start, self->end);
    record.until = lf_time_min(record.until, self->end);
    record.cpu_wait = lf_time_clamp(record.cpu_wait, 0, record.until - record.start);
    bool ok = lf_reader_stack_or_none(self, record.stack, &record.stack);
    lf_stalls_note(self->store, self->pid, &record);
    return ok;
}

static bool read_slow_call(lf_reader *self, lf_bytes content) {
    lf_record_slow_call record;
    if (!lf_take(&content, &record, sizeof record) || !lf_is_id(record.call) || record.start <= 0 ||
        record.until < record.start || record.state >= LF_STATE_COUNT || record.is_over > 1) {
        return false;
    }
    record.start = lf_time_min(record.start, self->end);
    record.until = lf_time_min(record.until, self->end);
    bool ok = lf_reader_stack_or_none(self, record.stack, &record.stack);
    if (self->store->rules.note_slow_call) {
        self->store->rules.note_slow_call(self->store, self->pid, &record, content);
    }
    return ok;
}

/* The last gauges stand until the next, so that no second lacks one process's part of a sum. */
static void hold_gauges(lf_reader *self, lf_time until) {
    const lf_record_gauges *last = &self->process->gauges;
    if (last->time && until - last->time <= GAUGES_LAST) {
        lf_timeline_hold(self->store, self->pid, last, last->time, until);
    }
}

static bool read_gauges(lf_reader *self, lf_bytes content) {
    lf_record_gauges record;
    if (!lf_take(&content, &record, sizeof record) || record.time <= 0 ||
        !lf_is_within(record.throttled, MAX_WEIGHT) || record.rss >= (uint64_t)LF_FOREVER) {
        return false;
    }
    if (precedes_reset(self)) {
        return true;
    }
    lf_record_gauges *last = &self->process->gauges;
    record.time = lf_time_clamp(record.time, lf_time_max(earliest(self), last->time), self->end);
    hold_gauges(self, record.time - 1);
    bool follows = last->time && record.time - last->time <= GAUGES_LAST;
    lf_time from = follows ? last->time : record.time - record.throttled;
    lf_store *store = self->store;
    store->origin = lf_time_min(store->origin, record.time);
    from = lf_time_max(from, lf_time_max(store->origin, earliest(self)));
    lf_timeline_throttle(store, self->pid, from, record.time, record.throttled);
    lf_timeline_hold(store, self->pid, &record, record.time, record.time);
    *last = record;
    return true;
}

/* Time that has been reported is never taken back. */
static lf_time span_time(const lf_reader *self, lf_time time) {
    lf_time known =
        self->process->watermark ? self->process->watermark : self->end - LF_MAX_LATENESS;
    return lf_time_clamp(time, known, self->end);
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
    if (kind == LF_RECORD_PARK) {
        lf_thread_park(store, key, span_time(self, record.time));
        lf_store_thread(store, key.thread)->trace = *lf_reader_trace(self, record.labels);
        return ok;
    }
    /* A DUMP is only checked here. Whoever asked for it reads it again. */
    if (kind == LF_RECORD_POSITION) {
        lf_thread_entry *thread = lf_store_thread(store, key.thread);
        thread->position = key;
        thread->position.stack = record.stack == LF_NO_STACK ? LF_NONE : key.stack;
        thread->position.labels = LF_NO_LABELS;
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
        lf_stalls_end(store, id);
    }
    uint32_t index = lf_store_find_thread(store, id);
    if (index != LF_NONE && kind == LF_RECORD_EXIT) {
        lf_thread_exit(store, index, span_time(self, record.time), self->end);
    } else if (index != LF_NONE) {
        lf_thread_wake(store, index, span_time(self, record.time));
    }
    return true;
}

bool lf_activity_read(lf_reader *reader, lf_record_kind kind, lf_bytes content) {
    switch (kind) {
    case LF_RECORD_THREAD:
        return read_thread(reader, content);
    case LF_RECORD_SAMPLE:
        return read_sample(reader, content);
    case LF_RECORD_PARK:
    case LF_RECORD_POSITION:
    case LF_RECORD_DUMP:
        return read_activity(reader, kind, content);
    case LF_RECORD_WAKE:
    case LF_RECORD_EXIT:
        return read_event(reader, kind, content);
    case LF_RECORD_TASK_TIME:
        return read_task_time(reader, content);
    case LF_RECORD_CONTENTION:
        return read_contention(reader, content);
    case LF_RECORD_STALL:
        return read_stall(reader, content);
    case LF_RECORD_SLOW_CALL:
        return read_slow_call(reader, content);
    case LF_RECORD_GAUGES:
        return read_gauges(reader, content);
    default:
        return false;
    }
}

void lf_activity_finish(lf_reader *reader) {
    hold_gauges(reader, reader->end);
    lf_holders_finish(reader->store, reader->pid);
    lf_processes_advance(reader->store, reader->pid, reader->end);
}
