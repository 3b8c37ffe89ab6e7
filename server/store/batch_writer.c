#include "store/batch_writer.h"

lf_batch_writer lf_writer_of(lf_stacks *stacks, lf_budget *budget) {
    lf_table_mark_all(&stacks->frames, 0);
    return (lf_batch_writer){stacks, .batch.budget = budget, .tail.budget = budget};
}

lf_status lf_writer_release(lf_batch_writer *self) {
    lf_buffer_release(&self->batch);
    lf_buffer_release(&self->tail);
    return self->status;
}

void lf_writer_begin(lf_batch_writer *self, lf_record_begin begin) {
    self->functions.before = self->functions.count;
    self->stacks.before = self->stacks.count;
    self->labels.before = self->labels.count;
    self->threads.before = self->threads.count;
    lf_buffer_rewind(&self->batch, 0);
    lf_writer_put(self, LF_RECORD_BEGIN, &begin, sizeof begin);
}

void lf_writer_put(lf_batch_writer *self, lf_record_kind kind, const void *body, size_t size) {
    lf_bytes tail = {self->tail.data, self->tail.size};
    if (self->status == LF_OK &&
        (self->tail.failed || !lf_record_write(&self->batch, kind, body, size, tail))) {
        self->status = LF_NO_MEMORY;
    }
    lf_buffer_rewind(&self->tail, 0);
}

void lf_writer_end(lf_batch_writer *self, lf_time time, lf_batch_taker *take, void *context) {
    lf_writer_put(self, LF_RECORD_END, &(lf_record_end){.time = time}, sizeof(lf_record_end));
    if (self->status == LF_OK && take &&
        !take(context, (lf_bytes){self->batch.data, self->batch.size})) {
        self->status = LF_SYSTEM;
    }
}

static uint32_t put_function(lf_batch_writer *self, uint32_t function) {
    if (function < LF_MARKER_COUNT) {
        return LF_MARKER_ID(function);
    }
    uint32_t *mark = lf_table_mark(&self->from->frames, function);
    if (lf_record_assign(&self->functions, mark) && self->status == LF_OK &&
        !lf_stacks_write_function(self->from, function, &self->batch)) {
        self->status = LF_NO_MEMORY;
    }
    return lf_record_number(&self->functions, *mark);
}

lf_record_frame lf_writer_frame(lf_batch_writer *self, uint32_t stack) {
    const lf_node *node = lf_stacks_node(self->from, stack);
    return (lf_record_frame){put_function(self, lf_stacks_node(self->from, node->twin)->frame),
                             lf_stacks_frame(self->from, node->frame).line};
}

uint32_t lf_writer_stack(lf_batch_writer *self, uint32_t stack) {
    lf_record_frame frames[LF_MAX_DEPTH];
    size_t first = LF_MAX_DEPTH;
    for (; stack != LF_NONE && first; stack = lf_stacks_node(self->from, stack)->parent) {
        frames[--first] = lf_writer_frame(self, stack);
    }
    lf_writer_put(self, LF_RECORD_STACK, frames + first, (LF_MAX_DEPTH - first) * sizeof *frames);
    return lf_record_number(&self->stacks, ++self->stacks.count);
}
