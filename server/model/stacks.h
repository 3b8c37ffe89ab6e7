/* Interned strings, frames and stacks. One thread at a time: the store has a set, and the
 * sampler one for the stacks of tasks.
 *
 * A stack is a node (parent, frame). A frame on its function's first line stands for the whole
 * function, and each node knows its twin that is made of such frames alone. So by-line and
 * by-function stacks share one set of ids. A parent and a twin never come after their node.
 * The first frames and nodes are the markers, by lf_marker. String 0 is empty, and their names
 * follow. */
#ifndef LF_MODEL_STACKS_H
#define LF_MODEL_STACKS_H

#include "base/table.h"
#include "model/weights.h"

enum { LF_MAX_TEXT = 1024 }; /* bytes in a string */
enum { LF_OVERFLOW = LF_MARKER_OVERFLOW, LF_OVERFLOW_TEXT = LF_OVERFLOW + 1 };

typedef struct {
    uint32_t function;
    uint32_t file;
    int32_t first_line;
    int32_t line;
} lf_frame_key;

typedef struct {
    lf_row row;
    lf_frame_key key;
} lf_frame_row;

typedef struct {
    lf_row row;
    uint32_t parent; /* or LF_NONE */
    uint32_t frame;
    uint32_t twin;

    /* A query's scratch. It is kept here so that the largest store can be ranked with no memory. */
    uint32_t next;
    lf_weight weight;
} lf_node;

typedef struct {
    lf_table strings;
    lf_array text;
    lf_table frames;
    lf_table nodes;
    size_t ceiling; /* nothing new is interned once this much of the budget is in use */
} lf_stacks;

/* Release it even on failure. */
bool lf_stacks_init(lf_stacks *stacks, lf_budget *budget);
void lf_stacks_release(lf_stacks *stacks);

/* Each returns an id, or LF_NONE without room. `function` is a frame on its first line. */
uint32_t lf_stacks_string(lf_stacks *stacks, lf_bytes text);
uint32_t lf_stacks_function(lf_stacks *stacks, lf_bytes name, lf_bytes file, int32_t first_line);
uint32_t lf_stacks_call(lf_stacks *stacks, uint32_t parent, uint32_t function, int32_t line);

/* Without room, LF_OVERFLOW_TEXT. */
static inline uint32_t lf_stacks_string_or_overflow(lf_stacks *stacks, lf_bytes text) {
    uint32_t string = lf_stacks_string(stacks, text);
    return string == LF_NONE ? LF_OVERFLOW_TEXT : string;
}

/* In place of an id: its record made no sense. */
#define LF_BROKEN (LF_NONE - 1)

/* From the content of a FUNCTION record, and to one. The second is false without room. */
uint32_t lf_stacks_read_function(lf_stacks *stacks, lf_bytes content);
bool lf_stacks_write_function(const lf_stacks *stacks, uint32_t function, lf_buffer *batch);

/* Of text that is clean already. LF_NONE if it has not been interned. */
uint32_t lf_stacks_find_string(const lf_stacks *stacks, const char *text);

bool lf_stacks_is_in_gc(const lf_stacks *stacks, uint32_t stack);

/* About how much memory it all takes. */
size_t lf_stacks_bytes(const lf_stacks *stacks);

/* Text is valid until the next change. */
const char *lf_stacks_text(const lf_stacks *stacks, uint32_t string);
lf_frame lf_stacks_frame(const lf_stacks *stacks, uint32_t frame);

static inline lf_node *lf_stacks_node(const lf_stacks *stacks, uint32_t stack) {
    return lf_table_at(&stacks->nodes, stack);
}

/* The stack itself if it is wanted by line, and else its twin. */
static inline uint32_t lf_stacks_shown(const lf_stacks *stacks, uint32_t stack, bool lines) {
    return lines ? stack : lf_stacks_node(stacks, stack)->twin;
}

/* An lf_table_action that replaces a stack with [overflow]. */
static inline void lf_strip_stack(const lf_table *nodes, uint32_t *stack) {
    (void)nodes;
    *stack = *stack == LF_NONE ? LF_NONE : LF_OVERFLOW;
}

/* Zeroes every mark and weight. */
void lf_stacks_clear_scratch(lf_stacks *stacks);

/* Links the nodes that have weight through `next`, about heaviest first, and returns the first. */
uint32_t lf_stacks_rank(lf_stacks *stacks);

/* Given marks on the nodes and strings in use, marks what they need and renumbers all three
 * tables. True if ids of stacks will change; unless `thorough`, a little garbage is kept to avoid
 * that. Then move the references from outside, and sweep with the same answer. */
bool lf_stacks_renumber(lf_stacks *stacks, bool thorough);
void lf_stacks_sweep(lf_stacks *stacks, bool ids_change);

#endif
