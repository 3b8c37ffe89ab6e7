/* Measures the process as a whole, for GAUGES records. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_ACCOUNTING_GAUGES_H
#define LF_SAMPLER_ACCOUNTING_GAUGES_H

#include "sampler/state.h"

/* As sampling starts, and as it stops. */
void lf_gauges_start(lf_sampler_state *watch);
void lf_gauges_write(lf_sampler_state *watch);

/* Whether a batch that ends now should have a record. */
bool lf_gauges_are_due(const lf_sampler_state *watch);

#endif
