/* Arithmetic on times and weights, and the way that they are handed around inside the store.
 * Callable anywhere. */
#ifndef LF_MODEL_WEIGHTS_H
#define LF_MODEL_WEIGHTS_H

#include "model/profile.h"

/* Later than any time that the store accepts, and the most that a double holds exactly. */
#define LF_FOREVER ((lf_time)1 << 53)

/* Only nonsense in a batch adds up to the limit. */
static inline void lf_add_saturating(int64_t *sum, int64_t more) {
    if (__builtin_add_overflow(*sum, more, sum)) {
        *sum = more < 0 ? -INT64_MAX : INT64_MAX;
    }
}

static inline void lf_weights_add(lf_weights *sum, lf_weights more) {
    for (int i = 0; i < LF_MODE_ALL; i++) {
        lf_add_saturating(&sum->of[i], more.of[i]);
    }
}

/* A mode of bytes comes with the count of its blocks, which is the next. */
static inline lf_modes lf_modes_of(lf_mode mode) {
    return mode == LF_MODE_ALL ? (lf_modes){0, LF_MODE_ALL}
                               : (lf_modes){mode, 1 + (lf_mode_table[mode].unit == LF_UNIT_BYTES)};
}

static inline void lf_weights_add_packed(lf_weight *packed, lf_modes modes, lf_weights more) {
    for (int i = 0; i < modes.count; i++) {
        lf_add_saturating(&packed[i], more.of[modes.first + i]);
    }
}

static inline lf_weight lf_weight_in(lf_weights weights, lf_mode mode) {
    if (mode != LF_MODE_ALL) {
        return weights.of[mode];
    }
    lf_weight sum = 0;
    for (int i = 0; i < LF_MODE_ALL; i++) {
        lf_add_saturating(&sum, weights.of[i]);
    }
    return sum;
}

/* With the time in awaits moved to the wall time. */
static inline lf_weights lf_weights_with_awaits(lf_weights weights) {
    lf_add_saturating(&weights.of[LF_MODE_WALL], weights.of[LF_MODE_AWAITS]);
    weights.of[LF_MODE_AWAITS] = 0;
    return weights;
}

/* The weight by which an answer chooses the stacks to keep. In a plain sum of all modes, a byte
 * would count as a microsecond, and allocations would push out all time. It is 0 only if every
 * weight is. */
static inline lf_weight lf_importance_in(const lf_weights *weights, lf_mode mode) {
    if (mode != LF_MODE_ALL) {
        return weights->of[mode];
    }
    lf_weight sum = 0;
#pragma GCC unroll 16
    for (int i = 0; i < LF_MODE_ALL; i++) {
        int shift = lf_mode_table[i].unit == LF_UNIT_MICROSECONDS        ? 0
                    : lf_mode_table[i].aggregation == LF_AGGREGATE_LEVEL ? 4
                                                                         : 10;
        lf_add_saturating(&sum, weights->of[i] >> shift | (shift && weights->of[i]));
    }
    return sum;
}

/* Ranks weights to within a factor of two, without sorting. */
enum { LF_WEIGHT_CLASSES = 64 };
static inline int lf_weight_class(lf_weight weight) {
    return weight > 0 ? 64 - __builtin_clzll((uint64_t)weight) : 0;
}

/* What weights are filed under. The thread gives the process. */
typedef struct {
    uint32_t stack;
    uint32_t thread;
    uint32_t labels;
    uint16_t state; /* lf_state; LF_STATE_COUNT if it is no longer known */
    uint8_t holds_gil;
    uint8_t source; /* lf_weight_source */
} lf_key;

static inline lf_key lf_stateless_key(uint32_t stack, uint32_t thread) {
    return (lf_key){.stack = stack, .thread = thread, .state = LF_STATE_COUNT};
}

/* Receives weights by the store's own ids. The same key may come many times. */
typedef struct {
    void (*take)(void *context, lf_key key, const lf_weights *weights);
    void *context;
} lf_sink;

#endif
