/* Hands the counts and the kept calls to the process that takes over: both ends of that exchange.
 *
 *   batch = BEGIN REPLAY_OPERATIONS (REPLAY_CALL_COUNTS | REPLAY_CALL REPLAY_CALL_SAMPLE*)* END
 *
 * FUNCTION and STACK records come among them as in any batch, and so do REPLAY_QUERY records. */
#include "store/operations/batch_reading.h"
#include "store/operations/batch_writing.h"

enum { COUNTS_IN_RECORD = 256 };

typedef struct {
    lf_time origin;
    uint64_t lost; /* 0 in all batches but the first */
} replay_header;

/* The tail is `count` lf_operation_counts, then their name. */
typedef struct {
    uint64_t count;
} replay_counts;

/* What the counts of this batch mean by that number. The tail is the text. */
typedef struct {
    uint64_t query;
} replay_query;

/* The tail is the name. */
typedef struct {
    uint64_t id;
    lf_time start, until;
    uint32_t pid;
    uint32_t phase;
    uint8_t trace_id[16];
} replay_call;

/* Of the REPLAY_CALL before it. The tail is the labels, then the thread's name. */
typedef struct {
    lf_time cpu, wall, tasks;
    uint32_t stack, thread, labels_size;
    uint16_t state, holds_gil;
} replay_sample;

typedef struct {
    lf_operations *operations;
    lf_writing out;
    lf_buffer tail; /* of the next record */
    size_t size;
    lf_batch_taker *take;
    void *context;
    bool has_query[LF_MAX_QUERY_TEXTS]; /* in this batch */
} replay_sender;

static void put(replay_sender *self, lf_record_kind kind, const void *body, size_t size) {
    self->out.is_whole &= !self->tail.failed;
    lf_writing_put(&self->out, kind, body, size, (lf_bytes){self->tail.data, self->tail.size});
    lf_buffer_rewind(&self->tail, 0);
}

static void begin_batch(replay_sender *self, uint64_t lost) {
    lf_writing_begin(&self->out, (lf_record_begin){.is_replay = 1});
    memset(self->has_query, 0, sizeof self->has_query);
    replay_header header = {self->operations->origin, lost};
    put(self, LF_RECORD_REPLAY_OPERATIONS, &header, sizeof header);
}

static lf_status send_batch(replay_sender *self) {
    lf_writing_end(&self->out, self->operations->now);
    if (!self->out.is_whole) {
        return LF_NO_MEMORY;
    }
    bool goes_on =
        self->take(self->context, (lf_bytes){self->out.batch.data, self->out.batch.size});
    begin_batch(self, 0);
    return goes_on ? LF_OK : LF_SYSTEM;
}

static lf_status send_if_full(replay_sender *self) {
    return self->out.batch.size >= self->size ? send_batch(self) : LF_OK;
}

static void put_query(replay_sender *self, uint32_t query) {
    if (!self->has_query[query]) {
        self->has_query[query] = true;
        lf_buffer_text(&self->tail, lf_query_text_at(self->operations, query));
        put(self, LF_RECORD_REPLAY_QUERY, &(replay_query){query}, sizeof(replay_query));
    }
}

/* Writes the run of one name's counts that begins at `first`, and returns the index after it. */
static uint32_t put_counts(replay_sender *self, uint32_t first) {
    const lf_array *all = &self->operations->counts;
    const lf_operation_counts *run = lf_array_at(all, first);
    uint32_t count = 1;
    while (count < COUNTS_IN_RECORD && first + count < all->count && run[count].name == run->name) {
        count++;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (run[i].bin >= LF_FIRST_QUERY_BIN) {
            put_query(self, lf_query_of_bin(run[i].bin));
        }
    }
    lf_buffer_append(&self->tail, run, count * sizeof *run);
    lf_buffer_text(&self->tail, lf_name_at(self->operations, run->name)->text);
    put(self, LF_RECORD_REPLAY_CALL_COUNTS, &(replay_counts){count}, sizeof(replay_counts));
    return first + count;
}

static lf_status put_call(replay_sender *self, const lf_kept_call *call) {
    replay_call record = {call->id, call->start, call->until, call->pid, .phase = call->phase};
    memcpy(record.trace_id, call->trace_id, sizeof record.trace_id);
    lf_status status = LF_OK;
    uint32_t next = 0;
    do { /* A large call goes on in the next batch. */
        lf_buffer_text(&self->tail, lf_name_at(self->operations, call->name)->text);
        put(self, LF_RECORD_REPLAY_CALL, &record, sizeof record);
        for (bool has_room = true; has_room && next < call->samples.count; next++) {
            const lf_call_sample *call_sample = lf_call_sample_at(call, next);
            lf_bytes labels = lf_kept_call_text(call, call_sample->labels);
            lf_bytes name = lf_kept_call_text(call, call_sample->thread_name);
            replay_sample sample = {
                call_sample->cpu,    call_sample->wall,
                call_sample->tasks,  lf_writing_stack(&self->out, call_sample->stack),
                call_sample->thread, (uint32_t)labels.size,
                call_sample->state,  call_sample->holds_gil};
            lf_buffer_append(&self->tail, labels.data, labels.size);
            lf_buffer_append(&self->tail, name.data, name.size);
            put(self, LF_RECORD_REPLAY_CALL_SAMPLE, &sample, sizeof sample);
            has_room = self->out.batch.size < self->size;
        }
        status = send_if_full(self);
    } while (status == LF_OK && next < call->samples.count);
    return status;
}

lf_status lf_operations_replay(lf_operations *operations, size_t size, lf_budget *budget,
                               lf_batch_taker *take, void *context) {
    if (!operations->counts.count && !operations->calls.rows.count) {
        return LF_OK;
    }
    replay_sender self = {operations,
                          {&operations->stacks, .batch.budget = budget},
                          {.budget = budget},
                          size,
                          take,
                          .context = context};
    lf_status status = LF_OK;
    lf_operation_counts_merge(operations);
    begin_batch(&self, operations->lost);
    for (uint32_t next = 0; status == LF_OK && next < operations->counts.count;) {
        next = put_counts(&self, next);
        status = send_if_full(&self);
    }
    for (uint32_t i = 0; status == LF_OK && i < operations->calls.rows.count; i++) {
        status = put_call(&self, lf_kept_call_at(operations, i));
    }
    status = status == LF_OK ? send_batch(&self) : status;
    lf_buffer_release(&self.out.batch);
    lf_buffer_release(&self.tail);
    return status;
}

static void read_counts(lf_reading *reading, lf_bytes content, const uint16_t *queries) {
    replay_counts record;
    lf_operation_counts entry;
    lf_bytes run;
    if (!lf_take(&content, &record, sizeof record) ||
        !lf_bytes_split(&content, record.count, sizeof entry, &run)) {
        return;
    }
    uint16_t name = lf_operations_name(reading->operations, content);
    while (lf_take(&run, &entry, sizeof entry)) {
        entry.name = name;
        if (entry.bin >= lf_query_bin(LF_MAX_QUERY_TEXTS, false)) {
            continue;
        }
        if (entry.bin >= LF_FIRST_QUERY_BIN) {
            entry.bin =
                lf_query_bin(queries[lf_query_of_bin(entry.bin)], lf_is_time_bin(entry.bin)) &
                0xfff;
        }
        if (entry.start >= 0 && entry.start <= reading->end && entry.level < LF_COUNT_LEVELS &&
            entry.value < (uint64_t)LF_FOREVER) {
            lf_operation_counts_add(reading->operations, entry);
        }
    }
}

/* Returns the call's id, or 0. What a worker has told this process of the call is newer, and
 * stands. */
static uint64_t read_call(lf_reading *reading, lf_bytes content) {
    lf_operations *self = reading->operations;
    replay_call record;
    if (!lf_take(&content, &record, sizeof record) || !lf_is_id(record.id) ||
        record.phase == LF_CALL_GONE || record.phase >= LF_CALL_PHASES || record.start < 0 ||
        record.until < record.start || record.until > reading->end) {
        return 0;
    }
    lf_kept_call *call = lf_kept_call_find(self, record.id) ? NULL : lf_calls_add(self, record.id);
    if (call) {
        call->pid = record.pid;
        call->name = lf_operations_name(self, content);
        call->start = record.start;
        call->until = record.until;
        call->phase = (uint8_t)record.phase;
        memcpy(call->trace_id, record.trace_id, sizeof call->trace_id);
        if (record.phase == LF_CALL_OVER) {
            lf_calls_end(self, call);
        }
    }
    return record.id;
}

static void read_sample(lf_reading *reading, uint64_t id, lf_bytes content) {
    lf_kept_call *call = lf_kept_call_find(reading->operations, id);
    replay_sample record;
    lf_bytes labels;
    if (!call || !lf_take(&content, &record, sizeof record) ||
        !lf_bytes_split(&content, record.labels_size, 1, &labels) ||
        record.state >= LF_STATE_COUNT) {
        return;
    }
    lf_call_sample like = {lf_reading_stack(reading, record.stack), record.thread,
                           .state = (uint8_t)record.state, .holds_gil = record.holds_gil};
    uint32_t index = lf_calls_sample(reading->operations, call, like, labels, content);
    if (index != LF_NONE) {
        lf_call_weight_add(&lf_call_sample_at(call, index)->cpu, record.cpu);
        lf_call_weight_add(&lf_call_sample_at(call, index)->wall, record.wall);
        lf_call_weight_add(&lf_call_sample_at(call, index)->tasks, record.tasks);
    }
}

void lf_reading_replay(lf_reading *self, lf_bytes batch) {
    lf_operations *operations = self->operations;
    uint64_t call = 0;
    lf_record_kind kind;
    lf_bytes content;
    replay_header header;
    replay_query query;
    uint16_t queries[LF_MAX_QUERY_TEXTS] = {0}; /* ours, by the sender's */
    while (self->end > operations->reset_at && lf_record_read(&batch, &kind, &content)) {
        if (kind == LF_RECORD_REPLAY_CALL_COUNTS) {
            read_counts(self, content, queries);
        } else if (kind == LF_RECORD_REPLAY_QUERY && lf_take(&content, &query, sizeof query) &&
                   query.query < LF_MAX_QUERY_TEXTS) {
            queries[query.query] = (uint16_t)lf_operations_query(operations, content);
        } else if (kind == LF_RECORD_REPLAY_CALL) {
            call = read_call(self, content);
        } else if (kind == LF_RECORD_REPLAY_CALL_SAMPLE) {
            read_sample(self, call, content);
        } else if (kind == LF_RECORD_REPLAY_OPERATIONS &&
                   lf_take(&content, &header, sizeof header) && header.origin > 0) {
            operations->origin =
                lf_time_min(operations->origin ? operations->origin : self->end, header.origin);
            operations->lost += header.lost < (uint64_t)LF_FOREVER ? header.lost : 0;
        }
    }
}
