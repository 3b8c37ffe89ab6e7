#include "analysis/significance.h"

#include <math.h>

#define MOST_MISSED 0.75
enum { LOWEST_TICK_HZ = 100 };

/* A thread that waits for a CPU stays where it is, however often it is polled. */
static double share_on_cpu(const lf_profile *profile) {
    double cpu = 0;
    double wall = 0;
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        if (sample.state == LF_STATE_RUNNING) {
            cpu += (double)sample.weights.of[LF_MODE_CPU];
            wall += (double)sample.weights.of[LF_MODE_WALL];
        }
    }
    return cpu > 0 && cpu < wall ? cpu / wall : 1;
}

double lf_sample_weight(const lf_server_status *status, const lf_profile *profile, lf_mode mode) {
    if (lf_mode_table[mode].unit != LF_UNIT_MICROSECONDS) {
        return 0;
    }
    double period = LF_SECOND / fmax(status->hz, 1);
    /* It is measured, since a loaded machine or a costly stack can cut the rate to a third. */
    double measured = status->counters.cpu_per_sample;
    double tick = (double)LF_SECOND / (status->tick_hz ? status->tick_hz : LOWEST_TICK_HZ);
    double weight = fmax(period, measured >= 1 ? measured : tick);
    if (mode == LF_MODE_CPU || !profile) {
        return weight;
    }
    /* Waits are found by polling, and the polls that were missed are known only in all. */
    double due = fmax((double)(profile->to - profile->from), LF_SECOND) / period;
    double missed = fmin((double)status->counters.lost[LF_LOSS_MISSED_TICKS] / due, MOST_MISSED);
    return fmax(weight / share_on_cpu(profile), period / (1 - missed));
}
