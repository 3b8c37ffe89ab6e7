/* Writes batches (model/record.h) from a set of interned stacks: the replays of the history and of
 * the operations, and the samples of one call. Inside the store; server thread only.
 *
 * A failure sets `status` and makes later records do nothing, so the caller checks once. */
#ifndef LF_STORE_BATCH_WRITER_H
#define LF_STORE_BATCH_WRITER_H

#include "model/stacks.h"
#include "store/store.h"

/* The records of one kind over all batches. A row's mark is this count as of its own record. So the
 * mark gives its number in this batch, or shows that the batch lacks it, with nothing to clear. */
typedef struct {
    uint32_t before; /* this batch */
    uint32_t count;
} lf_record_count;

typedef struct {
    lf_stacks *from;
    lf_buffer batch;
    lf_buffer tail; /* of the next record */
    lf_record_count functions, stacks, labels, threads;
    lf_status status;
} lf_batch_writer;

/* It uses the marks of the frames. */
lf_batch_writer lf_writer_of(lf_stacks *stacks, lf_budget *budget);

/* Returns the status. */
lf_status lf_writer_release(lf_batch_writer *self);

void lf_writer_begin(lf_batch_writer *self, lf_record_begin begin);

/* A record, with the tail so far. The tail is then empty again. */
void lf_writer_put(lf_batch_writer *self, lf_record_kind kind, const void *body, size_t size);

/* Ends the batch, and gives it to `take` unless that is NULL. LF_SYSTEM if `take` says to stop. */
void lf_writer_end(lf_batch_writer *self, lf_time time, lf_batch_taker *take, void *context);

/* The last frame of a stack. Its FUNCTION record is written if the batch lacks it. */
lf_record_frame lf_writer_frame(lf_batch_writer *self, uint32_t stack);

/* Writes a STACK record, and returns its number. */
uint32_t lf_writer_stack(lf_batch_writer *self, uint32_t stack);

/* True if the batch lacks that row: it has a number now, and its record must follow. */
static inline bool lf_record_assign(lf_record_count *kind, uint32_t *mark) {
    bool is_new = *mark <= kind->before;
    *mark = is_new ? ++kind->count : *mark;
    return is_new;
}

/* From 0. */
static inline uint32_t lf_record_number(const lf_record_count *kind, uint32_t mark) {
    return mark - kind->before - 1;
}

#endif
