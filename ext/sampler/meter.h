/* The sampler's own cost and rate, over the last few seconds. It reads no clock itself. */
#ifndef LF_SAMPLER_METER_H
#define LF_SAMPLER_METER_H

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
} lf_meter;

void lf_meter_restart(lf_meter *meter, lf_totals totals);
void lf_meter_update(lf_meter *meter, lf_totals totals);

double lf_meter_cpu_share(const lf_meter *meter);

/* Whether the timers have missed a good part of the CPU time. */
bool lf_meter_misses_much(const lf_meter *meter);

/* The lower of the looks a second, while they are needed, and the samples for each second of CPU
 * time; at most `hz`. */
double lf_meter_rate(const lf_meter *meter, unsigned hz);

#endif
