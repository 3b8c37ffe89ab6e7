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
    int64_t looks;
    lf_time dozed;      /* time in which they were not needed */
    int64_t samples;    /* that running threads took of themselves... */
    int64_t sampled_ns; /* ...and the CPU time that they stand for */
    int64_t unseen_ns;  /* of threads whose samples were overdue */
} lf_totals;

typedef struct {
    lf_totals older, newer, latest;
} lf_own_cost;

void lf_own_cost_restart(lf_own_cost *meter, lf_totals totals);
void lf_own_cost_update(lf_own_cost *meter, lf_totals totals);

double lf_own_cost_cpu_share(const lf_own_cost *meter);

/* Whether the timers have missed a good part of the CPU time. */
bool lf_own_cost_misses_much(const lf_own_cost *meter);

/* The lower of the looks a second, while they are needed, and the samples for each second of CPU
 * time; at most `hz`. */
double lf_own_cost_rate(const lf_own_cost *meter, unsigned hz);

#endif
