/* Reads a thread's Python stack without the GIL, in two steps. Capturing copies the chain of
 * frames, and may be done anywhere, the signal handler too. Resolving gives them their names and
 * lines, and is for whoever holds the sampler's lock. A capturer or a reader serves one caller at a
 * time. */
#ifndef LF_PYTHON_STACK_H
#define LF_PYTHON_STACK_H

#include "model/record.h"
#include "python/threads.h"
#include "scoreboard/labels.h"

/* What the thread is doing while it is read. */
typedef enum {
    LF_THREAD_ASLEEP,      /* in a system call, so its frames are in order */
    LF_THREAD_INTERRUPTED, /* stopped at any instruction, perhaps in the middle of a call */
    LF_THREAD_SELF,        /* likewise, and the caller is its signal handler */
    LF_THREAD_CALLING,     /* it is the caller itself, in a function that it has called */
    LF_THREAD_MOVING,      /* running: `lf_stack_read` keeps only the frames that hold still */
} lf_thread_motion;

typedef enum {
    LF_STACK_READ, /* perhaps with no frames */
    LF_STACK_NO_STATE,
    LF_STACK_UNREADABLE,
} lf_stack_result;

/* As an `entry`, before 3.12: it is the next evaluator on the C stack. The address that 3.10 and
 * 3.11 do have is published before the frame that goes with it. */
#define LF_ENTRY_UNKNOWN 1U

/* --- Capturing --- */

typedef struct {
    const struct lf_captured_frame *frames; /* innermost first */
    size_t count;
    lf_bytes copies; /* of the code objects that were not known */
    lf_bytes texts;  /* of the templates and modules that the frames work on */
    uint64_t step;
    lf_labels labels;
    bool holds_gil;
    bool has_gap;        /* in the middle */
    bool lacks_root;     /* there are frames beyond the last */
    bool lacks_leaf;     /* and before the first */
    bool has_stale_line; /* in the innermost frame */
} lf_captured_stack;

typedef struct lf_stack_capturer lf_stack_capturer;

/* Not in the signal handler. NULL without memory. Free it with `lf_free`. */
lf_stack_capturer *lf_stack_capturer_new(lf_budget *budget);

/* `captured` points into the capturer until its next use. It has no frames unless it was read. */
lf_stack_result lf_stack_capture(lf_stack_capturer *capturer, lf_py_thread thread,
                                 lf_thread_motion motion, lf_captured_stack *captured);

/* Moves what `captured` points to into `memory`, which is aligned to 8 and has that size. */
size_t lf_stack_captured_size(const lf_captured_stack *captured);
void lf_stack_move_captured(lf_captured_stack *captured, void *memory);

/* --- Resolving --- */

typedef struct {
    lf_bytes name, file; /* UTF-8 */
    int32_t first_line;  /* or, for a context frame, an lf_context_line */
    int32_t line;
    uint32_t marker; /* 0, or the LF_MARKER_ID that this frame is */
    /* Not 0 if C has called this frame: the low half of an address in its evaluator's own frame. */
    uint32_t entry;
    uint32_t code_id; /* the same number always has the same name, file and first line; or 0 */
    /* How many evaluators between this frame and the one before it run only frames that are left
     * out, such as importlib's. */
    uint32_t hidden_runs;
} lf_stack_frame;

typedef struct {
    const lf_stack_frame *frames; /* innermost first */
    size_t depth;
    uint64_t step; /* see tasks/loop_step.h */
    lf_labels labels;
    bool holds_gil;
    bool in_coroutine;
    bool truncated;
    bool is_own; /* it starts or stops the profiler, which is not the program's work */
} lf_stack;

typedef struct lf_stack_reader lf_stack_reader;

/* NULL without memory. Free it with `lf_free`. */
lf_stack_reader *lf_stack_reader_new(lf_budget *budget);

/* `stack` points into the reader until its next use, and into `captured`. False, with no frames, if
 * any frame turns out to be junk. */
bool lf_stack_resolve(lf_stack_reader *reader, const lf_captured_stack *captured, lf_stack *stack);

/* Captures, and then resolves. */
lf_stack_result lf_stack_read(lf_stack_reader *reader, lf_py_thread thread, lf_thread_motion motion,
                              lf_stack *stack);

/* Frames that were not found through a thread: at most 1,000. */
typedef struct {
    const struct lf_walked_frame *frames;
    size_t count;
    bool from_root; /* outermost first */
    bool goes_on;   /* beyond the last of them */
    uint16_t query; /* as in lf_labels: the one that the innermost frame waits for */
} lf_frame_run;

/* A hash of what the frames work on, which their code and lines do not show. It is 0, and takes no
 * system call, unless one can have a context frame. For whoever holds the sampler's lock. */
uint64_t lf_frame_run_context(lf_frame_run run);

/* `lf_frame_run_context` keeps copies of unknown code by address. Call this before each block of
 * runs, since an address can be reused. */
void lf_frame_runs_forget_code(void);

/* Gives the run's frames their names and lines. False if any of them is junk. */
bool lf_stack_describe(lf_stack_reader *reader, lf_frame_run run, lf_stack *stack);

#endif
