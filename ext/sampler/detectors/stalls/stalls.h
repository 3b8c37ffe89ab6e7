/* Times the stretches in which a thread keeps something to itself or gets nowhere (lf_stall_kind),
 * for the store to judge. One is known to have lasted from the first thread sample of it to the
 * last look that found it still going on. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_DETECTORS_STALLS_STALLS_H
#define LF_SAMPLER_DETECTORS_STALLS_STALLS_H

#include "sampler/state.h"
#include "sampler/view/thread_sample.h"

/* The thread has been seen; `activity` is what that will weigh on. */
void lf_stalls_on_thread_sample(lf_sampler_state *watch, lf_sampled_thread *thread,
                                lf_record_activity activity, const lf_thread_sample *seen);

/* A thread that waits for the GIL wakes every few milliseconds to ask again, and then looks as if
 * it ran. True if it cannot have got the GIL since it was last seen waiting. */
bool lf_stalls_is_shut_out(const lf_sampler_state *watch, const lf_sampled_thread *thread);

/* After each look at the threads. `ends_batch` also tells the store how far the steps have come. */
void lf_stalls_on_poll(lf_sampler_state *watch, bool ends_batch);

/* Whether some step is going on that only looks can time. */
bool lf_stalls_need_polls(const lf_sampler_state *watch);

void lf_stalls_on_stop(lf_sampler_state *watch);

/* The thread is leaving the thread table. */
void lf_stalls_forget(lf_sampler_state *watch, lf_sampled_thread *thread);

#endif
