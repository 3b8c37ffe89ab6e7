/* The batches in which samples travel from a sampler to the store. A batch holds no pointers and
 * needs no earlier batch's tables, so it can cross a process boundary as it is.
 *
 *   batch   = BEGIN record* END
 *   record  = lf_record_header, one struct below, its variable tail, zeros up to a multiple of 8
 *
 * FUNCTION and STACK records are numbered from 0 in each batch, each kind by itself, and come
 * before their first use. Text is meant to be UTF-8, but the store trusts nothing in a batch.
 * Callable on any thread; not in the signal handler. */
#ifndef LF_MODEL_RECORD_H
#define LF_MODEL_RECORD_H

#include "base/buffer.h"
#include "base/clock.h"
#include "model/modes.h"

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
    LF_LOSS_TRUNCATED,    /* a stack was too deep or too brief to keep whole */
    LF_LOSS_MEMORY_LIMIT, /* the store had no room for a new stack or thread */
    LF_LOSS_UNWIND,       /* a sample's native frames could not be followed to the root */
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

#define LF_OVERFLOW_NAME "[overflow]"
extern const char *const lf_marker_names[LF_MARKER_COUNT];

/* A library's own threads get a frame whose name has this prefix. Like a marker, it has no file. */
#define LF_LIBRARY_THREADS "[threads: "

/* As a function's number, the marker's frame. As a stack's, the stack of that frame alone. */
#define LF_MARKER_ID(marker) (0xffffff00U + (uint32_t)(marker))

static inline bool lf_is_marker_id(uint32_t number) {
    return number - LF_MARKER_ID(0) < LF_MARKER_COUNT;
}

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
    LF_RECORD_TASK_TIME,
    LF_RECORD_CENSUS,
    LF_RECORD_GROUP,
    LF_RECORD_TASK,
    LF_RECORD_STALL,
    LF_RECORD_DUMP,
    LF_RECORD_DEADLOCK,
    LF_RECORD_LABELS,
    LF_RECORD_GAUGES,
    LF_RECORD_SLOW_CALL,
    LF_RECORD_CALLS, /* these three: see model/operation_record.h */
    LF_RECORD_CALL,
    LF_RECORD_QUERIES,
    LF_RECORD_CONTENTION,
    LF_RECORD_HOLDER,
    LF_RECORD_ALLOC, /* these four: see model/heap_record.h */
    LF_RECORD_BLOCK,
    LF_RECORD_FREE,
    LF_RECORD_MEMORY,
    LF_RECORD_EVIDENCE,      /* see model/evidence_record.h */
    LF_RECORD_REPLAY_COUNTS, /* these are only in a replay: see store/ingest/replay_records.h */
    LF_RECORD_REPLAY_PROCESS,
    LF_RECORD_REPLAY_STACK,
    LF_RECORD_REPLAY_THREAD,
    LF_RECORD_REPLAY_TIME,
    LF_RECORD_REPLAY_SPAN,
    LF_RECORD_REPLAY_SLOT,
    LF_RECORD_REPLAY_FINDING,
    LF_RECORD_REPLAY_BLOCK,
    LF_RECORD_REPLAY_TRACED,
    LF_RECORD_REPLAY_PAUSE,
    LF_RECORD_REPLAY_OPERATIONS, /* these too: see store/operations/replay.c */
    LF_RECORD_REPLAY_CALL_COUNTS,
    LF_RECORD_REPLAY_CALL,
    LF_RECORD_REPLAY_CALL_SAMPLE,
    LF_RECORD_REPLAY_QUERY,
    LF_RECORD_KINDS,
} lf_record_kind;

typedef struct {
    uint32_t kind;
    uint32_t size; /* of the struct and its tail, without the padding */
} lf_record_header;

typedef struct {
    uint32_t pid;
    uint32_t is_replay; /* it comes from another store, and `pid` is 0 */
} lf_record_begin;

/* As a function's `first_line`: it is native. Its name is a symbol, its file the base name of a
 * library, and its frames have line 0. */
#define LF_NATIVE_LINE (-1)

/* A context frame stands among the Python frames, and says what they were working on. */
typedef enum {
    LF_CONTEXT_CLASS,
    LF_CONTEXT_TEMPLATE,
    LF_CONTEXT_QUERY,
    LF_CONTEXT_IMPORT,
    LF_NO_CONTEXT, /* so also their number */
} lf_context;

/* As a function's `first_line`: it is a context of that kind. Its file may be empty, and its frames
 * have a line of that file, or 0. */
static inline int32_t lf_context_line(lf_context context) {
    return LF_NATIVE_LINE - 1 - (int32_t)context;
}

static inline lf_context lf_context_of(int32_t first_line) {
    bool is_one = first_line < LF_NATIVE_LINE && first_line > lf_context_line(LF_NO_CONTEXT);
    return is_one ? (lf_context)(LF_NATIVE_LINE - 1 - first_line) : LF_NO_CONTEXT;
}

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

/* What a thread is doing. Alone it is the body of three records:
 *   PARK      opens a span at `time`: wall time that grows with the END records until a WAKE.
 *   POSITION  replaces the thread's row in the thread list; `time` is when its state began.
 *             A thread is listed from its first POSITION to its EXIT. It has no native frames.
 *   DUMP      is such a row with native frames, for the one reply that asked for it. */
typedef struct {
    lf_time time;
    uint32_t thread;
    uint32_t stack;
    uint32_t labels; /* the number of a LABELS record, or 0 for none */
    uint8_t state;   /* lf_state */
    uint8_t holds_gil;
    uint16_t reserved;
} lf_record_activity;

enum { LF_MAX_LABELS = 16, LF_MAX_LABEL_SIZE = 200 };

enum { LF_TRACE_ID_SIZE = 16, LF_SPAN_ID_SIZE = 8 };

/* OpenTelemetry's ids, in the order in which their bytes are printed. All zeros is none. */
typedef struct {
    uint8_t trace_id[LF_TRACE_ID_SIZE];
    uint8_t span_id[LF_SPAN_ID_SIZE];
} lf_trace_context;

static inline bool lf_is_trace_id(const uint8_t id[LF_TRACE_ID_SIZE]) {
    static const uint8_t none[LF_TRACE_ID_SIZE];
    return memcmp(id, none, sizeof none) != 0;
}

/* A set of labels. These records are numbered from 1 in each batch, and come before their first
 * use. The tail is a key, a zero byte, a value and a zero byte for each, in the order of the keys.
 * An operation's name is the value of the key "operation". */
typedef struct {
    uint64_t call; /* the one call of an operation that the time belongs to, or 0; not a label */
    lf_trace_context trace; /* nor is this, and with it the tail may be empty */
} lf_record_labels;

/* The process as a whole, about once a second while sampling. */
typedef struct {
    lf_time time;
    lf_time throttled; /* how long its cgroup has been held back since the record before */
    uint64_t rss;      /* bytes */
    uint32_t threads;  /* not counting ours */
    uint32_t tasks;
} lf_record_gauges;

/* A call of an operation that has lasted `--slow-after` or more. The tail is the operation's name.
 * It comes in every batch while the call runs and sampling is on, and once more when it is over. */
typedef struct {
    uint64_t call; /* 1 to 2^53 - 1, and no other process has it */
    lf_time start;
    lf_time until;
    uint32_t thread; /* or LF_NO_THREAD */
    uint32_t stack;  /* where it is now; LF_NO_STACK if that is not known, or where it was */
    uint8_t state;   /* lf_state; goes with `stack` */
    uint8_t is_over;
    uint8_t is_job; /* an integration's job or test, which may be long by design */
    uint8_t reserved[5];
} lf_record_slow_call;

/* Weights, booked at `activity.time`. The GIL's weight is the wall time, if it is held. */
typedef struct {
    lf_record_activity activity;
    lf_time cpu;
    lf_time wall;
} lf_record_sample;

/* Time that threads have waited for a lock or the GIL. The thread, stack and labels are the
 * holder's. The state is the waiters': LF_STATE_LOCK_WAIT or LF_STATE_GIL_WAIT. */
typedef struct {
    lf_record_activity activity;
    lf_time waited;
} lf_record_contention;

/* Who holds a lock, or the GIL, that threads wait for. It comes in every batch for as long as that
 * lasts, after the POSITIONs. The tail is `waiters` thread ids of 32 bits, then the lock's name. */
typedef struct {
    uint32_t thread;
    uint32_t stack;  /* where the holder is, or LF_NO_STACK */
    uint32_t origin; /* its last frame is the line that took the lock; or LF_NO_STACK */
    uint32_t waiters;
} lf_record_holder;

/* WAKE closes the thread's span. EXIT does too, and ends the thread.
 * Neither these nor a PARK is dated before the previous END, so a span never shrinks. */
typedef struct {
    lf_time time;
    uint32_t thread;
    uint32_t reserved;
} lf_record_event;

/* The elapsed time of tasks, booked at `time`. It is no part of any thread's CPU or wall time.
 * `thread` is the one whose loop they belong to, and may be one that the store does not know. */
typedef struct {
    lf_time time;
    uint32_t thread;
    uint32_t stack;
    lf_time flat;   /* for mode=tasks */
    lf_time nested; /* for mode=tasks with nest */
    uint32_t labels;
    uint32_t source; /* 0 for tasks; or another lf_weight_source, whose weight is `flat` */
} lf_record_task_time;

typedef enum { LF_TASK_ASYNCIO, LF_TASK_GREENLET, LF_TASK_TRIO, LF_TASK_KINDS } lf_task_kind;
typedef enum { LF_TASK_RUNNING, LF_TASK_READY, LF_TASK_SUSPENDED, LF_TASK_STATES } lf_task_state;

/* Begins a count of tasks: the GROUP and TASK records up to the next CENSUS, or the END, are all of
 * it. A live one has no TASK records, replaces the process's last, and comes only if that has
 * changed. A listing answers the `listing` that was asked of the sampler, and replaces nothing. */
typedef struct {
    uint32_t is_listing;
    uint32_t total;   /* of tasks; more than the groups have, if some of those found no room */
    uint32_t omitted; /* tasks beyond `total` that the sampler has no room to follow */
    uint32_t reserved;
} lf_record_census;

/* The tasks of one kind that have one stack. Groups come in no particular order. */
typedef struct {
    uint64_t id;    /* 1 to 2^53 - 1, and the same whenever the kind and the stack are */
    lf_time since;  /* the earliest among its tasks */
    uint32_t stack; /* or LF_NO_STACK */
    uint32_t kind;  /* lf_task_kind */
    uint32_t counts[LF_TASK_STATES];
    uint32_t reserved;
} lf_record_group;

/* One row of a listing. The tail is `waiters` ids of 64 bits, then the name. */
typedef struct {
    uint64_t id; /* 1 to 2^53 - 1 */
    uint64_t group;
    lf_time since;
    uint32_t stack;  /* or LF_NO_STACK */
    uint32_t thread; /* or LF_NO_THREAD */
    uint32_t awaits; /* how many tasks have this one among their waiters */
    uint16_t waiters;
    uint8_t kind;  /* lf_task_kind */
    uint8_t state; /* lf_task_state */
} lf_record_task;

/* A stretch of time in which a thread has not let go of something, or not got anywhere. */
typedef enum {
    LF_STALL_LOOP,  /* one callback of its event loop */
    LF_STALL_GIL,   /* it keeps the GIL, though another thread has asked for it */
    LF_STALL_SPIN,  /* it runs, but its registers show no value that they have not had before */
    LF_STALL_REGEX, /* one call of the regular expression engine */
    LF_STALL_KINDS,
} lf_stall_kind;

/* A report on a thread's stall. It may be in one of each kind. Most are short, with one record or
 * none. One is over once a record says so or is of the next of its kind, or the thread exits. */
typedef struct {
    lf_time start; /* the best estimate so far; a later record may move it a little earlier */
    lf_time until; /* it has lasted until then, at least; never earlier than the record before */
    uint32_t thread;
    uint32_t step;  /* a number that differs from that of the thread's stall before */
    uint32_t stack; /* where it is from `until` on; LF_NO_STACK if where it was */
    uint8_t state;  /* lf_state; goes with `stack` */
    uint8_t is_over;
    uint8_t kind;     /* lf_stall_kind */
    uint8_t shut_out; /* of LF_STALL_GIL: the threads seen waiting, up to 255; 0 if unknown */
    lf_time cpu_wait; /* the part from start to until in which it only waited for a CPU */
} lf_record_stall;

/* What a thread in a deadlock waits for, and how that is known to be another's. */
typedef enum {
    LF_WAITS_FOR_OWNED_LOCK,   /* a lock or mutex that records its owner */
    LF_WAITS_FOR_ENTERED_LOCK, /* a lock that does not; but the other is in a `with` block on it */
    LF_WAITS_FOR_UNOWNED_LOCK, /* a lock that does not; the other's code only refers to it */
    LF_WAITS_FOR_JOIN,         /* the other's end */
    LF_WAITS_FOR_GIL,
    LF_DEADLOCK_WAITS,
} lf_deadlock_wait;

enum { LF_LOCK_NAME_SIZE = 64 };

/* It waits for the next member, and the last for the first. */
typedef struct {
    uint32_t thread;
    uint32_t stack;     /* or LF_NO_STACK */
    uint32_t waits_for; /* lf_deadlock_wait */
    uint32_t origin; /* its last frame is the line where the next took the lock; or LF_NO_STACK */
    char lock[LF_LOCK_NAME_SIZE]; /* its name, padded with zeros; if empty, there is no origin */
} lf_record_member;

enum { LF_MAX_MEMBERS = 16 };

/* Threads that wait for each other, with no timeout. The tail is 1 to LF_MAX_MEMBERS members; one
 * alone waits for itself. It comes in every batch for as long as it lasts and sampling is on. */
typedef struct {
    lf_time start; /* when the last of them began to wait */
    uint64_t id;   /* the same in each of its records, and in no other deadlock's */
} lf_record_deadlock;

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

typedef struct {
    lf_record_begin begin;
    lf_record_end end;
    lf_bytes records; /* those between the two */
    uint64_t kinds;   /* of those: see lf_batch_has */
} lf_parsed_batch;

/* False unless `bytes` is exactly one batch, whose END has a possible time. */
bool lf_batch_parse(lf_bytes bytes, lf_parsed_batch *batch);

static inline bool lf_batch_has(const lf_parsed_batch *batch, lf_record_kind kind) {
    return batch->kinds >> kind & 1;
}

/* If the END is in the future by `clock`, dates it now and returns true. Otherwise one wrong END
 * would make every process's history look old. `clock` may be NULL, for no check. */
bool lf_batch_correct_end(lf_parsed_batch *batch, lf_time (*clock)(void));

/* Takes a struct off the front of a record. */
static inline bool lf_take(lf_bytes *content, void *body, size_t size) {
    if (content->size < size) {
        return false;
    }
    memcpy(body, content->data, size);
    *content = (lf_bytes){content->data + size, content->size - size};
    return true;
}

/* Takes text, and the zero byte that ends it, off the front of a record. */
static inline bool lf_take_text(lf_bytes *content, lf_bytes *text) {
    const char *end = content->size ? memchr(content->data, 0, content->size) : NULL;
    if (end) {
        *text = (lf_bytes){content->data, (size_t)(end - content->data)};
        *content = (lf_bytes){end + 1, content->size - text->size - 1};
    }
    return end != NULL;
}

/* JSON readers hold no larger number exactly. */
static inline bool lf_is_id(uint64_t id) {
    return id > 0 && id < (uint64_t)1 << 53;
}

#endif
