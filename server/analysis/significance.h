/* Whether a difference between two runs is more than sampling error. An offline page must weigh a
 * sample and test a change by itself, so tests/rule_vectors.json holds it to the same answers.
 * Any thread. */
#ifndef LF_ANALYSIS_SIGNIFICANCE_H
#define LF_ANALYSIS_SIGNIFICANCE_H

#include "model/profile.h"
#include "model/server_status.h"

/* The weight that one independent sample stands for, in the mode's unit; 0 if that is not known.
 * `profile` may be NULL: it tells how much of the wall time was spent waiting for a CPU. */
double lf_sample_weight(const lf_server_status *status, const lf_profile *profile, lf_mode mode);

/* The same for wall time that is known to be a wait, which a shortage of CPU does not lengthen. */
double lf_wait_sample_weight(const lf_server_status *status, const lf_profile *profile);

/* Above the tick's rate, samples do not weigh alike: one in user mode stands for a period, but a
 * system call is still sampled on the tick. Both weights are in parts of the mean. */
typedef struct {
    double lightest, heaviest;
} lf_weight_range;

lf_weight_range lf_weight_range_of(const lf_server_status *status, lf_mode mode, double mean);

/* An upper bound on variance / Poisson variance, for code with this `share` of all samples. No
 * profile says where the heavy samples are, so they may all be in that code. */
double lf_overdispersion(lf_weight_range weights, double share);

/* Samples are taken for Poisson counts. Given their sum over both runs, the second run's part is
 * then binomial. Code is measured against other code, so what they have in common drops out: a
 * slower machine, or a longer run.
 *
 * Samples are kept apart in strata, by exposure: how many the second run should have for each of
 * the first's. That differs from one operation to the next, with the number of calls. */
typedef struct {
    double before, after;
} lf_sample_counts;

/* Each `counts` below has one element for each stratum. */
typedef struct {
    const double *exposures;
    uint32_t strata;
    double bar;     /* how many standard errors a change must be: see lf_bar_for */
    double scatter; /* 1, or what `lf_judge_calibrate` makes of it */
    lf_weight_range weights;
    double total; /* the samples of both runs, in all code */
} lf_judge;

typedef struct {
    double ratio;     /* to that of the other code; 0 or infinite if one run has none */
    double margin;    /* the smallest change that would have been reported, as a share */
    double statistic; /* the square of how many errors it is from no change */
    bool is_real;
} lf_change_verdict;

/* So that one comparison of equal code in a hundred reports a change among so many `tests`. */
double lf_bar_for(uint32_t tests);

/* Adds `more`, or with a `sign` of -1 takes it off. */
void lf_counts_add(lf_sample_counts *sum, lf_sample_counts more, int sign);

double lf_counts_total(const lf_judge *judge, const lf_sample_counts *counts);
bool lf_counts_can_test(const lf_judge *judge, const lf_sample_counts *counts);

/* After to before, over all strata as Mantel and Haenszel have it: a change in the mix is no
 * change. */
double lf_counts_ratio(const lf_judge *judge, const lf_sample_counts *counts);
bool lf_counts_in_both(const lf_judge *judge, const lf_sample_counts *counts);

/* Where most of these disjoint parts scatter more than sampling explains, so may any one. Each part
 * is `stride` elements after the last, and `scratch` has room for a number a part. */
void lf_judge_calibrate(lf_judge *judge, const lf_sample_counts *parts, size_t count, size_t stride,
                        double *scratch);

/* Of `counts` against `others`. `doubt` is a further variance, of the ratio's logarithm. */
lf_change_verdict lf_judge_verdict(const lf_judge *judge, const lf_sample_counts *counts,
                                   const lf_sample_counts *others, double doubt);

/* By itself, and not against other code. */
bool lf_judge_has_changed(const lf_judge *judge, const lf_sample_counts *counts);

#endif
