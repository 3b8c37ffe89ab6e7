/* The answer to a query: read-only, and tied to nothing but its budget. One thread at a time. */
#ifndef LF_STORE_PROFILE_H
#define LF_STORE_PROFILE_H

#include "store/record.h"

typedef enum {
    LF_MODE_CPU,
    LF_MODE_WALL,
    LF_MODE_GIL,
    LF_MODE_ALL, /* each of the above, so also their number */
} lf_mode;

/* In place of an index: the root's parent, or no stack. */
#define LF_NONE 0xffffffffU

/* Microseconds, by lf_mode. */
typedef struct {
    lf_time of[LF_MODE_ALL];
} lf_weights;

/* Text is valid UTF-8 with a terminator. A marker's `file` is empty. */
typedef struct {
    const char *function;
    const char *file;
    int32_t line;
    int32_t first_line;
} lf_frame;

typedef struct {
    uint32_t parent; /* an earlier stack, or LF_NONE */
    uint32_t frame;
    lf_time weight; /* its own, over all threads; for LF_MODE_ALL, the modes' sum */
} lf_profile_stack;

typedef struct {
    uint32_t pid;
    uint32_t id;
    const char *name;

    /* Only in the thread list. */
    lf_time since;  /* Unix microseconds */
    uint32_t stack; /* or LF_NONE */
    uint8_t state;  /* lf_state */
    bool holds_gil;
} lf_thread_row;

typedef struct {
    uint32_t stack;
    uint32_t thread;
    lf_weights weights; /* 0 for a mode that was not asked for */
} lf_sample;

typedef struct {
    lf_mode mode;
    bool lines;
    lf_time from; /* Unix microseconds */
    lf_time to;
    lf_time resolution; /* 0 for a recording, which is exact */

    const lf_thread_row *threads;
    const lf_frame *frames;
    const lf_profile_stack *stacks;
    const lf_sample *samples;
    uint32_t thread_count;
    uint32_t frame_count;
    uint32_t stack_count;
    uint32_t sample_count;
} lf_profile;

/* Accepts NULL. */
void lf_profile_free(lf_profile *profile);

#endif
