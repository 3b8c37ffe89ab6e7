/* Copies a thread's Python stack, with its names and lines, without the GIL. Nothing is remembered
 * from one read to the next, so a reused address cannot lend a function another's name.
 * Callable anywhere, the signal handler too. A reader serves one caller at a time. */
#ifndef LF_PYTHON_STACK_H
#define LF_PYTHON_STACK_H

#include "model/record.h"
#include "operations/labels.h"
#include "python/threads.h"

/* A run of a stack's `text`. */
typedef struct {
    uint16_t at;
    uint16_t size;
} lf_stack_text;

/* As an `entry`, before 3.12: it is the next evaluator on the C stack. The address that 3.10 and
 * 3.11 do have is published before the frame that goes with it. */
#define LF_ENTRY_UNKNOWN 1U

typedef struct {
    lf_stack_text name;
    lf_stack_text file;
    int32_t first_line;
    int32_t line;
    uint32_t marker; /* 0, or the LF_MARKER_ID that this frame is */
    /* Not 0 if C has called this frame: the low half of an address in its evaluator's own frame. */
    uint32_t entry;
} lf_stack_frame;

typedef struct {
    const lf_stack_frame *frames; /* innermost first */
    size_t depth;
    lf_bytes text; /* UTF-8 */
    uint64_t step; /* see tasks/loop.h */
    lf_labels labels;
    bool holds_gil;
    bool in_coroutine;
    bool truncated;
} lf_stack;

static inline lf_bytes lf_stack_bytes(const lf_stack *stack, lf_stack_text text) {
    return (lf_bytes){stack->text.data + text.at, text.size};
}

/* What the thread is doing while it is read. */
typedef enum {
    LF_THREAD_ASLEEP,      /* in a system call, so its frames are in order */
    LF_THREAD_INTERRUPTED, /* stopped at any instruction, perhaps in the middle of a call */
    LF_THREAD_MOVING,      /* running: a read counts only if a second one agrees with it */
} lf_thread_motion;

typedef enum {
    LF_STACK_READ, /* perhaps with no frames */
    LF_STACK_NO_STATE,
    LF_STACK_UNREADABLE,
} lf_stack_result;

typedef struct lf_stack_reader lf_stack_reader;

/* Not in the signal handler. NULL without memory. Free it with `lf_free`. */
lf_stack_reader *lf_stack_reader_new(lf_budget *budget);

/* `stack` points into the reader until its next use. It has no frames unless it was read. */
lf_stack_result lf_stack_read(lf_stack_reader *reader, lf_py_thread thread, lf_thread_motion motion,
                              lf_stack *stack);

/* Frames that were not found through a thread: at most 1,000. */
typedef struct {
    const struct lf_walked_frame *frames;
    size_t count;
    bool from_root; /* outermost first */
    bool goes_on;   /* beyond the last of them */
} lf_frame_run;

/* Gives them their names and lines. False if any of them is junk. */
bool lf_stack_describe(lf_stack_reader *reader, lf_frame_run run, lf_stack *stack);

#endif
