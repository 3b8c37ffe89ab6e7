/* What a batch's numbers stand for. Unlike the history's reader, this one interns a stack only once
 * a kept call needs it, which few do. Inside this folder; server thread only. */
#ifndef LF_STORE_OPERATIONS_BATCH_READING_H
#define LF_STORE_OPERATIONS_BATCH_READING_H

#include "store/operations/state.h"

/* The content of a FUNCTION, STACK or LABELS record. */
typedef struct {
    lf_bytes content;
    uint32_t interned; /* LF_NONE until it is needed */
} lf_definition;

/* What the batch says of a call, kept or not. */
typedef struct {
    lf_row row;
    uint64_t id; /* the key */
    uint64_t parent;
    lf_time start, until;
    uint8_t trace_id[16];
    uint16_t name;
    uint8_t phase;
} lf_call_update;

typedef struct {
    lf_operations *operations;
    uint32_t pid;
    lf_time end;
    bool is_out_of_memory; /* so the later definitions are not known */
    lf_array functions, stacks, labels;
    lf_table updates;
} lf_reading;

/* Takes a CALL record apart. False if it makes no sense. */
bool lf_reading_call(lf_bytes content, lf_record_call *call, lf_bytes *waits, lf_bytes *name);

/* Finds the definitions and the updates. */
void lf_reading_open(lf_reading *self, lf_operations *operations, const lf_parsed_batch *batch);
void lf_reading_close(lf_reading *self);

/* A node of the operations' stacks: `[overflow]` without room, `[unsampled]` for a wrong number. */
uint32_t lf_reading_stack(lf_reading *self, uint32_t number);

/* The text of those labels, and the calls that they belong to, from the innermost outward. */
typedef struct {
    lf_bytes text;
    size_t count;
    const lf_call_update *calls[LF_MAX_NESTING];
} lf_labelled_calls;

lf_labelled_calls lf_reading_calls_of(const lf_reading *self, uint32_t labels);

/* Takes a batch of `lf_operations_replay`, and passes over one of the store's replay. */
void lf_reading_replay(lf_reading *self, lf_bytes records);

#endif
