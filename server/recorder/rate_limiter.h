/* How often findings may cause something: of each kind, so many at once, and then one in each
 * interval. By kind, so that a flood of one crowds out no other. Any thread. */
#ifndef LF_RECORDER_RATE_LIMITER_H
#define LF_RECORDER_RATE_LIMITER_H

#include "model/lists.h"

/* Starts zeroed. */
typedef struct {
    lf_time spent_until[LF_FINDING_KINDS];
} lf_rate_limiter;

static inline lf_finding_kind lf_kind_of(const lf_finding_row *finding) {
    lf_finding_kind kind = 0;
    while (kind + 1 < LF_FINDING_KINDS && strcmp(finding->kind, lf_finding_kind_name(kind)) != 0) {
        kind++;
    }
    return kind;
}

static inline bool lf_rate_limiter_take(lf_rate_limiter *rate_limiter, lf_finding_kind kind,
                                        lf_time now, int burst, lf_time interval) {
    lf_time spent_until = lf_time_max(rate_limiter->spent_until[kind], now) + interval;
    if (spent_until > now + burst * interval) {
        return false;
    }
    rate_limiter->spent_until[kind] = spent_until;
    return true;
}

#endif
