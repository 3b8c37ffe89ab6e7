/* The answer to a query: read-only, and tied to nothing but its budget. One thread at a time. */
#ifndef LF_MODEL_PROFILE_H
#define LF_MODEL_PROFILE_H

#include "model/record.h"

typedef enum {
    LF_MODE_CPU,
    LF_MODE_WALL,
    LF_MODE_GIL,
    LF_MODE_TASKS,
    LF_MODE_NESTED_TASKS,
    LF_MODE_ALL, /* each of the above, so also their number */
} lf_mode;

/* In place of an index: the root's parent, or no stack. */
#define LF_NONE 0xffffffffU

/* Microseconds, by lf_mode. */
typedef struct {
    lf_time of[LF_MODE_ALL];
} lf_weights;

/* A run of modes. Rows of which there are many hold the weights of these alone. */
typedef struct {
    uint8_t first;
    uint8_t count;
} lf_modes;

static inline lf_weights lf_weights_unpack(const lf_time *packed, lf_modes modes) {
    lf_weights weights = {{0}};
    memcpy(weights.of + modes.first, packed, modes.count * sizeof *packed);
    return weights;
}

/* Text is valid UTF-8 with a terminator. A marker's `file` is empty. */
typedef struct {
    const char *function;
    const char *file;
    int32_t line;
    int32_t first_line; /* or LF_NATIVE_LINE */
} lf_frame;

static inline bool lf_frame_is_native(const lf_frame *frame) {
    return frame->first_line == LF_NATIVE_LINE;
}

typedef struct {
    uint32_t parent; /* an earlier stack, or LF_NONE */
    uint32_t frame;
    lf_time weight; /* its own, over all threads; for LF_MODE_ALL, the modes' sum */
} lf_profile_stack;

typedef struct {
    uint32_t pid; /* 0 for the [other] that has time of which even the process is no longer known */
    uint32_t id;
    const char *name;

    /* Only in the thread list. */
    lf_time since;  /* Unix microseconds */
    uint32_t stack; /* or LF_NONE */
    uint8_t state;  /* lf_state */
    bool holds_gil;

    bool exited;
} lf_thread_row;

/* What is over a cap has "[overflow]" for its value, or for both. */
typedef struct {
    const char *key;
    const char *value;
} lf_label;

/* A run of the profile's `labels`: one or more, no two with the same key. */
typedef struct {
    uint32_t first;
    uint32_t count;
} lf_label_set;

/* Without `split`, no sample has labels or a state. Task time never has a state. */
typedef struct {
    uint32_t stack;
    uint32_t thread;
    lf_weights weights; /* 0 for a mode that was not asked for */
    uint32_t labels;    /* an index into the profile's `label_sets`, or LF_NONE */
    uint8_t state;      /* lf_state, or LF_STATE_COUNT for none */
} lf_sample;

typedef struct {
    uint32_t stack;
    uint32_t thread;
    uint32_t labels;
    uint8_t state;
    lf_time weights[];
} lf_packed_sample;

static inline size_t lf_packed_sample_size(lf_modes modes) {
    return sizeof(lf_packed_sample) + modes.count * sizeof(lf_time);
}

/* In these three, a point in time is Unix microseconds, and `stack` may be LF_NONE. */
typedef struct {
    uint64_t id;
    uint32_t pid;
    uint32_t kind; /* lf_task_kind */
    lf_time since;
    uint32_t stack;
    uint32_t counts[LF_TASK_STATES];
} lf_group_row;

typedef struct {
    uint64_t id;
    uint64_t group;
    lf_time since;
    const char *name;
    uint32_t pid;
    uint32_t thread;
    uint32_t stack;
    uint32_t awaits;
    uint32_t first_waiter; /* an index into the profile's `waiters` */
    uint16_t waiter_count;
    uint8_t kind;  /* lf_task_kind */
    uint8_t state; /* lf_task_state */
} lf_task_row;

typedef enum {
    LF_FINDING_LOOP_BLOCKED,
    LF_FINDING_GIL_HELD,
    LF_FINDING_DEADLOCK,
    LF_FINDING_STUCK,
    LF_FINDING_SLOW_OPERATION,
    LF_FINDING_KINDS,
} lf_finding_kind;

/* "loop_blocked", and so on. */
const char *lf_finding_kind_name(lf_finding_kind kind);

typedef struct {
    uint64_t id;
    const char *kind; /* static */
    const char *summary;
    lf_time start;
    lf_time duration;
    uint32_t pid;
    uint32_t thread;
    uint32_t stack;
    bool ongoing;

    bool has_cycle; /* and so the next three; it has no members if they found no room */
    bool certain;
    uint8_t member_count;
    uint32_t first_member; /* an index into the `members` that come with the row */

    const char *operation; /* NULL, and the id 0, unless it is a slow_operation */
    uint64_t operation_id;
} lf_finding_row;

typedef struct {
    const char *name;
    uint32_t thread;
    uint32_t stack; /* or LF_NONE */
    uint32_t bond;  /* lf_bond */
} lf_member_row;

static inline int64_t lf_group_size(const lf_group_row *group) {
    return (int64_t)group->counts[LF_TASK_RUNNING] + group->counts[LF_TASK_READY] +
           group->counts[LF_TASK_SUSPENDED];
}

typedef struct {
    uint64_t total;
    uint64_t omitted;
} lf_task_totals;

/* A lane has a series for each lf_state, and then one for holding the GIL. */
enum { LF_SERIES_GIL = LF_STATE_COUNT, LF_SERIES, LF_MAX_COLUMNS = 122 };

/* The series of a timeline. The first five are microseconds within a column, summed over the
 * processes; but those share a cgroup, so its throttling counts once. The last three are the
 * column's peak of the sum over the processes, or LF_UNMEASURED. */
typedef enum {
    LF_TRACK_CPU,
    LF_TRACK_THROTTLED,
    LF_TRACK_GIL_WAIT,
    LF_TRACK_GC,
    LF_TRACK_LOOP_BLOCKED,
    LF_TRACK_RSS, /* bytes */
    LF_TRACK_THREADS,
    LF_TRACK_TASKS,
    LF_TRACKS,
} lf_track;

enum { LF_FIRST_PEAK = LF_TRACK_RSS, LF_UNMEASURED = -1, LF_MAX_POINTS = 4000 };

typedef struct {
    lf_mode mode;
    bool lines;
    bool split;
    lf_time from; /* Unix microseconds */
    lf_time to;
    lf_time resolution; /* 0 for a recording, which is exact */

    const lf_thread_row *threads;
    const lf_frame *frames;
    const lf_profile_stack *stacks;
    const void *samples; /* see lf_profile_sample */
    lf_modes packed;
    uint32_t thread_count;
    uint32_t frame_count;
    uint32_t stack_count;
    uint32_t sample_count;

    /* Only with `split`. */
    const lf_label_set *label_sets;
    const lf_label *labels;
    uint32_t label_set_count;

    /* Only in a listing of tasks. */
    const lf_group_row *groups; /* largest first */
    const lf_task_row *tasks;
    const uint64_t *waiters;
    uint32_t group_count;
    uint32_t task_count;
    lf_task_totals task_totals;
    uint64_t next_offset; /* the total or more on the last page */

    /* Only in the list of findings. */
    const lf_finding_row *findings; /* newest first */
    const lf_member_row *members;
    uint32_t finding_count;
    uint64_t findings_dropped;

    /* Only in lanes, of which `threads` are the rows; the first three in a timeline too. */
    const lf_time *edges; /* one more than columns, in Unix microseconds */
    const lf_time *cells; /* see lf_profile_series and lf_profile_track */
    uint32_t column_count;
    uint32_t lanes_omitted;
    lf_time lane_totals[LF_SERIES]; /* the omitted ones' included */
} lf_profile;

/* Microseconds, by column. */
static inline const lf_time *lf_profile_series(const lf_profile *profile, uint32_t lane,
                                               uint32_t series) {
    return profile->cells + ((size_t)lane * LF_SERIES + series) * profile->column_count;
}

/* By column. */
static inline const int64_t *lf_profile_track(const lf_profile *timeline, lf_track track) {
    return timeline->cells + (size_t)track * timeline->column_count;
}

static inline lf_sample lf_profile_sample(const lf_profile *profile, uint32_t index) {
    size_t offset = index * lf_packed_sample_size(profile->packed);
    const lf_packed_sample *row = (const void *)((const char *)profile->samples + offset);
    return (lf_sample){row->stack, row->thread, lf_weights_unpack(row->weights, profile->packed),
                       row->labels, row->state};
}

/* Accepts NULL. */
void lf_profile_free(lf_profile *profile);

#endif
