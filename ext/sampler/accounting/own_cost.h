/* The sampler's own cost and rate, over the last few seconds. It reads no clock itself. */
#ifndef LF_SAMPLER_ACCOUNTING_OWN_COST_H
#define LF_SAMPLER_ACCOUNTING_OWN_COST_H

#include "base/clock.h"

#include <stdbool.h>

/* Running totals. */
typedef struct {
    lf_time time;
    int64_t threads_ns;  /* our threads' CPU time */
    int64_t handlers_ns; /* time in the signal handler */
    lf_time polled;     /* time in which polls came, or were not needed; less if they were slowed */
    int64_t samples;    /* that running threads took of themselves... */
    int64_t sampled_ns; /* ...and the CPU time that they stand for */
} lf_totals;

typedef struct {
    lf_totals older, newer, latest;
} lf_own_cost;

void lf_own_cost_restart(lf_own_cost *meter, lf_totals totals);
void lf_own_cost_update(lf_own_cost *meter, lf_totals totals);

double lf_own_cost_cpu_share(const lf_own_cost *meter);

/* The lower of the polls a second, while they are needed, and the samples for each second of CPU
 * time; at most `hz`. */
double lf_own_cost_rate(const lf_own_cost *meter, unsigned hz);

#endif
