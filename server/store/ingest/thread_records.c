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

/* With the batch's numbers. */
static lf_key key_of(const lf_record_activity *activity) {
    return (lf_key){activity->stack, activity->thread,    activity->labels,
                    activity->state, activity->holds_gil, LF_SOURCE_THREADS};
}

static lf_time earliest(const lf_reader *self) {
    return lf_time_max(self->store->reset_at, self->end - LF_MAX_LATENESS);
}

/* A reset drops what was sampled before it, even if that had yet to arrive. */
static bool precedes_reset(const lf_reader *self) {
    return self->end < self->store->reset_at;
}

static void add_to_timeline(lf_reader *self, lf_time time, const lf_bucket_entry *entry) {
    lf_store *store = self->store;
    lf_timeline_add(store, self->pid, LF_TRACK_CPU, time, entry->cpu);
    if (entry->key.state == LF_STATE_GIL_WAIT) {
        lf_timeline_add(store, self->pid, LF_TRACK_GIL_WAIT, time, entry->wall);
    }
    if (store->has_gc && lf_stacks_is_in_gc(&store->stacks, entry->key.stack)) {
        lf_timeline_add(store, self->pid, LF_TRACK_GC, time, entry->wall);
    }
}

bool lf_reader_book(lf_reader *self, lf_time time, lf_bucket_entry entry) {
    lf_store *store = self->store;
    const lf_trace_context *trace = lf_reader_trace(self, entry.key.labels);
    bool ok = lf_reader_key(self, &entry.key);
    if (!entry.cpu && !entry.wall) {
        return ok;
    }
    store->sources |= 1U << entry.key.source;
    entry.key.thread = lf_reader_thread(self, entry.key.thread);
    if (precedes_reset(self)) {
        lf_subscriptions_sample(store, lf_time_min(time, self->end), self->end, &entry);
        return ok;
    }
    time = lf_time_clamp(time, earliest(self), self->end);
    lf_store_extend_past(store, entry.key.thread, time);
    lf_labels_use(&store->labels, entry.key.labels, time);
    lf_history_add(&store->history, time, entry);
    lf_totals_add(store, &entry);
    lf_traces_add(store, trace, time, &entry);
    lf_subscriptions_sample(store, time, self->end, &entry);
    if (entry.key.source == LF_SOURCE_THREADS) {
        add_to_timeline(self, time, &entry);
    }
    return ok;
}

static bool read_sample(lf_reader *self, lf_bytes content) {
    lf_record_sample record;
    if (!lf_take(&content, &record, sizeof record) || !lf_activity_makes_sense(&record.activity) ||
        !lf_is_within(record.cpu, MAX_WEIGHT) || !lf_is_within(record.wall, MAX_WEIGHT)) {
        return false;
    }
    if (record.cpu > 0 && record.activity.state == LF_STATE_RUNNING &&
        record.activity.thread != LF_NO_THREAD) {
        double weight = (double)lf_time_min(record.cpu, LF_HEAVIEST_SAMPLE);
        lf_store_update_mean_weight(self->store, weight, weight);
    }
    lf_bucket_entry entry = {key_of(&record.activity), .cpu = record.cpu, .wall = record.wall};
    return lf_reader_book(self, record.activity.time, entry);
}

/* Whether a TASK_TIME record may name it. The other sources have records of their own. */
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
    lf_key key = {record.stack, record.thread, record.labels,
                  .source = record.source ? (uint8_t)record.source : LF_SOURCE_TASKS};
    return lf_reader_book(self, record.time,
                          (lf_bucket_entry){key, .columns = {record.flat, record.nested}});
}

static bool read_contention(lf_reader *self, lf_bytes content) {
    lf_record_contention record;
    if (!lf_take(&content, &record, sizeof record) || !lf_activity_makes_sense(&record.activity) ||
        !lf_is_within(record.waited, MAX_TASK_WEIGHT)) {
        return false;
    }
    lf_bucket_entry entry = {key_of(&record.activity), .columns = {record.waited}};
    entry.key.holds_gil = false;
    entry.key.source = LF_SOURCE_CONTENTION;
    return lf_reader_book(self, record.activity.time, entry);
}

/* The last gauges stand until the next, so that no second lacks one process's part of a sum. */
static void hold_gauges(lf_reader *self, lf_time until) {
    const lf_record_gauges *last = &self->process->gauges;
    if (last->time && until - last->time <= GAUGES_LAST) {
        lf_timeline_add_gauges(self->store, self->pid, last, last->time, until);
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
    lf_timeline_add_gauges(store, self->pid, &record, record.time, record.time);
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
    lf_key key = key_of(&record);
    bool ok = lf_reader_key(self, &key);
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

bool lf_thread_record_read(lf_reader *reader, lf_record_kind kind, lf_bytes content) {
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
    case LF_RECORD_GAUGES:
        return read_gauges(reader, content);
    default:
        return false;
    }
}

void lf_thread_records_finish(lf_reader *reader) {
    hold_gauges(reader, reader->end);
    lf_holders_finish(reader->store, reader->pid);
    lf_processes_advance(reader->store, reader->pid, reader->end);
}
