#include "store/ingest/batch_reader.h"

bool lf_numbering_define(lf_numbering *numbers, uint32_t id) {
    if (numbers->count++ == numbers->ids.count) {
        lf_array_append(&numbers->ids, &id, 1);
    }
    return id != LF_BROKEN;
}

static int32_t known_line(int32_t line) {
    return line > 0 ? line : 0;
}

uint32_t lf_reader_call(lf_reader *self, uint32_t parent, lf_record_frame frame) {
    uint32_t function = lf_numbering_find(&self->functions, frame.function);
    self->store->has_gc |= function == LF_MARKER_GC;
    return function >= LF_BROKEN
               ? function
               : lf_stacks_call(&self->store->stacks, parent, function, known_line(frame.line));
}

static uint32_t read_stack(lf_reader *self, lf_previous_stack *previous, lf_bytes content) {
    const size_t size = sizeof(lf_record_frame);
    size_t depth = content.size / size;
    if (content.size % size || !depth || depth > LF_MAX_DEPTH) {
        return LF_BROKEN;
    }
    uint32_t at = 0;
    while (at < depth && at < previous->depth &&
           memcmp(content.data + at * size, previous->frames + at * size, size) == 0) {
        at++;
    }
    previous->frames = content.data;
    for (previous->depth = at; at < depth; previous->depth = ++at) {
        lf_record_frame frame;
        memcpy(&frame, content.data + at * size, size);
        previous->path[at] = lf_reader_call(self, at ? previous->path[at - 1] : LF_NONE, frame);
        if (previous->path[at] >= LF_BROKEN) {
            return previous->path[at];
        }
    }
    return previous->path[depth - 1];
}

static uint32_t read_labels(lf_reader *self, lf_bytes content) {
    lf_record_labels record;
    uint32_t set = lf_take(&content, &record, sizeof record)
                       ? lf_labels_intern(self->store, content, self->process != NULL)
                       : LF_NONE;
    if (set != LF_NONE && lf_is_trace_id(record.trace.trace_id) &&
        (!lf_array_append(&self->traces, NULL, self->labels.count - self->traces.count) ||
         !lf_array_append(&self->traces, &record.trace, 1))) {
        lf_reader_lose(self, LF_LOSS_MEMORY_LIMIT);
    }
    return set == LF_NONE ? LF_BROKEN : set;
}

const lf_trace_context *lf_reader_trace(const lf_reader *self, uint32_t number) {
    static const lf_trace_context none;
    return number && number <= self->traces.count ? lf_array_at(&self->traces, number - 1) : &none;
}

uint32_t lf_reader_thread(const lf_reader *self, uint32_t id) {
    uint32_t index = lf_store_find_thread(self->store, (lf_thread_id){self->pid, id});
    return index == LF_NONE ? lf_store_other(self->store, self->pid) : index;
}

bool lf_reader_define(lf_reader *self, lf_previous_stack *previous, lf_record_kind kind,
                      lf_bytes content) {
    if (kind == LF_RECORD_FUNCTION) {
        return lf_numbering_define(&self->functions,
                                   lf_stacks_read_function(&self->store->stacks, content));
    }
    return kind == LF_RECORD_STACK
               ? lf_numbering_define(&self->stacks, read_stack(self, previous, content))
               : lf_numbering_define(&self->labels, read_labels(self, content));
}

bool lf_reader_key(lf_reader *self, lf_key *key) {
    uint32_t number = key->labels;
    uint32_t found = !number                       ? LF_NO_LABELS
                     : number > self->labels.count ? LF_BROKEN
                                                   : lf_numbering_find(&self->labels, number - 1);
    self->store->counters.labels_folded += found == LF_NONE;
    key->labels = found == LF_NONE ? LF_FOLDED_LABELS : found == LF_BROKEN ? LF_NO_LABELS : found;
    return lf_reader_stack(self, key->stack, &key->stack) && found != LF_BROKEN;
}
