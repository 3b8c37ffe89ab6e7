/* What the encoder shares with the formats. Inside formats; one thread at a time.
 *
 * A format is a plan: a list of stages, each a fixed text and then the pieces that a function
 * writes. */
#ifndef LF_FORMATS_PLAN_H
#define LF_FORMATS_PLAN_H

#include "formats/encoder.h"

/* The most that a writer may write: three strings of 1,024 bytes and a module, every byte escaped,
 * and the fields around them. */
enum { LF_LARGEST_PIECE = 24 << 10 };

/* How far a stage has got. The counters start as zeros in each. */
typedef struct {
    const lf_whole_profile *saved; /* an empty part stands in for each that is missing */
    void *work;                    /* the plan's */

    uint32_t item;
    uint32_t part;               /* the next of the item's: members, waiters, labels or series */
    bool is_inside;              /* the item has been begun, and not ended */
    const lf_stack_tree *tree;   /* of the current stack */
    uint32_t depth;              /* frames of the current stack that are still to be written */
    uint32_t path[LF_MAX_DEPTH]; /* those frames, innermost first */
} lf_cursor;

void lf_cursor_enter(lf_cursor *cursor, const lf_stack_tree *tree, uint32_t stack);

static inline const lf_frame *lf_cursor_next_frame(lf_cursor *cursor) {
    return &cursor->tree->frames[cursor->path[--cursor->depth]];
}

/* Writes one piece, which may be empty; or returns false, and writes nothing, at the end. */
typedef bool lf_piece_writer(lf_cursor *cursor, lf_buffer *out);

/* The same for a stage that has exactly one piece. */
typedef void lf_single_writer(const lf_cursor *cursor, lf_buffer *out);

typedef struct {
    lf_bytes text;
    lf_piece_writer *write_piece; /* at most one of these two is set */
    lf_single_writer *write_once;
} lf_stage;

enum { LF_MAX_STAGES = 40 };

typedef struct lf_plan {
    const lf_whole_profile *saved;
    lf_encoding encoding;
    lf_budget *budget;
    lf_stage stages[LF_MAX_STAGES];
    size_t count;
    bool failed; /* for lack of memory */

    bool is_in_script; /* the writers write JSON that must hold no `<` */
    bool is_gzipped;

    void *work; /* whatever the writers need beside the profile */
    void (*free_work)(void *work);
} lf_plan;

/* `text` must outlive the encoder. */
void lf_plan_bytes(lf_plan *plan, lf_bytes text, lf_piece_writer *write_piece);

static inline void lf_plan_add(lf_plan *plan, const char *text, lf_piece_writer *write_piece) {
    lf_plan_bytes(plan, lf_bytes_of(text), write_piece);
}

void lf_plan_once(lf_plan *plan, const char *text, lf_single_writer *write_once);

static inline void lf_plan_text(lf_plan *plan, const char *text) {
    lf_plan_add(plan, text, NULL);
}

/* Zeroed, and freed with the encoder after `release`, if any. NULL without memory. */
void *lf_plan_work(lf_plan *plan, size_t size, void (*release)(void *work));

typedef void lf_planner(lf_plan *plan);

/* --- What several formats share. Rows are what goes between brackets. --- */

lf_planner lf_plan_json, lf_plan_timeline;

lf_piece_writer lf_json_thread_rows;
lf_single_writer lf_json_task_totals; /* begins an object */
lf_piece_writer lf_json_group_rows;
lf_piece_writer lf_json_finding_rows;
lf_piece_writer lf_json_process_rows;
lf_piece_writer lf_json_operation_rows;

#endif
