/* What the values of a pprof or OTLP profile are called. Where Go has a name it is Go's, since that
 * is how Pyroscope and Parca know what a profile is. Callable anywhere. */
#ifndef LF_FORMATS_SAMPLE_TYPES_H
#define LF_FORMATS_SAMPLE_TYPES_H

#include "formats/encoder.h"

enum { LF_MAX_SAMPLE_TYPES = 4 };

typedef struct {
    const char *name;
    const char *unit;
    lf_mode mode;
    bool is_in_periods; /* it counts how many sampling periods the mode's weight makes */
} lf_sample_type;

typedef struct {
    lf_sample_type of[LF_MAX_SAMPLE_TYPES];
    unsigned count;
    unsigned main; /* the one that a viewer shows first */
    lf_sample_type period_type;
    int64_t period;   /* in the unit of `period_type` */
    lf_time interval; /* between samples of time */
} lf_sample_types;

/* Of that profile of Go's; for LF_NOT_GO, of `mode`. */
lf_sample_types lf_sample_types_of(lf_go_profile go, lf_mode mode, const lf_server_status *status);

static inline int64_t lf_nanoseconds(lf_time time) {
    return lf_time_clamp(time, 0, INT64_MAX / 1000) * 1000;
}

/* A weight of its mode, in its unit. */
static inline int64_t lf_sample_value(const lf_sample_type *type, lf_weight weight) {
    return strcmp(type->unit, "nanoseconds") ? weight : lf_nanoseconds(weight);
}

#endif
