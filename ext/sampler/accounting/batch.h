/* Writes the batch that the server will collect next (model/record.h), each function and stack
 * once. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_ACCOUNTING_BATCH_H
#define LF_SAMPLER_ACCOUNTING_BATCH_H

#include "model/evidence_record.h"
#include "python/stack.h"
#include "scoreboard/scoreboard.h"

typedef struct lf_batch lf_batch;

/* NULL without memory. */
lf_batch *lf_batch_new(lf_budget *budget);
void lf_batch_free(lf_batch *batch);

/* The stack's number in this batch. It is LF_NO_STACK for a stack of no frames,
 * `[liveflame]` for one in our own start-up code, and `[overflow]` if there is no room. */
uint32_t lf_batch_stack(lf_batch *batch, const lf_stack *stack);

/* Weight needs a stack, even that of a thread with no Python frame. */
static inline uint32_t lf_stack_or_unsampled(uint32_t stack) {
    return stack == LF_NO_STACK ? LF_MARKER_ID(LF_MARKER_UNSAMPLED) : stack;
}

/* `lf_batch_stack` in two steps. A function that found no room makes its stack `[overflow]`. */
uint32_t lf_batch_function(lf_batch *batch, lf_bytes name, lf_bytes file, int32_t first_line);
uint32_t lf_batch_frames(lf_batch *batch, const lf_record_frame *frames, size_t depth);

/* Where labels get their text. Until there is a scoreboard, there are none. */
void lf_batch_use_scoreboard(lf_batch *batch, lf_scoreboard *scoreboard);

/* The labels' number in this batch. It is 0 for none, and also, with a loss, if there is no room.
 * Their record is made only as the batch ends, so a request that is routed by then has its name in
 * all of its samples. */
uint32_t lf_batch_labels(lf_batch *batch, const lf_labels *labels);

/* The labels with that number, from 1. False beyond the last. */
bool lf_batch_labels_at(const lf_batch *batch, uint32_t number, lf_labels *labels);

uint32_t lf_batch_pid(const lf_batch *batch);

/* False, and counted as a loss, if there is no room. */
bool lf_batch_write(lf_batch *batch, lf_record_kind kind, const void *body, size_t size,
                    lf_bytes tail);

/* For what can be asked for again: it leaves room for the rest, and a refusal is no loss. */
bool lf_batch_write_if_roomy(lf_batch *batch, lf_record_kind kind, const void *body, size_t size,
                             lf_bytes tail);

/* `operation` is a label's value, or empty. `subject` names the lock or the query. */
void lf_batch_write_evidence(lf_batch *batch, lf_record_evidence record, lf_bytes operation,
                             lf_bytes subject);

void lf_batch_count_sample(lf_batch *batch);
void lf_batch_count_loss(lf_batch *batch, lf_loss loss, uint64_t count);

/* Ends the batch at `time`, and begins another. The bytes last until the next call. */
lf_bytes lf_batch_end(lf_batch *batch, lf_time time);

/* When the previous batch ended. */
lf_time lf_batch_began(const lf_batch *batch);

/* What its buffers take of the budget. */
size_t lf_batch_memory(const lf_batch *batch);

#endif
