/* Measures the process as a whole, for GAUGES records. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_GAUGES_H
#define LF_SAMPLER_GAUGES_H

#include "sampler/watch.h"

/* As sampling starts, and as it stops. */
void lf_gauges_start(lf_watch *watch);
void lf_gauges_write(lf_watch *watch);

/* Whether a batch that ends now should have a record. */
bool lf_gauges_are_due(const lf_watch *watch);

#endif
