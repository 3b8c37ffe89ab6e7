/* Writes a batch that has stacks of the kept calls. Inside this folder; server thread only. */
#ifndef LF_STORE_OPERATIONS_BATCH_WRITING_H
#define LF_STORE_OPERATIONS_BATCH_WRITING_H

#include "store/operations/state.h"

/* The caller sets the first two, and releases `batch`. */
typedef struct {
    lf_stacks *stacks;
    lf_buffer batch;
    bool is_whole; /* every record has found room */
    uint32_t functions, stack_count, label_count;
} lf_writing;

void lf_writing_begin(lf_writing *self, lf_record_begin begin);
void lf_writing_put(lf_writing *self, lf_record_kind kind, const void *body, size_t size,
                    lf_bytes tail);
void lf_writing_end(lf_writing *self, lf_time time);

/* Defines a stack, and returns its number in the batch. */
uint32_t lf_writing_stack(lf_writing *self, uint32_t stack);

#endif
