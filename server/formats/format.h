/* What the encoder shares with the formats. Inside encode; one thread at a time.
 *
 * A format is a plan: a list of stages, each a fixed text and then the pieces of a step. */
#ifndef LF_FORMATS_FORMAT_H
#define LF_FORMATS_FORMAT_H

#include "formats/encoder.h"

/* The most that a step may write: two strings of 1,024 bytes and a module, every byte escaped, and
 * the fields around them. */
enum { LF_LARGEST_PIECE = 16 << 10 };

/* How far a stage has got. The counters start as zeros in each. */
typedef struct {
    const lf_saved *saved;
    const lf_profile *profile; /* the stage's */
    void *work;                /* the plan's */

    uint32_t item;
    uint32_t part;               /* the next of the item's: members, waiters, labels or series */
    bool is_inside;              /* the item has been begun, and not ended */
    uint32_t depth;              /* frames of the current stack that are still to be written */
    uint32_t path[LF_MAX_DEPTH]; /* those frames, innermost first */
} lf_cursor;

void lf_cursor_enter(lf_cursor *cursor, uint32_t stack);

static inline const lf_frame *lf_cursor_next_frame(lf_cursor *cursor) {
    return &cursor->profile->frames[cursor->path[--cursor->depth]];
}

/* Writes one piece, which may be empty; or returns false, and writes nothing, at the end. */
typedef bool lf_stall(lf_cursor *cursor, lf_buffer *out);

typedef struct {
    lf_bytes text;
    lf_stall *step; /* or NULL */
    const lf_profile *profile;
} lf_stage;

enum { LF_MAX_STAGES = 28 };

typedef struct {
    const lf_saved *saved;
    lf_encoding encoding;
    lf_budget *budget;
    lf_stage stages[LF_MAX_STAGES];
    size_t count;
    bool failed; /* for lack of memory */

    bool is_in_script; /* the steps write JSON that must hold no `<` */
    bool is_gzipped;

    void *work; /* whatever the steps need beside the profile */
    void (*free_work)(void *work);
} lf_plan;

/* `text` must outlive the encoder. A NULL `profile` stands for an empty one. */
void lf_plan_bytes(lf_plan *plan, lf_bytes text, lf_stall *step, const lf_profile *profile);

static inline void lf_plan_add(lf_plan *plan, const char *text, lf_stall *step,
                               const lf_profile *profile) {
    lf_plan_bytes(plan, lf_bytes_of(text), step, profile);
}

static inline void lf_plan_text(lf_plan *plan, const char *text) {
    lf_plan_add(plan, text, NULL, NULL);
}

/* Zeroed, and freed with the encoder after `release`, if any. NULL without memory. */
void *lf_plan_work(lf_plan *plan, size_t size, void (*release)(void *work));

/* --- The formats --- */

void lf_plan_json(lf_plan *plan);
void lf_plan_folded(lf_plan *plan);
void lf_plan_pprof(lf_plan *plan);
void lf_plan_speedscope(lf_plan *plan);
void lf_plan_html(lf_plan *plan);
void lf_plan_report(lf_plan *plan);
void lf_plan_threads(lf_plan *plan);
void lf_plan_tasks(lf_plan *plan);
void lf_plan_findings(lf_plan *plan);
void lf_plan_lanes(lf_plan *plan);
void lf_plan_processes(lf_plan *plan);
void lf_plan_operations(lf_plan *plan);
void lf_plan_timeline(lf_plan *plan);
void lf_plan_source(lf_plan *plan);

/* --- Steps that the JSON profile shares with them. Rows are what goes between brackets. --- */

lf_stall lf_json_thread_rows;
lf_stall lf_json_task_totals; /* begins an object */
lf_stall lf_json_group_rows;
lf_stall lf_json_finding_rows;
lf_stall lf_json_process_rows;
lf_stall lf_json_operation_rows;

#endif
