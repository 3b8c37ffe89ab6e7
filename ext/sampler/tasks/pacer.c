#include "sampler/tasks/pacer.h"

#include "model/sampler_ops.h"

#define LONGEST_EXTRA_PAUSE (4 * LF_SECOND)

enum {
    CREDIT_NS = 5000000,
    FREE_NS = 50000,
    FAST_PAUSE_PER_COST = 500,
    SLOW_PAUSE_PER_COST = 2500,
    QUICK_SMOOTHING = 4,
};

static lf_time pause_for(int64_t cost_ns, int64_t pause_per_cost, lf_time period) {
    return lf_time_max(cost_ns, 0) * pause_per_cost / 1000 * period / LF_DEFAULT_PERIOD;
}

void lf_pacer_on_run(lf_pacer *pacer, lf_paced_run run) {
    run.period = run.period ? run.period : LF_DEFAULT_PERIOD;
    /* Runs with nothing to do lower the cost of a light job, so a program that mostly sleeps is
     * read at every poll. */
    if (run.cost_ns || !run.is_heavy) {
        /* A job that has just become costly must not overspend for the next sixteen long pauses. */
        bool is_quick = run.is_heavy ||
                        (pacer->cost_ns > FREE_NS && pacer->spent_ns < CREDIT_NS - CREDIT_NS / 8);
        lf_smooth(&pacer->cost_ns, run.cost_ns, is_quick ? QUICK_SMOOTHING : LF_USUAL_SMOOTHING);
    }
    int64_t earned_ns =
        (run.now - pacer->last_run) * 1000 / SLOW_PAUSE_PER_COST * LF_DEFAULT_PERIOD / run.period;
    /* The credit shrinks by the smoothed cost too, for the reason that the header gives. */
    pacer->spent_ns = lf_time_clamp(pacer->spent_ns - earned_ns + pacer->cost_ns, 0, CREDIT_NS);
    lf_time fast = pause_for(pacer->cost_ns - FREE_NS, FAST_PAUSE_PER_COST, run.period);
    lf_time slow = pause_for(pacer->cost_ns, SLOW_PAUSE_PER_COST, run.period);
    lf_time extra = lf_time_min(slow - fast, LONGEST_EXTRA_PAUSE);
    pacer->last_run = run.now;
    pacer->next_run = run.now + fast + extra * pacer->spent_ns / CREDIT_NS;
}

bool lf_pacer_is_short_of_credit(const lf_pacer *pacer) {
    return pacer->spent_ns > CREDIT_NS / 2;
}
