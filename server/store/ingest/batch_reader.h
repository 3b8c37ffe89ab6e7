/* A batch while it is being read. Inside the store; server thread only. */
#ifndef LF_STORE_INGEST_BATCH_READER_H
#define LF_STORE_INGEST_BATCH_READER_H

#include "store/state.h"

/* Nothing is dated longer than this before its batch's END. */
#define LF_MAX_LATENESS (3600 * LF_SECOND)

/* From a batch's numbers to the store's ids. */
typedef struct {
    lf_array ids;
    uint32_t count; /* more than `ids` has, once that has run out of room */
} lf_numbering;

/* A count of tasks, which is read again as a whole once the whole batch has been read. */
typedef struct {
    bool is_there;
    lf_task_totals totals;
    lf_bytes records; /* all that follow its CENSUS */
} lf_census;

typedef struct lf_reader {
    lf_store *store;
    uint32_t pid;
    lf_process *process; /* as it was before the batch; NULL after it */
    lf_time end;
    lf_bytes records;
    lf_numbering functions;
    lf_numbering stacks;
    lf_numbering labels;
    lf_array traces; /* lf_trace_context by LABELS record, up to the last that has a trace */

    /* The last census of each kind so far, and the one that the next GROUP belongs to, or NULL. */
    lf_census live;
    lf_census listing;
    const lf_census *census;
} lf_reader;

/* The previous STACK record. Neighbours mostly share their outer frames, which need no lookup. */
typedef struct {
    const char *frames;
    uint32_t depth;
    uint32_t path[LF_MAX_DEPTH];
} lf_previous_stack;

/* Gives `id` the next number. False if it is LF_BROKEN. */
bool lf_numbering_define(lf_numbering *numbers, uint32_t id);

/* Takes a FUNCTION, STACK or LABELS record. Only a STACK needs `previous`. */
bool lf_reader_define(lf_reader *self, lf_previous_stack *previous, lf_record_kind kind,
                      lf_bytes content);

/* The store's stack `parent` with one more of the batch's frames; or LF_NONE, or LF_BROKEN. */
uint32_t lf_reader_call(lf_reader *self, uint32_t parent, lf_record_frame frame);

/* Replaces the batch's numbers for the key's stack and labels with the store's ids. False for a
 * wrong number; its record is still worth keeping. */
bool lf_reader_key(lf_reader *self, lf_key *key);

/* The trace of a LABELS record, by its number. All zeros if it has none. */
const lf_trace_context *lf_reader_trace(const lf_reader *self, uint32_t number);

/* The store's index of that thread; or of its process's [other], since a weight that trails its
 * thread's EXIT must not bring the thread back for ever. */
uint32_t lf_reader_thread(const lf_reader *self, uint32_t id);

static inline bool lf_is_within(lf_time weight, lf_time most) {
    return weight >= 0 && weight <= most;
}

static inline void lf_reader_lose(lf_reader *self, lf_loss reason) {
    self->store->counters.lost[reason]++;
}

static inline bool lf_activity_makes_sense(const lf_record_activity *activity) {
    return activity->time > 0 && activity->state < LF_STATE_COUNT && activity->holds_gil <= 1;
}

static inline uint32_t lf_numbering_find(const lf_numbering *numbers, uint32_t number) {
    if (lf_is_marker_id(number)) {
        return number - LF_MARKER_ID(0);
    }
    if (number < numbers->ids.count) {
        return *(uint32_t *)lf_array_at(&numbers->ids, number);
    }
    return number < numbers->count ? LF_NONE : LF_BROKEN;
}

/* The stack of a number: [overflow] if it found no room, [unsampled] if the number is wrong. */
static inline uint32_t lf_reader_shown(const lf_reader *self, uint32_t number) {
    uint32_t stack = lf_numbering_find(&self->stacks, number);
    return stack == LF_NONE ? LF_OVERFLOW : stack == LF_BROKEN ? LF_MARKER_UNSAMPLED : stack;
}

/* The same, and counts a lack of room as a loss. False for a wrong number. */
static inline bool lf_reader_stack(lf_reader *self, uint32_t number, uint32_t *stack) {
    uint32_t found = lf_numbering_find(&self->stacks, number);
    if (found == LF_NONE) {
        lf_reader_lose(self, LF_LOSS_MEMORY_LIMIT);
    }
    *stack = lf_reader_shown(self, number);
    return found != LF_BROKEN;
}

/* For a record that may have LF_NO_STACK, which becomes LF_NONE. */
static inline bool lf_reader_stack_or_none(lf_reader *self, uint32_t number, uint32_t *stack) {
    *stack = LF_NONE;
    return number == LF_NO_STACK || lf_reader_stack(self, number, stack);
}

#endif
