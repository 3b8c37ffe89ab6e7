/* Measures the process as a whole, for GAUGES records. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_ACCOUNTING_GAUGES_H
#define LF_SAMPLER_ACCOUNTING_GAUGES_H

#include "base/cgroup.h"
#include "sampler/accounting/batch.h"

typedef struct {
    lf_record_gauges last;
    lf_time next_search;
    lf_time throttled; /* the group's total at the last record; -1 if there is no group */
    lf_cpu_group group;
} lf_gauges;

void lf_gauges_start(lf_gauges *self);

/* Whether a batch that ends now should have a record. */
bool lf_gauges_are_due(const lf_gauges *self);

void lf_gauges_write(lf_gauges *self, lf_batch *batch, size_t threads, size_t tasks);

/* For a process that has not run since the last record. It opens no file. */
void lf_gauges_repeat(lf_gauges *self, lf_batch *batch);

#endif
