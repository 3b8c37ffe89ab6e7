#include "store/ingest/heap_records.h"

#include "store/ingest/thread_records.h"

/* More than any address space in use, and far from overflowing a sum. */
#define MAX_BYTES ((uint64_t)1 << 48)

static bool makes_sense(const lf_record_alloc *record) {
    return record->time > 0 && record->bytes <= MAX_BYTES && record->objects <= MAX_BYTES;
}

static bool read_alloc(lf_reader *self, lf_bytes content) {
    lf_record_alloc record;
    if (!lf_take(&content, &record, sizeof record) || !makes_sense(&record)) {
        return false;
    }
    lf_bucket_entry entry = {
        {record.stack, record.thread, record.labels, .source = LF_SOURCE_ALLOCATIONS},
        .columns = {(lf_weight)record.bytes, (lf_weight)record.objects}};
    return lf_reader_book(self, record.time, entry);
}

static bool read_block(lf_reader *self, lf_heap *heap, lf_bytes content) {
    lf_record_block record;
    const lf_record_alloc *allocation = &record.allocation;
    if (!lf_take(&content, &record, sizeof record) || !makes_sense(allocation) ||
        record.slot >= LF_MAX_HEAP_SLOTS) {
        return false;
    }
    lf_heap_block block = {
        .key = {allocation->stack, lf_reader_thread(self, allocation->thread), allocation->labels,
                .source = LF_SOURCE_HEAP},
        .time = lf_time_min(allocation->time, self->end),
        .bytes = (lf_weight)allocation->bytes,
        .trace = lf_trace_hash(lf_reader_trace(self, allocation->labels)->trace_id),
        .objects = allocation->objects < UINT32_MAX ? (uint32_t)allocation->objects : UINT32_MAX,
        .slot = record.slot,
    };
    bool ok = lf_reader_key(self, &block.key);
    lf_labels_use(&self->store->labels, block.key.labels, block.time);
    lf_heap_put(self->store, heap, block);
    return ok;
}

static bool read_free(lf_reader *self, lf_heap *heap, lf_bytes content) {
    lf_record_free record;
    if (!lf_take(&content, &record, sizeof record) || record.first > record.end) {
        return false;
    }
    lf_heap_free(self->store, heap, record);
    return true;
}

static bool read_memory(lf_reader *self, lf_heap *heap, lf_bytes content) {
    lf_record_memory record;
    uint64_t fields[sizeof record / sizeof(uint64_t)];
    if (!lf_take(&content, fields, sizeof fields)) {
        return false;
    }
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (fields[i] >= (uint64_t)LF_FOREVER) {
            return false;
        }
    }
    memcpy(&record, fields, sizeof record);
    record.time = lf_time_clamp(record.time, 1, self->end);
    heap->interval = record.interval ? (lf_weight)record.interval : heap->interval;
    heap->memory = record;
    return true;
}

bool lf_heap_record_read(lf_reader *reader, lf_record_kind kind, lf_bytes content) {
    if (kind == LF_RECORD_ALLOC) {
        return read_alloc(reader, content);
    }
    lf_heap *heap = lf_heaps_intern(reader->store, reader->pid);
    if (!heap) {
        lf_reader_lose(reader, LF_LOSS_MEMORY_LIMIT);
        return true;
    }
    return kind == LF_RECORD_BLOCK  ? read_block(reader, heap, content)
           : kind == LF_RECORD_FREE ? read_free(reader, heap, content)
                                    : read_memory(reader, heap, content);
}
