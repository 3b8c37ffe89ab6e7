/* Finds the labels in a `contextvars` context, without the GIL. The context may change meanwhile,
 * and its memory become another's: unless its thread is stopped, only two reads that agree count.
 * Callable anywhere, the signal handler too, except where noted. */
#ifndef LF_PYTHON_CONTEXT_LABELS_H
#define LF_PYTHON_CONTEXT_LABELS_H

#include "python/threads.h"
#include "scoreboard/scoreboard.h"

/* Finds the scoreboard. Needs the GIL. False with an exception set. */
bool lf_py_context_prepare(void);

/* NULL until then. */
extern lf_scoreboard *_Atomic lf_py_scoreboard;

static inline bool lf_py_has_labels(void) {
    const lf_scoreboard *scoreboard = lf_py_scoreboard;
    return scoreboard && scoreboard->is_used;
}

/* These give all zeros if there are none, or if they cannot be read. */
lf_labels lf_py_context_labels(lf_address context);
lf_labels lf_py_thread_labels(lf_py_thread thread);

/* The same with no system call, for the live context of the calling thread, which holds the GIL and
 * is not in a signal handler. */
lf_labels lf_py_own_context_labels(const void *context);

/* The object in which the labels would be, or 0. For checking the layout. */
lf_address lf_py_context_first_value(lf_address context);

/* Finding the labels one piece of memory at a time, to read many contexts side by side. */
typedef struct {
    lf_address address; /* of the next piece; 0 at the end */
    uint16_t size;      /* a multiple of 8, and at most LF_CONTEXT_PIECE */
    uint8_t stage, depth;
    lf_address serving; /* at the end: as in lf_sealed_labels */
} lf_context_walk;

enum { LF_CONTEXT_PIECE = 160 };

lf_context_walk lf_py_context_begin(lf_address context);

/* Takes an aligned copy of the piece. It fills in `labels`, which begin as zeros. */
void lf_py_context_step(lf_context_walk *walk, const void *copy, lf_labels *labels);

#endif
