#include "store/ingest/ingest.h"

#include "store/ingest/evidence_records.h"
#include "store/ingest/heap_records.h"
#include "store/ingest/replay_records.h"
#include "store/ingest/task_records.h"
#include "store/ingest/thread_records.h"
#include "store/retention/compact.h"

#define MAX_COUNT ((uint64_t)1 << 32)

/* `rest` is the records after this one. */
static bool read_record(lf_reader *self, lf_previous_stack *previous, lf_record_kind kind,
                        lf_bytes content, lf_bytes rest) {
    switch (kind) {
    case LF_RECORD_FUNCTION:
    case LF_RECORD_STACK:
    case LF_RECORD_LABELS:
        return lf_reader_define(self, previous, kind, content);
    case LF_RECORD_STALL:
    case LF_RECORD_SLOW_CALL:
    case LF_RECORD_DEADLOCK:
    case LF_RECORD_HOLDER:
    case LF_RECORD_EVIDENCE:
        return lf_evidence_record_read(self, kind, content);
    case LF_RECORD_CENSUS:
        return lf_census_begin(self, content, rest);
    case LF_RECORD_GROUP:
    case LF_RECORD_TASK:
        return lf_census_check(self, kind, content);
    case LF_RECORD_ALLOC:
    case LF_RECORD_BLOCK:
    case LF_RECORD_FREE:
    case LF_RECORD_MEMORY:
        return lf_heap_record_read(self, kind, content);
    case LF_RECORD_CALLS:
    case LF_RECORD_CALL:
    case LF_RECORD_QUERIES:
        return true; /* these are for store/operations */
    default:
        return lf_thread_record_read(self, kind, content);
    }
}

static bool add_count(uint64_t *counter, uint64_t count) {
    *counter += count <= MAX_COUNT ? count : 0;
    return count <= MAX_COUNT;
}

static void begin_batch(lf_reader *self) {
    if (!self->store->batches++) {
        self->store->origin = self->end;
    }
}

/* Returns how many records made no sense. */
static uint64_t read_batch(lf_reader *self, const lf_parsed_batch *batch) {
    lf_store *store = self->store;
    lf_process unlisted = {.pid = self->pid};
    lf_process *process = lf_processes_add(store, self->pid);
    self->process = process = process ? process : &unlisted;
    /* A first END that is wrong must not give the process a past that it never had. */
    self->end = lf_time_max(self->end, process->watermark ? process->watermark
                                                          : store->watermark - LF_MAX_LATENESS);
    begin_batch(self);
    lf_pauses_extend(store, self->end);
    lf_heaps_drop_ended(store, &self->pid); /* if there is one, the pid has been reused */
    if (lf_batch_has(batch, LF_RECORD_GROUP)) {
        lf_census_prepare(self);
    }

    uint64_t broken = !add_count(&store->counters.samples, batch->end.samples);
    lf_previous_stack previous;
    previous.depth = 0;
    lf_record_kind kind;
    lf_bytes content;
    for (lf_bytes rest = self->records; lf_record_read(&rest, &kind, &content);) {
        broken += !read_record(self, &previous, kind, content, rest);
    }
    lf_census_keep(self);
    lf_thread_records_finish(self);
    lf_store_apply_rules(store, &self->pid);
    process->watermark = self->end;
    process->is_inherited = false;
    self->process = NULL;
    for (int i = 0; i < LF_LOSS_COUNT; i++) {
        broken += !add_count(&store->counters.lost[i], batch->end.lost[i]);
    }
    return broken;
}

bool lf_ingest(lf_store *store, lf_bytes bytes, lf_reader *reader) {
    lf_numbering none = {lf_array_of(store->budget, sizeof(uint32_t)), 0};
    *reader = (lf_reader){.store = store, .functions = none, .stacks = none, .labels = none};
    reader->traces = lf_array_of(store->budget, sizeof(lf_trace_context));
    lf_parsed_batch batch;
    if (!lf_batch_parse(bytes, &batch)) {
        return !bytes.size;
    }
    uint64_t broken = lf_batch_correct_end(&batch, store->clock);
    uint64_t spills = store->history.spills;
    reader->end = batch.end.time;
    if (batch.begin.is_replay) {
        begin_batch(reader);
        broken += lf_replay_read(reader, &batch);
    } else {
        reader->pid = batch.begin.pid;
        reader->records = batch.records;
        broken += read_batch(reader, &batch);
    }
    lf_array_release(&reader->functions.ids);
    lf_array_release(&reader->labels.ids);
    lf_array_release(&reader->traces);
    store->watermark = lf_time_max(store->watermark, reader->end);
    store->counters.lost[LF_LOSS_UNREADABLE] += broken;
    lf_store_count_spills(store, spills);
    return !broken;
}

lf_status lf_store_ingest(lf_store *store, lf_bytes batch) {
    /* Before, since the limit may have been lowered; after, to leave room for the next. */
    lf_store_compact(store);
    lf_reader reader;
    bool ok = lf_ingest(store, batch, &reader);
    lf_array_release(&reader.stacks.ids);
    lf_store_compact(store);
    return ok ? LF_OK : LF_INVALID;
}
