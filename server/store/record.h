/* The batches in which samples travel from a sampler to the store. A batch holds no pointers and
 * needs no earlier batch's tables, so it can cross a process boundary as it is.
 *
 *   batch   = BEGIN record* END
 *   record  = lf_record_header, one struct below, its variable tail, zeros up to a multiple of 8
 *
 * FUNCTION and STACK records are numbered from 0 in each batch, each kind by itself, and come
 * before their first use. Text is meant to be UTF-8, but the store trusts nothing in a batch.
 * Callable on any thread; not in the signal handler. */
#ifndef LF_STORE_RECORD_H
#define LF_STORE_RECORD_H

#include "base/buffer.h"
#include "base/clock.h"

enum { LF_MAX_DEPTH = 1024 }; /* frames in a stack, markers included */

typedef enum {
    LF_STATE_RUNNING,
    LF_STATE_GIL_WAIT,
    LF_STATE_LOCK_WAIT,
    LF_STATE_IO_WAIT,
    LF_STATE_SLEEPING,
    LF_STATE_WAITING, /* the kernel will not say for what */
    LF_STATE_COUNT,
} lf_state;

typedef enum {
    LF_LOSS_MISSED_TICKS, /* the sampler thread ran late */
    LF_LOSS_UNREADABLE,   /* a stack was half linked, or moved while it was read */
    LF_LOSS_OVERDUE,      /* a thread used CPU, and no sample caught it */
    LF_LOSS_NO_TIMER,     /* the kernel refused a thread its timer */
    LF_LOSS_BUFFER_FULL,  /* no room between the handler and the store */
    LF_LOSS_TRUNCATED,    /* a stack was too deep to keep whole */
    LF_LOSS_MEMORY_LIMIT, /* the store had no room for a new stack or thread */
    LF_LOSS_COUNT,
} lf_loss;

/* A marker is a frame of no file. It needs no record: see LF_MARKER_ID. */
typedef enum {
    LF_MARKER_GC,
    LF_MARKER_TRUNCATED,
    LF_MARKER_UNSAMPLED,
    LF_MARKER_OVERFLOW,
    LF_MARKER_LIVEFLAME,
    LF_MARKER_COUNT,
} lf_marker;

/* As a function's number, the marker's frame. As a stack's, the stack of that frame alone. */
#define LF_MARKER_ID(marker) (0xffffff00U + (uint32_t)(marker))

/* As a stack's number in a POSITION record: the thread has no Python frame. */
#define LF_NO_STACK 0xffffffffU

/* The thread of time that belongs to no known thread. It needs no THREAD record. */
#define LF_NO_THREAD 0U

typedef enum {
    LF_RECORD_BEGIN = 1,
    LF_RECORD_FUNCTION,
    LF_RECORD_STACK, /* no struct: its tail is 1 to LF_MAX_DEPTH lf_record_frame, outermost first */
    LF_RECORD_THREAD,
    LF_RECORD_SAMPLE,
    LF_RECORD_PARK,
    LF_RECORD_WAKE,
    LF_RECORD_POSITION,
    LF_RECORD_EXIT,
    LF_RECORD_END,
} lf_record_kind;

typedef struct {
    uint32_t kind;
    uint32_t size; /* of the struct and its tail, without the padding */
} lf_record_header;

typedef struct {
    uint32_t pid;
    uint32_t reserved;
} lf_record_begin;

/* The tail is the qualified name, then the file. */
typedef struct {
    int32_t first_line;
    uint32_t name_size;
} lf_record_function;

typedef struct {
    uint32_t function;
    int32_t line; /* 0 when unknown */
} lf_record_frame;

/* Introduces a thread, or renames one that has not exited. The tail is the name.
 * After an EXIT, the same id means another thread. */
typedef struct {
    uint32_t thread; /* the kernel's id */
    uint32_t reserved;
} lf_record_thread;

/* What a thread is doing. Alone it is the body of two records:
 *   PARK      opens a span at `time`: wall time that grows with the END records until a WAKE.
 *   POSITION  replaces the thread's row in the thread list; `time` is when its state began.
 *             A thread is listed from its first POSITION to its EXIT. */
typedef struct {
    lf_time time;
    uint32_t thread;
    uint32_t stack;
    uint32_t labels; /* a set of labels; 0 is the empty one, and the only one that is defined */
    uint8_t state;   /* lf_state */
    uint8_t holds_gil;
    uint16_t reserved;
} lf_record_activity;

/* Weights, booked at `activity.time`. The GIL's weight is the wall time, if it is held. */
typedef struct {
    lf_record_activity activity;
    lf_time cpu;
    lf_time wall;
} lf_record_sample;

/* WAKE closes the thread's span. EXIT does too, and ends the thread.
 * Neither these nor a PARK is dated before the previous END, so a span never shrinks. */
typedef struct {
    lf_time time;
    uint32_t thread;
    uint32_t reserved;
} lf_record_event;

typedef struct {
    lf_time time;     /* open spans are known to last until here; no record is dated later */
    uint64_t samples; /* stacks taken in this batch */
    uint64_t lost[LF_LOSS_COUNT];
} lf_record_end;

/* Appends one record, whole or not at all. The buffer's `failed` stays clear either way. */
bool lf_record_write(lf_buffer *batch, lf_record_kind kind, const void *body, size_t body_size,
                     lf_bytes tail);

/* Takes the next record off the front of `rest`. False at the end, or if what is left is no
 * record: `rest` is then not empty. `content` is its struct and tail. */
bool lf_record_read(lf_bytes *rest, lf_record_kind *kind, lf_bytes *content);

#endif
