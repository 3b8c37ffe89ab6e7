/* Spaces out a recurring job so that it takes a bounded share of a core. One thread at a time.
 *
 * A job that is rarely needed should be done as often as the threads are polled, but one that is
 * always needed must be cheap in the long run. So a pacer has a credit of CPU time, which the job
 * spends and time restores. At the default rate:
 *
 *   credit    the job takes
 *   full      0.2% of a core, and 50 us of each run are free
 *   none      0.04%, unless that would add more than four seconds to a pause
 *
 * A pause never follows the cost of just the last run: whatever is costly to read would then
 * weigh more in the profile. */
#ifndef LF_SAMPLER_TASKS_PACER_H
#define LF_SAMPLER_TASKS_PACER_H

#include "sampler/accounting/measure.h"

/* Starts as zeros, with full credit. */
typedef struct {
    int64_t cost_ns;  /* of one run, smoothed */
    int64_t spent_ns; /* of the credit */
    lf_time last_run, next_run;
} lf_pacer;

typedef struct {
    lf_time now;
    lf_time period;  /* of sampling, or 0 if that is off: the share is in proportion to the rate */
    int64_t cost_ns; /* 0 if there was nothing to do */
    bool is_heavy;   /* the job's cost is large and steady, and only the runs that work tell it */
} lf_paced_run;

/* Sets `next_run`. */
void lf_pacer_on_run(lf_pacer *pacer, lf_paced_run run);

bool lf_pacer_is_short_of_credit(const lf_pacer *pacer);

/* For when somebody is looking at the results. */
static inline void lf_pacer_refill(lf_pacer *pacer) {
    pacer->spent_ns = 0;
}

#endif
