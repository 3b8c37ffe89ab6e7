/* The metrics of docs/fleet.md, in Prometheus's text format. Any thread. */
#ifndef LF_FORMATS_PROMETHEUS_H
#define LF_FORMATS_PROMETHEUS_H

#include "model/whole_profile.h"

enum { LF_METRICS_SECONDS = 60, LF_METRICS_OPERATIONS = 50 };

/* `recent` has the status, processes and findings, and the timeline and operations of the last
 * LF_METRICS_SECONDS. `made` counts the findings that there have ever been. */
void lf_encode_metrics(lf_buffer *out, const lf_whole_profile *recent,
                       const uint64_t made[LF_FINDING_KINDS]);

#endif
