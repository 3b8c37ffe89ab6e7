#include "store/operations/batch_writing.h"

void lf_writing_put(lf_writing *self, lf_record_kind kind, const void *body, size_t size,
                    lf_bytes tail) {
    self->is_whole = self->is_whole && lf_record_write(&self->batch, kind, body, size, tail);
}

/* A frame's mark is its number in the batch, plus one. */
static uint32_t put_function(lf_writing *self, uint32_t function) {
    if (function < LF_MARKER_COUNT) {
        return LF_MARKER_ID(function);
    }
    uint32_t *mark = lf_table_mark(&self->stacks->frames, function);
    if (!*mark) {
        self->is_whole &= lf_stacks_write_function(self->stacks, function, &self->batch);
        *mark = ++self->functions;
    }
    return *mark - 1;
}

uint32_t lf_writing_stack(lf_writing *self, uint32_t stack) {
    lf_record_frame frames[LF_MAX_DEPTH];
    size_t first = LF_MAX_DEPTH;
    for (; stack != LF_NONE && first; stack = lf_stacks_node(self->stacks, stack)->parent) {
        const lf_node *node = lf_stacks_node(self->stacks, stack);
        frames[--first] = (lf_record_frame){
            put_function(self, lf_stacks_node(self->stacks, node->twin)->frame),
            lf_stacks_frame(self->stacks, node->frame).line,
        };
    }
    lf_writing_put(self, LF_RECORD_STACK, frames + first, (LF_MAX_DEPTH - first) * sizeof *frames,
                   (lf_bytes){0});
    return self->stack_count++;
}

void lf_writing_begin(lf_writing *self, lf_record_begin begin) {
    lf_buffer_rewind(&self->batch, 0);
    lf_table_mark_all(&self->stacks->frames, 0);
    self->is_whole = true;
    self->functions = self->stack_count = self->label_count = 0;
    lf_writing_put(self, LF_RECORD_BEGIN, &begin, sizeof begin, (lf_bytes){0});
}

void lf_writing_end(lf_writing *self, lf_time time) {
    lf_record_end end = {.time = time};
    lf_writing_put(self, LF_RECORD_END, &end, sizeof end, (lf_bytes){0});
}
