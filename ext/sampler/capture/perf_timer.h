/* capture=perf: a thread that has done some work is also given a perf timer (os/perf.h), which no
 * work can stay in step with. Its samples stand for the thread's time in user mode, a period each.
 * The ordinary timer then samples only the returns from system calls, and those share the rest.
 * For whoever holds the sampler's lock. Only the sampler's own thread has perf timers. */
#ifndef LF_SAMPLER_CAPTURE_PERF_TIMER_H
#define LF_SAMPLER_CAPTURE_PERF_TIMER_H

#include "sampler/capture/capture.h"
#include "sampler/state.h"

/* Gives the thread a perf timer, if that is wanted and it has earned one. */
void lf_perf_timer_offer(lf_sampler_state *watch, lf_sampled_thread *thread);

/* Follows a change of the thread's period. */
void lf_perf_timer_redraw(lf_sampled_thread *thread);

void lf_perf_timer_close(lf_sampled_thread *thread);

/* Takes every thread's away, and leaves them ordinary timers. */
void lf_perf_timer_withdraw(lf_sampler_state *watch);

/* Of a thread that has one. `owed_ns` is its CPU time that no sample has been given yet. */
int64_t lf_perf_timer_weigh(const lf_sampler_state *watch, lf_sampled_thread *thread,
                            const lf_event *sample, int64_t owed_ns);

#endif
