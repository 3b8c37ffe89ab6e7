/* A thread's perf timer (os/perf.h), which no work can stay in step with. Its samples stand for the
 * thread's time in user mode, a period each. The ordinary timer then samples only the returns from
 * system calls, and those share the rest. For the sampler's own thread alone. */
#ifndef LF_SAMPLER_CAPTURE_PERF_TIMER_H
#define LF_SAMPLER_CAPTURE_PERF_TIMER_H

#include "os/perf.h"
#include "sampler/capture/capture.h"

typedef struct {
    int event;        /* or LF_NO_PERF */
    unsigned samples; /* since the last draw */
    bool was_refused;
    int64_t earns_from_ns; /* the thread's clock, from which its work counts towards getting one */
    int64_t period_ns;
    int64_t next_period_ns, drawn_ns; /* a new period, or 0; the clock when it was drawn */
    int64_t carried_ns; /* time in user mode that the next sample gets beyond a period */
} lf_perf_timer;

static inline bool lf_perf_timer_is_open(const lf_perf_timer *self) {
    return self->event != LF_NO_PERF;
}

/* `owed_ns` is the thread's CPU time that no sample has been given yet. */
bool lf_perf_timer_open(lf_perf_timer *self, int tid, lf_time period, lf_time tick,
                        int64_t owed_ns);

/* These two accept one that is not open. */
void lf_perf_timer_redraw(lf_perf_timer *self, int tid, lf_time period, lf_time tick);
void lf_perf_timer_close(lf_perf_timer *self);

/* `booked_ns` is the thread's clock at its last sample. */
int64_t lf_perf_timer_weigh(lf_perf_timer *self, const lf_event *sample, int64_t booked_ns,
                            int64_t owed_ns, lf_time period, lf_time tick);

#endif
