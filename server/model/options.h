/* The options that C reads. ext/liveflame/_options.py has their defaults, ranges and spellings, and
 * hands them over by these names. Plain data; any thread. */
#ifndef LF_MODEL_OPTIONS_H
#define LF_MODEL_OPTIONS_H

#include "base/clock.h"
#include "model/sampler_ops.h"

#include <stdbool.h>
#include <stddef.h>

#define LF_OPTIONS(OPTION)                                                                         \
    OPTION(unsigned, hz)       /* the rate of a start that names none */                           \
    OPTION(bool, native)       /* likewise */                                                      \
    OPTION(bool, heap)         /* likewise */                                                      \
    OPTION(bool, integrations) /* only for the status: Python installs them */                     \
    OPTION(unsigned, capture)  /* an lf_capture */                                                 \
    OPTION(size_t, profiler_memory)                                                                \
    OPTION(lf_time, blocked_after)    /* a stall that holds a loop this long is a finding */       \
    OPTION(lf_time, slow_after)       /* likewise a call of an operation */                        \
    OPTION(bool, slow_after_is_given) /* if so, it also applies to integrations' jobs */

typedef struct {
#define LF_OPTION_FIELD(type, name) type name;
    LF_OPTIONS(LF_OPTION_FIELD)
#undef LF_OPTION_FIELD
    size_t sampler_memory; /* the part of `profiler_memory` that the server must leave alone */
} lf_options;

/* Fills in `sampler_memory`. */
static inline lf_options lf_options_divide_memory(lf_options options) {
    /* The sampler's readers and rings have fixed sizes; threads and tasks need room too. */
    const size_t least = 3840 << 10;
    size_t share = options.profiler_memory / 8 * 3;
    options.sampler_memory = share > least ? share : least;
    return options;
}

static inline lf_sampling lf_options_sampling(const lf_options *options) {
    return (lf_sampling){options->hz, options->native, options->heap};
}

static inline void lf_options_set_sampling(lf_options *options, lf_sampling sampling) {
    options->hz = sampling.hz;
    options->native = sampling.native;
    options->heap = sampling.heap;
}

#endif
