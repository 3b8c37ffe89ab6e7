/* The options that C reads. ext/liveflame/_options.py has their defaults, ranges and spellings, and
 * hands them over by these names. Plain data; any thread. */
#ifndef LF_MODEL_OPTIONS_H
#define LF_MODEL_OPTIONS_H

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>

#define LF_OPTIONS(OPTION)                                                                         \
    OPTION(unsigned, hz)      /* the rate of a start that names none */                            \
    OPTION(bool, native)      /* likewise */                                                       \
    OPTION(unsigned, capture) /* an lf_capture */                                                  \
    OPTION(size_t, profiler_memory)                                                                \
    OPTION(lf_time, blocked_after) /* a stall that holds a loop this long is a finding */          \
    OPTION(lf_time, slow_after)    /* likewise a call of an operation */

typedef struct {
#define LF_FIELD(type, name) type name;
    LF_OPTIONS(LF_FIELD)
#undef LF_FIELD
    size_t sampler_memory; /* the part of `profiler_memory` that the server must leave alone */
} lf_options;

#endif
