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

#endif
