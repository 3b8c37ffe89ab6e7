/* capture=perf: a thread that has done some work is also given a perf timer (os/perf.h), which no
 * work can stay in step with. Its samples stand for the thread's time in user mode, a period each.
 * The ordinary timer then samples only the returns from system calls, and those share the rest.
 * For whoever holds the sampler's lock. Only the sampler's own thread has perf timers. */
#ifndef LF_SAMPLER_FINE_H
#define LF_SAMPLER_FINE_H

#include "sampler/capture.h"
#include "sampler/watch.h"

/* Gives the thread a perf timer, if that is wanted and it has earned one. */
void lf_fine_offer(lf_watch *watch, lf_watched *thread);

/* Follows a change of the thread's period. */
void lf_fine_redraw(lf_watched *thread);

void lf_fine_close(lf_watched *thread);

/* Takes every thread's away, and leaves them ordinary timers. */
void lf_fine_withdraw(lf_watch *watch);

/* Of a thread that has one. `owed_ns` is its CPU time that no sample has been given yet. */
int64_t lf_fine_weigh(const lf_watch *watch, lf_watched *thread, const lf_event *sample,
                      int64_t owed_ns);

#endif
