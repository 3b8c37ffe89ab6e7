/* Takes from a batch the counts, and the samples of the calls that are kept. */
#include "store/operations/batch_reading.h"

#include "base/utf8.h"

static void apply_update(lf_reading *reading, const lf_call_update *update) {
    lf_operations *self = reading->operations;
    lf_kept_call *call = lf_kept_call_find(self, update->id);
    bool is_over = update->phase == LF_CALL_OVER;
    if (update->phase == LF_CALL_GONE || (call && !lf_kept_call_runs(call)) ||
        (!call && is_over &&
         !lf_calls_would_keep(self, update->name, update->until - update->start, update->until))) {
        return;
    }
    call = call ? call : lf_calls_add(self, update->id);
    if (!call) {
        return;
    }
    call->pid = reading->pid;
    call->name = update->name;
    call->start = update->start;
    call->until = update->until;
    if (lf_is_trace_id(update->trace_id)) {
        memcpy(call->trace_id, update->trace_id, sizeof call->trace_id);
    }
    call->phase = is_over ? LF_CALL_SAMPLED : update->phase;
    if (is_over) {
        lf_calls_end(self, call);
    }
}

static lf_call_thread *find_thread(const lf_reading *reading, uint32_t id) {
    const lf_table *threads = &reading->operations->threads;
    return lf_table_get(threads, lf_table_find(threads, (uint32_t[]){reading->pid, id}));
}

/* The threads' part of the budget, as a divisor. Those that only have a name stop being added
 * first, so that idle threads leave room for the ones that wait inside a call. */
enum { SHARE_FOR_NAMES = 16, SHARE_FOR_SPANS = 8 };

static lf_call_thread *intern_thread(const lf_reading *reading, uint32_t id, size_t share) {
    lf_table *threads = &reading->operations->threads;
    bool has_room =
        threads->rows.count * sizeof(lf_call_thread) <= reading->operations->budget->limit / share;
    return lf_table_get(threads,
                        lf_table_intern_if(threads, (uint32_t[]){reading->pid, id}, has_room));
}

/* NULL if the call is not kept, or was over by then: a task may outlive the call that made it. */
static lf_kept_call *call_at(const lf_reading *reading, uint64_t id, lf_time time) {
    lf_kept_call *call = lf_kept_call_find(reading->operations, id);
    bool is_wanted = call && call->slower_calls < LF_SLOWEST_CALLS &&
                     (lf_kept_call_runs(call) || time <= call->until);
    return is_wanted ? call : NULL;
}

static uint32_t add_sample(lf_reading *reading, lf_kept_call *call, lf_record_activity activity,
                           lf_bytes labels, lf_call_weights weights) {
    const lf_call_thread *thread = find_thread(reading, activity.thread);
    lf_call_sample like = {
        .stack = lf_reading_stack(reading, activity.stack),
        .thread = activity.thread,
        .state = activity.state < LF_STATE_COUNT ? activity.state : LF_STATE_WAITING,
        .holds_gil = activity.holds_gil,
        .weights = weights,
    };
    return lf_calls_add_sample(reading->operations, call, like, labels,
                               lf_bytes_of(thread ? thread->name : ""));
}

static void take_sample(lf_reading *reading, const lf_record_sample *sample, lf_time *cpu) {
    lf_labelled_calls owners = lf_reading_calls_of(reading, sample->activity.labels);
    for (size_t i = 0; i < owners.count; i++) {
        size_t first = 0;
        while (owners.calls[first]->name != owners.calls[i]->name) {
            first++;
        }
        /* An operation that calls itself has used the time only once. */
        lf_call_weight_add(&cpu[owners.calls[i]->name], first == i ? sample->cpu : 0);
        lf_kept_call *call = call_at(reading, owners.calls[i]->id, sample->activity.time);
        if (call) {
            add_sample(reading, call, sample->activity, owners.text,
                       (lf_call_weights){sample->cpu, sample->wall, 0});
        }
    }
}

static void extend_span(const lf_reading *reading, lf_call_thread *thread, lf_time time) {
    time = lf_time_max(thread->since, lf_time_min(time, reading->end));
    for (uint32_t i = 0; i < thread->call_count; i++) {
        lf_kept_call *call = lf_kept_call_find(reading->operations, thread->calls[i].id);
        if (call && thread->calls[i].call_sample < call->samples.count) {
            lf_time until = lf_kept_call_runs(call) ? time : lf_time_min(time, call->until);
            lf_call_weight_add(&lf_call_sample_at(call, thread->calls[i].call_sample)->weights.wall,
                               until - thread->since);
        }
    }
    thread->since = time;
}

static void wake(const lf_reading *reading, lf_call_thread *thread, lf_time time) {
    if (thread) {
        extend_span(reading, thread, time);
        thread->call_count = 0;
    }
}

static void park(lf_reading *reading, const lf_record_activity *activity) {
    lf_labelled_calls owners = lf_reading_calls_of(reading, activity->labels);
    lf_call_thread *thread = owners.count
                                 ? intern_thread(reading, activity->thread, SHARE_FOR_SPANS)
                                 : find_thread(reading, activity->thread);
    wake(reading, thread, activity->time);
    reading->operations->lost += owners.count && !thread;
    for (size_t i = 0; thread && i < owners.count; i++) {
        lf_kept_call *call = call_at(reading, owners.calls[i]->id, activity->time);
        if (call) {
            thread->since = lf_time_clamp(activity->time, 0, reading->end);
            thread->calls[thread->call_count].id = call->id;
            thread->calls[thread->call_count++].call_sample =
                add_sample(reading, call, *activity, owners.text, (lf_call_weights){0});
        }
    }
}

static void take_waits(lf_reading *reading, lf_bytes content) {
    lf_record_call record;
    lf_record_wait wait;
    lf_bytes waits;
    lf_bytes name;
    lf_kept_call *call =
        lf_reading_call(content, &record, &waits, &name) ? call_at(reading, record.id, 0) : NULL;
    while (call && lf_take(&waits, &wait, sizeof wait)) {
        lf_record_activity activity = {0, wait.thread, wait.stack, .state = LF_STATE_WAITING};
        add_sample(reading, call, activity, lf_reading_calls_of(reading, wait.labels).text,
                   (lf_call_weights){.wall = wait.undelegated, .tasks = wait.elapsed});
    }
}

static void take_counts(const lf_reading *reading, lf_bytes content) {
    lf_record_calls record;
    lf_record_bin bin;
    lf_bytes bins;
    if (!lf_take(&content, &record, sizeof record) ||
        !lf_bytes_split(&content, record.bins, sizeof bin, &bins)) {
        return;
    }
    uint16_t name = lf_operations_name(reading->operations, content);
    while (lf_take(&bins, &bin, sizeof bin)) {
        if (bin.bin < LF_BINS && bin.count) {
            lf_operation_counts_add(reading->operations,
                                    (lf_operation_counts){reading->end, bin.count, reading->pid,
                                                          name, .bin = bin.bin & 0xfff});
        }
    }
}

static void take_queries(const lf_reading *reading, lf_bytes content) {
    lf_operations *self = reading->operations;
    lf_record_queries record;
    lf_bytes name;
    if (!lf_take(&content, &record, sizeof record) ||
        !lf_bytes_split(&content, record.name_size, 1, &name) || !record.count) {
        return;
    }
    uint32_t query = lf_operations_query(self, content);
    lf_operation_counts entry = {reading->end, record.count, reading->pid,
                                 lf_operations_name(self, name),
                                 .bin = lf_query_bin(query, false) & 0xfff};
    lf_operation_counts_add(self, entry);
    entry.bin = lf_query_bin(query, true) & 0xfff;
    entry.value = (uint64_t)lf_time_clamp(record.time, 0, (lf_time)1 << 44);
    lf_operation_counts_add(self, entry);
}

/* True for the EXIT of a thread that is known. */
static bool take_record(lf_reading *reading, lf_record_kind kind, lf_bytes content, lf_time *cpu) {
    union {
        lf_record_sample sample;
        lf_record_activity activity;
        lf_record_event event;
        lf_record_thread thread;
    } as;
    if (kind == LF_RECORD_SAMPLE && lf_take(&content, &as, sizeof as.sample)) {
        take_sample(reading, &as.sample, cpu);
    } else if (kind == LF_RECORD_PARK && lf_take(&content, &as, sizeof as.activity)) {
        park(reading, &as.activity);
    } else if (kind == LF_RECORD_CALL) {
        take_waits(reading, content);
    } else if (kind == LF_RECORD_CALLS) {
        take_counts(reading, content);
    } else if (kind == LF_RECORD_QUERIES) {
        take_queries(reading, content);
    } else if (kind == LF_RECORD_THREAD && lf_take(&content, &as, sizeof as.thread)) {
        lf_call_thread *thread = intern_thread(reading, as.thread.thread, SHARE_FOR_NAMES);
        if (thread) {
            lf_utf8_clean(thread->name, sizeof thread->name, content);
            thread->row.mark = 0;
        }
    } else if ((kind == LF_RECORD_WAKE || kind == LF_RECORD_EXIT) &&
               lf_take(&content, &as, sizeof as.event)) {
        lf_call_thread *thread = find_thread(reading, as.event.thread);
        wake(reading, thread, as.event.time);
        if (thread && kind == LF_RECORD_EXIT) {
            thread->row.mark = 1;
            return true;
        }
    }
    return false;
}

static void take_batch(lf_reading *reading, lf_bytes rest) {
    lf_operations *self = reading->operations;
    self->origin = self->origin ? self->origin : reading->end;
    for (uint32_t i = 0; i < reading->updates.rows.count; i++) {
        apply_update(reading, lf_table_at(&reading->updates, i));
    }
    lf_time cpu[LF_MAX_NAMES] = {0};
    bool any_exit = false;
    lf_record_kind kind;
    lf_table_mark_all(&self->threads, 0);
    for (lf_bytes content; lf_record_read(&rest, &kind, &content);) {
        any_exit = take_record(reading, kind, content, cpu) || any_exit;
    }
    for (uint32_t i = 0; i < self->names.rows.count; i++) {
        if (cpu[i]) {
            lf_operation_counts_add(self, (lf_operation_counts){reading->end, (uint64_t)cpu[i],
                                                                reading->pid, (uint16_t)i,
                                                                .bin = LF_CPU_BIN});
        }
    }
    for (uint32_t i = 0; i < self->threads.rows.count; i++) {
        lf_call_thread *thread = lf_table_at(&self->threads, i);
        if (thread->pid == reading->pid && thread->call_count) {
            extend_span(reading, thread, reading->end);
        }
        thread->row.mark = !thread->row.mark; /* from "has exited" to "is kept" */
    }
    if (any_exit) {
        lf_table_sweep(&self->threads);
    }
}

void lf_operations_ingest(lf_operations *operations, lf_bytes batch) {
    lf_parsed_batch parsed;
    if (lf_batch_parse(batch, &parsed)) {
        lf_batch_correct_end(&parsed, operations->clock);
        operations->now = lf_time_max(operations->now, parsed.end.time);
        lf_reading reading;
        lf_reading_open(&reading, operations, &parsed);
        (parsed.begin.is_replay ? lf_reading_replay : take_batch)(&reading, parsed.records);
        lf_reading_close(&reading);
    }
    lf_operation_counts_tidy(operations);
    lf_calls_tidy(operations);
    lf_names_evict(operations, false);
    lf_queries_evict(operations, false);
}
