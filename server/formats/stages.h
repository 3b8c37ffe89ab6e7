/* What the encoder shares with the formats. Inside formats; one thread at a time.
 *
 * A format is a list of stages. Each is a fixed text and then a number of items, which the encoder
 * has a function write, one piece at a time, as the client reads. */
#ifndef LF_FORMATS_STAGES_H
#define LF_FORMATS_STAGES_H

#include "formats/encoder.h"

/* The most that a writer may write: three strings of 1,024 bytes and a module, every byte escaped,
 * and the fields around them. */
enum { LF_LARGEST_PIECE = 24 << 10 };

typedef struct lf_cursor lf_cursor;

/* Writes the next piece of the cursor's item. It may be empty. */
typedef void lf_piece_writer(lf_cursor *cursor, lf_buffer *out);

/* How far a stage has got. */
struct lf_cursor {
    const lf_whole_profile *saved; /* an empty part stands in for each that is missing */
    void *state;                   /* see lf_stages_state */
    uint32_t item;
    uint32_t piece; /* of the item */

    /* The writer sets these. */
    bool has_more;                 /* the item has another piece after this one */
    uint32_t shown;                /* for a writer that skips some items; 0 as a stage starts */
    lf_piece_writer *stack_writer; /* writes the pieces that follow, until `depth` is 0 */
    const lf_stack_tree *tree;     /* of the current stack */
    uint32_t depth;                /* frames of the current stack that are still to be written */
    uint32_t path[LF_MAX_DEPTH];   /* those frames, innermost first */
};

void lf_cursor_enter(lf_cursor *cursor, const lf_stack_tree *tree, uint32_t stack);

static inline const lf_frame *lf_cursor_next_frame(lf_cursor *cursor) {
    return &cursor->tree->frames[cursor->path[--cursor->depth]];
}

typedef struct {
    lf_bytes text;
    uint32_t item_count;
    lf_piece_writer *write;
} lf_stage;

enum { LF_MAX_STAGES = 40 };

typedef struct lf_stages {
    const lf_whole_profile *saved;
    lf_encoding encoding;
    lf_budget *budget;
    lf_stage list[LF_MAX_STAGES];
    size_t count;
    lf_buffer whole; /* a format that cannot be made in pieces writes here, and adds no stage */
    bool failed;     /* for lack of memory */

    bool is_in_script; /* the writers write JSON that must hold no `<` */
    bool is_gzipped;

    void *state;
    void (*release_state)(void *state);
} lf_stages;

/* Its text must outlive the encoder. */
void lf_stages_add(lf_stages *stages, lf_stage stage);

static inline void lf_stages_items(lf_stages *stages, const char *text, uint32_t count,
                                   lf_piece_writer *write) {
    lf_stages_add(stages, (lf_stage){lf_bytes_of(text), count, write});
}

static inline void lf_stages_text(lf_stages *stages, const char *text) {
    lf_stages_items(stages, text, 0, NULL);
}

/* Room for what the writers need beside the profile: zeroed, and freed with the encoder after
 * `release`, if any. NULL without memory. */
void *lf_stages_state(lf_stages *stages, size_t size, void (*release)(void *state));

/* Adds the stages of one format. */
typedef void lf_formatter(lf_stages *stages);

/* --- What the JSON profile shares with other formats --- */

lf_formatter lf_stages_for_json, lf_stages_for_timeline;

lf_piece_writer lf_json_task_totals; /* begins an object */
lf_piece_writer lf_json_thread_row, lf_json_group_row, lf_json_finding_row, lf_json_process_row,
    lf_json_operation_row;

#endif
