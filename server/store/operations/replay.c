/* Hands the counts and the kept calls to the process that takes over: both ends of that exchange.
 *
 *   batch = BEGIN REPLAY_OPERATIONS (REPLAY_CALL_COUNTS | REPLAY_CALL REPLAY_CALL_SAMPLE*)* END
 *
 * FUNCTION and STACK records come among them as in any batch, and so do REPLAY_QUERY records. */
#include "store/batch_writer.h"
#include "store/operations/batch_reading.h"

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
    lf_call_weights weights;
    uint32_t stack, thread, labels_size;
    uint16_t state, holds_gil;
} replay_sample;

typedef struct {
    lf_operations *operations;
    lf_batch_writer out;
    size_t size;
    lf_batch_taker *take;
    void *context;
    bool has_query[LF_MAX_QUERY_TEXTS]; /* in this batch */
} replay_sender;

static void begin_batch(replay_sender *self, uint64_t lost) {
    lf_writer_begin(&self->out, (lf_record_begin){.is_replay = 1});
    memset(self->has_query, 0, sizeof self->has_query);
    replay_header header = {self->operations->origin, lost};
    lf_writer_put(&self->out, LF_RECORD_REPLAY_OPERATIONS, &header, sizeof header);
}

/* False once the replay has failed. */
static bool send_if_full(replay_sender *self) {
    if (self->out.batch.size >= self->size) {
        lf_writer_end(&self->out, self->operations->now, self->take, self->context);
        begin_batch(self, 0);
    }
    return self->out.status == LF_OK;
}

static void put_query(replay_sender *self, uint32_t query) {
    if (!self->has_query[query]) {
        self->has_query[query] = true;
        lf_buffer_text(&self->out.tail, lf_query_text_at(self->operations, query));
        lf_writer_put(&self->out, LF_RECORD_REPLAY_QUERY, &(replay_query){query},
                      sizeof(replay_query));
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
    lf_buffer_append(&self->out.tail, run, count * sizeof *run);
    lf_buffer_text(&self->out.tail, lf_name_at(self->operations, run->name)->text);
    lf_writer_put(&self->out, LF_RECORD_REPLAY_CALL_COUNTS, &(replay_counts){count},
                  sizeof(replay_counts));
    return first + count;
}

static void put_call(replay_sender *self, const lf_kept_call *call) {
    replay_call record = {call->id, call->start, call->until, call->pid, .phase = call->phase};
    memcpy(record.trace_id, call->trace_id, sizeof record.trace_id);
    uint32_t next = 0;
    do { /* A large call goes on in the next batch. */
        lf_buffer_text(&self->out.tail, lf_name_at(self->operations, call->name)->text);
        lf_writer_put(&self->out, LF_RECORD_REPLAY_CALL, &record, sizeof record);
        for (bool has_room = true; has_room && next < call->samples.count; next++) {
            const lf_call_sample *call_sample = lf_call_sample_at(call, next);
            lf_bytes labels = lf_kept_call_text(call, call_sample->labels);
            lf_bytes name = lf_kept_call_text(call, call_sample->thread_name);
            replay_sample sample = {
                call_sample->weights, lf_writer_stack(&self->out, call_sample->stack),
                call_sample->thread,  (uint32_t)labels.size,
                call_sample->state,   call_sample->holds_gil};
            lf_buffer_append(&self->out.tail, labels.data, labels.size);
            lf_buffer_append(&self->out.tail, name.data, name.size);
            lf_writer_put(&self->out, LF_RECORD_REPLAY_CALL_SAMPLE, &sample, sizeof sample);
            has_room = self->out.batch.size < self->size;
        }
    } while (next < call->samples.count && send_if_full(self));
}

lf_status lf_operations_replay(lf_operations *operations, size_t size, lf_budget *budget,
                               lf_batch_taker *take, void *context) {
    if (!operations->counts.count && !operations->calls.rows.count) {
        return LF_OK;
    }
    replay_sender self = {operations, lf_writer_of(&operations->stacks, budget), size, take,
                          .context = context};
    lf_operation_counts_merge(operations);
    begin_batch(&self, operations->lost);
    for (uint32_t next = 0; next < operations->counts.count && send_if_full(&self);) {
        next = put_counts(&self, next);
    }
    for (uint32_t i = 0; i < operations->calls.rows.count && send_if_full(&self); i++) {
        put_call(&self, lf_kept_call_at(operations, i));
    }
    lf_writer_end(&self.out, operations->now, take, context);
    return lf_writer_release(&self.out);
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
    lf_call_sample sample = {
        .stack = lf_reading_stack(reading, record.stack),
        .thread = record.thread,
        .state = (uint8_t)record.state,
        .holds_gil = record.holds_gil,
        .weights = record.weights,
    };
    lf_calls_add_sample(reading->operations, call, sample, labels, content);
}

void lf_reading_replay(lf_reading *self, lf_bytes records) {
    lf_operations *operations = self->operations;
    uint64_t call = 0;
    lf_record_kind kind;
    lf_bytes content;
    replay_header header;
    replay_query query;
    uint16_t queries[LF_MAX_QUERY_TEXTS] = {0}; /* ours, by the sender's */
    while (self->end > operations->reset_at && lf_record_read(&records, &kind, &content)) {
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
