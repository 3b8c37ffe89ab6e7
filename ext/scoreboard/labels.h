/* The labels that are in force somewhere, as plain numbers: see scoreboard.h for what they stand
 * for. Callable anywhere, the signal handler too. */
#ifndef LF_SCOREBOARD_LABELS_H
#define LF_SCOREBOARD_LABELS_H

#include "model/operation_record.h"

typedef struct {
    uint32_t serial; /* never 0 */
    uint16_t slot;   /* the scoreboard's, while the call runs */
    uint16_t name;   /* a pair; the call may have been renamed since */
} lf_call_ref;

/* Both lists end at their first zero, and have only zeros after it. It has no padding, so it can be
 * compared and hashed as bytes. */
typedef struct {
    uint16_t pairs[LF_MAX_LABELS];
    lf_call_ref calls[LF_MAX_NESTING]; /* outermost first */
    uint16_t query;                    /* the one that is running, or 0; a scope has none */
    uint16_t reserved;
    lf_trace_context trace; /* OpenTelemetry's current span */
} lf_labels;

static inline bool lf_labels_are_empty(const lf_labels *labels) {
    return !labels->pairs[0] && !lf_is_trace_id(labels->trace.trace_id);
}

static inline size_t lf_labels_depth(const lf_labels *labels) {
    size_t depth = 0;
    while (depth < LF_MAX_NESTING && labels->calls[depth].serial) {
        depth++;
    }
    return depth;
}

static inline bool lf_labels_have_call(const lf_labels *labels, uint32_t serial) {
    for (size_t i = 0; i < LF_MAX_NESTING; i++) {
        if (labels->calls[i].serial == serial) {
            return true;
        }
    }
    return false;
}

/* What follows the header of the object in our context variable. */
typedef struct {
    uintptr_t seal; /* tells it from any other memory, and from what it leaves when it is freed */
    lf_labels labels;
    /* The address of a word that is 0 once the HTTP request around it has been served; or 0. */
    uintptr_t serving;
} lf_sealed_labels;

static inline uintptr_t lf_seal_of(uintptr_t object) {
    return object ^ 0x6c69766566a3c917U;
}

#endif
