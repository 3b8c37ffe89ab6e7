#include "analysis/significance.h"

#include "base/sort.h"

#include <math.h>

#define MOST_MISSED 0.75
#define FALSE_ALARM 0.01
#define MEDIAN_DEVIANCE 0.454936 /* of chi-squared with one degree of freedom */

/* How much one function's speed differs between runs for no reason in the code, at the least:
 * caches, hash seeds and neighbours do not slow all code alike. */
#define DRIFT 0.02

enum { LOWEST_TICK_HZ = 100, FEWEST_TO_TEST = 10, FEWEST_TO_TRUST = 40, FEWEST_PARTS = 8 };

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

static double period_of(const lf_server_status *status) {
    return LF_SECOND / fmax(status->hz, 1);
}

static double tick_of(const lf_server_status *status) {
    return (double)LF_SECOND / (status->tick_hz ? status->tick_hz : LOWEST_TICK_HZ);
}

/* Waits are found by polling, and the polls that were missed are known only in all. */
double lf_wait_sample_weight(const lf_server_status *status, const lf_profile *profile) {
    double period = period_of(status);
    double due = fmax((double)(profile->to - profile->from), LF_SECOND) / period;
    double missed = fmin((double)status->counters.lost[LF_LOSS_MISSED_TICKS] / due, MOST_MISSED);
    return period / (1 - missed);
}

double lf_sample_weight(const lf_server_status *status, const lf_profile *profile, lf_mode mode) {
    if (lf_mode_table[mode].unit != LF_UNIT_MICROSECONDS) {
        return lf_mode_table[mode].unit == LF_UNIT_BYTES ? status->counters.bytes_per_sample : 0;
    }
    /* It is measured, since a loaded machine or a costly stack can cut the rate to a third. */
    double measured = status->counters.cpu_per_sample;
    /* That mean is of all the threads. What a filter has kept may be nothing but system calls. */
    bool is_measured = measured >= 1 && !(profile && *lf_filters_text(&profile->filters).text);
    double weight = fmax(fmax(period_of(status), measured), is_measured ? 0 : tick_of(status));
    if (mode == LF_MODE_CPU || !profile) {
        return weight;
    }
    return fmax(weight / share_on_cpu(profile), lf_wait_sample_weight(status, profile));
}

lf_weight_range lf_weight_range_of(const lf_server_status *status, lf_mode mode, double mean) {
    bool is_time = lf_mode_table[mode].unit == LF_UNIT_MICROSECONDS;
    return (lf_weight_range){period_of(status) / mean, is_time ? tick_of(status) / mean : 1};
}

double lf_overdispersion(lf_weight_range weights, double share) {
    return fmax(1, fmin(weights.heaviest, weights.lightest + (1 - weights.lightest) / share));
}

double lf_bar_for(uint32_t tests) {
    double bar = 0;
    for (int bit = 3; bit > -40; bit--) {
        double higher = bar + ldexp(1, bit);
        bar = erfc(higher / M_SQRT2) > FALSE_ALARM / fmax(tests, 1) ? higher : bar;
    }
    return bar;
}

void lf_counts_add(lf_sample_counts *sum, lf_sample_counts more, int sign) {
    const double rounding = 1e-6;
    double before = sum->before + sign * more.before;
    double after = sum->after + sign * more.after;
    *sum = (lf_sample_counts){before > rounding ? before : 0, after > rounding ? after : 0};
}

double lf_counts_total(const lf_judge *judge, const lf_sample_counts *counts) {
    double total = 0;
    for (uint32_t i = 0; i < judge->strata; i++) {
        total += counts[i].before + counts[i].after;
    }
    return total;
}

bool lf_counts_can_test(const lf_judge *judge, const lf_sample_counts *counts) {
    return lf_counts_total(judge, counts) >= FEWEST_TO_TEST;
}

static lf_sample_counts sum_strata(const lf_judge *judge, const lf_sample_counts *counts) {
    lf_sample_counts sum = {0};
    for (uint32_t i = 0; i < judge->strata; i++) {
        sum.before += counts[i].before * judge->exposures[i] / (1 + judge->exposures[i]);
        sum.after += counts[i].after / (1 + judge->exposures[i]);
    }
    return sum;
}

static double ratio_of(lf_sample_counts sum) {
    return sum.before > 0 ? sum.after / sum.before : INFINITY;
}

double lf_counts_ratio(const lf_judge *judge, const lf_sample_counts *counts) {
    return ratio_of(sum_strata(judge, counts));
}

bool lf_counts_in_both(const lf_judge *judge, const lf_sample_counts *counts) {
    lf_sample_counts sum = sum_strata(judge, counts);
    return sum.before > 0 && sum.after > 0;
}

typedef struct {
    double variance; /* of the second run's samples */
    double deviance; /* the likelihood ratio's statistic: it holds for runs of unequal length */
    double overdispersion;
} model_fit;

static double deviance_term(double seen, double due) {
    return seen > 0 && due > 0 ? 2 * seen * log(seen / due) : 0;
}

/* If nothing but `factor` changed. */
static model_fit fit(const lf_judge *judge, const lf_sample_counts *counts, double factor) {
    double seen = 0;
    double due = 0;
    double variance = 0;
    for (uint32_t i = 0; i < judge->strata; i++) {
        double share = factor * judge->exposures[i] / (1 + factor * judge->exposures[i]);
        seen += counts[i].after;
        due += (counts[i].before + counts[i].after) * share;
        variance += (counts[i].before + counts[i].after) * share * (1 - share);
    }
    seen -= copysign(fmin(0.5, fabs(seen - due)), seen - due); /* counts are whole */
    double total = lf_counts_total(judge, counts);
    return (model_fit){variance,
                       deviance_term(seen, due) + deviance_term(total - seen, total - due),
                       lf_overdispersion(judge->weights, total / judge->total)};
}

static double allowing_drift(model_fit found) {
    return found.deviance / (found.overdispersion + found.variance * DRIFT * DRIFT);
}

/* The parts are measured against the middle one, which a few real changes do not move. */
void lf_judge_calibrate(lf_judge *judge, const lf_sample_counts *parts, size_t count, size_t stride,
                        double *scratch) {
    double middle = 0;
    size_t trusted = 0;
    for (int pass = 0; pass < 2; pass++) {
        trusted = 0;
        for (const lf_sample_counts *part = parts; part < parts + count * stride; part += stride) {
            if (lf_counts_total(judge, part) >= FEWEST_TO_TRUST && lf_counts_in_both(judge, part)) {
                scratch[trusted++] =
                    pass ? allowing_drift(fit(judge, part, middle)) : lf_counts_ratio(judge, part);
            }
        }
        if (trusted < FEWEST_PARTS) {
            return;
        }
        lf_sort(scratch, trusted, sizeof *scratch, lf_compare_doubles);
        middle = scratch[trusted / 2];
    }
    /* A lower bound of their median, since few parts give only a rough one. */
    double low = scratch[(size_t)((double)trusted / 2 - 0.7 * sqrt((double)trusted))];
    judge->scatter = fmax(1, low / MEDIAN_DEVIANCE);
}

lf_change_verdict lf_judge_verdict(const lf_judge *judge, const lf_sample_counts *counts,
                                   const lf_sample_counts *others, double doubt) {
    if (lf_counts_total(judge, counts) <= 0 || !lf_counts_in_both(judge, others)) {
        return (lf_change_verdict){1, INFINITY, 0, false};
    }
    lf_sample_counts own = sum_strata(judge, counts);
    lf_sample_counts rest = sum_strata(judge, others);
    double common = (own.after + rest.after) / (own.before + rest.before);
    model_fit fits[] = {fit(judge, counts, common), fit(judge, others, common)};
    double sampling = 1 / fits[0].variance + 1 / fits[1].variance;
    double at_most =
        fits[0].overdispersion / fits[0].variance + fits[1].overdispersion / fits[1].variance;
    double error = (at_most + doubt + DRIFT * DRIFT) * judge->scatter;
    double statistic = (fits[0].deviance + fits[1].deviance) * sampling / error;
    double ratio = ratio_of(own) / ratio_of(rest);
    double reach = fmin(judge->bar * sqrt(error), 50);
    return (lf_change_verdict){ratio, ratio >= 1 ? expm1(reach) : -expm1(-reach), statistic,
                               lf_counts_can_test(judge, counts) &&
                                   statistic > judge->bar * judge->bar};
}

bool lf_judge_has_changed(const lf_judge *judge, const lf_sample_counts *counts) {
    return lf_counts_can_test(judge, counts) &&
           allowing_drift(fit(judge, counts, 1)) / judge->scatter > judge->bar * judge->bar;
}
