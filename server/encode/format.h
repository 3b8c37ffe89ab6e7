/* What the encoder shares with the formats. Inside encode; one thread at a time. */
#ifndef LF_ENCODE_FORMAT_H
#define LF_ENCODE_FORMAT_H

#include "encode/encoder.h"

/* How far a format has got. It starts as zeros. */
typedef struct {
    const lf_profile *profile;
    uint32_t section;
    uint32_t item;
    uint32_t waiter; /* the next of the current task's */
    uint32_t waiters_left;
    const lf_finding_row *cycle; /* the finding whose cycle is being written, or NULL */
    uint32_t part;               /* the next of its members, or of the current lane's series */
    uint32_t depth;              /* frames of the current stack that are still to be written */
    uint32_t path[LF_MAX_DEPTH]; /* those frames, innermost first */
} lf_cursor;

void lf_cursor_enter(lf_cursor *cursor, uint32_t stack);

static inline const lf_frame *lf_cursor_next_frame(lf_cursor *cursor) {
    return &cursor->profile->frames[cursor->path[--cursor->depth]];
}

/* Each writes one piece, with at most two strings in it; or returns false at the end. */
bool lf_json_profile_step(lf_cursor *cursor, lf_buffer *out);
bool lf_json_threads_step(lf_cursor *cursor, lf_buffer *out);
bool lf_json_tasks_step(lf_cursor *cursor, lf_buffer *out);
bool lf_json_findings_step(lf_cursor *cursor, lf_buffer *out);
bool lf_json_lanes_step(lf_cursor *cursor, lf_buffer *out);
bool lf_folded_step(lf_cursor *cursor, lf_buffer *out);

/* The piece before the first step. */
void lf_json_profile_head(const lf_profile *profile, const lf_server_status *status,
                          lf_buffer *out);
void lf_json_tasks_head(const lf_profile *profile, lf_buffer *out);
void lf_json_lanes_head(const lf_profile *profile, lf_buffer *out);
void lf_json_findings_head(const lf_profile *profile, lf_buffer *out);

#endif
