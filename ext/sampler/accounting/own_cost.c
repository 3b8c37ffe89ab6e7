#include "sampler/accounting/own_cost.h"

/* The figures cover between one and two of these. */
#define WINDOW (3 * LF_SECOND)

/* Fewer samples or polls than this say little about a rate. */
enum { ENOUGH = 10 };

void lf_own_cost_restart(lf_own_cost *meter, lf_totals totals) {
    *meter = (lf_own_cost){totals, totals, totals};
}

void lf_own_cost_update(lf_own_cost *meter, lf_totals totals) {
    meter->latest = totals;
    if (totals.time - meter->newer.time >= WINDOW) {
        meter->older = meter->newer;
        meter->newer = totals;
    }
}

static double seconds(const lf_own_cost *meter) {
    return (double)(meter->latest.time - meter->older.time) / LF_SECOND;
}

double lf_own_cost_cpu_share(const lf_own_cost *meter) {
    int64_t used_ns = meter->latest.threads_ns - meter->older.threads_ns +
                      meter->latest.handlers_ns - meter->older.handlers_ns;
    /* The first moments are all start-up, and no share of anything. */
    return (double)used_ns / 1e9 / (seconds(meter) > 1 ? seconds(meter) : 1);
}

double lf_own_cost_rate(const lf_own_cost *meter, unsigned hz) {
    double rate = hz;
    double polls = (double)(meter->latest.polled - meter->older.polled) / LF_SECOND * hz;
    if (seconds(meter) * hz >= ENOUGH && polls < rate * seconds(meter)) {
        rate = polls / seconds(meter);
    }
    double samples = (double)(meter->latest.samples - meter->older.samples);
    double sampled = (double)(meter->latest.sampled_ns - meter->older.sampled_ns) / 1e9;
    if (sampled * hz >= ENOUGH && samples < rate * sampled) {
        rate = samples / sampled;
    }
    return rate;
}
