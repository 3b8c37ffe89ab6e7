/* Says how stacks are being taken, and why that is not as well as it could be. Any thread. */
#ifndef LF_SAMPLER_CAPTURE_STATUS_NOTES_H
#define LF_SAMPLER_CAPTURE_STATUS_NOTES_H

#include "model/sampler_ops.h"
#include "os/perf.h"

typedef struct {
    bool wants_reads, wants_perf; /* the user */
    bool may_signal;              /* the kernel spares waits, or the user accepts the risk */
    bool is_sampling;
    bool has_signal; /* the handler is ours */
    lf_perf_support perf_support;
    bool timer_refused, signal_blocked, perf_refused; /* of some active thread */
} lf_capture_facts;

/* Fills in `capture` and `capture_note`. */
void lf_notes_on_capture(const lf_capture_facts *facts, lf_sampler_report *report);

#endif
