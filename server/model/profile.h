/* A profile: weights on stacks, by thread. Read-only plain data; one thread at a time. */
#ifndef LF_MODEL_PROFILE_H
#define LF_MODEL_PROFILE_H

#include "model/filter_text.h"
#include "model/modes.h"
#include "model/record.h"

/* In place of an index: the root's parent, or no stack. */
#define LF_NONE 0xffffffffU

/* By lf_mode. */
typedef struct {
    lf_weight of[LF_MODE_ALL];
} lf_weights;

/* A run of modes. Rows of which there are many hold the weights of these alone. */
typedef struct {
    uint8_t first;
    uint8_t count;
} lf_modes;

static inline lf_weights lf_weights_unpack(const lf_weight *packed, lf_modes modes) {
    lf_weights weights = {{0}};
    memcpy(weights.of + modes.first, packed, modes.count * sizeof *packed);
    return weights;
}

/* Text is valid UTF-8 with a terminator. A marker's `file` is empty. */
typedef struct {
    const char *function;
    const char *file;
    int32_t line;
    int32_t first_line; /* or LF_NATIVE_LINE, or an lf_context_line */
} lf_frame;

static inline bool lf_frame_is_marker(const lf_frame *frame, lf_marker marker) {
    return !*frame->file && !strcmp(frame->function, lf_marker_names[marker]);
}

static inline bool lf_frame_is_native(const lf_frame *frame) {
    return frame->first_line == LF_NATIVE_LINE;
}

static inline lf_context lf_frame_context(const lf_frame *frame) {
    return lf_context_of(frame->first_line);
}

static inline bool lf_frame_is_python(const lf_frame *frame) {
    return *frame->file && frame->first_line >= 0;
}

typedef struct {
    uint32_t parent; /* an earlier stack, or LF_NONE */
    uint32_t frame;
    lf_weight weight; /* its own, over all threads; for LF_MODE_ALL, the modes' sum */
} lf_profile_stack;

/* The frames and stacks that a result's rows refer to by index. */
typedef struct {
    const lf_frame *frames;
    const lf_profile_stack *stacks;
    uint32_t frame_count;
    uint32_t stack_count;
} lf_stack_tree;

/* The thread, of the same process, that holds the lock or the GIL that another waits for. */
typedef struct {
    const char *name;
    const char *lock;
    uint32_t id;     /* LF_NO_THREAD for none, and the rest then means nothing */
    uint32_t stack;  /* or LF_NONE */
    uint32_t origin; /* a stack whose last frame is the line that took the lock, or LF_NONE */
} lf_holder_row;

typedef struct {
    uint32_t pid; /* 0 for the [other] that has time of which even the process is no longer known */
    uint32_t id;
    const char *name;

    /* Only in the thread list. */
    lf_holder_row blocked_by;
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

/* Whether it is the one that a filter names as "key:value". */
static inline bool lf_label_matches(lf_label label, const char *text) {
    size_t size = strlen(label.key);
    return !strncmp(text, label.key, size) && text[size] == ':' &&
           !strcmp(text + size + 1, label.value);
}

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
    uint8_t skipped; /* its run of modes starts so many after the profile's `packed` */
    lf_weight weights[];
} lf_packed_sample;

static inline size_t lf_packed_sample_size(lf_modes modes) {
    return sizeof(lf_packed_sample) + modes.count * sizeof(lf_weight);
}

/* The part of a sample's weight in one mode that belongs to a span of a trace. Together, a sample's
 * links may claim more than it has, where the window cuts through a second. */
typedef struct {
    uint32_t sample;
    uint32_t mode;
    lf_weight weight;
    lf_trace_context context;
} lf_span_link;

typedef struct {
    lf_mode mode;   /* LF_MODE_ALL for several */
    unsigned modes; /* see lf_mode_bits; an older file lacks the newer ones */
    bool lines;
    bool split;
    lf_time from; /* Unix microseconds */
    lf_time to;
    lf_time resolution; /* 0 for a recording, which is exact */
    lf_time sampled;    /* how long sampling was on between `from` and `to` */

    lf_stack_tree tree;
    const lf_thread_row *threads;
    const void *samples; /* see lf_profile_sample */
    lf_modes packed;
    uint32_t thread_count;
    uint32_t sample_count;

    /* Only with `split`. */
    const lf_label_set *label_sets;
    const lf_label *labels;
    uint32_t label_set_count;

    const lf_span_link *links; /* only if they were asked for */
    uint32_t link_count;

    lf_filters filters;
    lf_filter_values available[LF_LISTED_FILTERS]; /* without the filters, if they match nothing */
} lf_profile;

/* The name under which it has the weights of that mode. */
static inline const char *lf_profile_field(const lf_profile *profile, lf_mode mode) {
    return profile->mode == LF_MODE_ALL ? lf_field_of_mode(mode) : lf_name_of_mode(mode);
}

static inline lf_sample lf_profile_sample(const lf_profile *profile, uint32_t index) {
    size_t offset = index * lf_packed_sample_size(profile->packed);
    const lf_packed_sample *row = (const void *)((const char *)profile->samples + offset);
    lf_modes modes = {profile->packed.first + row->skipped, profile->packed.count};
    return (lf_sample){row->stack, row->thread, lf_weights_unpack(row->weights, modes), row->labels,
                       row->state};
}

/* The value of its label `operation`, or NULL. */
static inline const char *lf_sample_operation(const lf_profile *profile, lf_sample sample) {
    lf_label_set set =
        sample.labels == LF_NONE ? (lf_label_set){0} : profile->label_sets[sample.labels];
    for (uint32_t i = set.first; i < set.first + set.count; i++) {
        if (!strcmp(profile->labels[i].key, "operation")) {
            return profile->labels[i].value;
        }
    }
    return NULL;
}

#endif
