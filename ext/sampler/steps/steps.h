/* Times the stretches in which a thread keeps something to itself or gets nowhere (lf_step_kind),
 * for the store to judge. One is known to have lasted from the first sighting of it to the last
 * look that found it still going on. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_STEPS_H
#define LF_SAMPLER_STEPS_H

#include "sampler/sighting.h"
#include "sampler/watch.h"

/* The thread has been seen; `activity` is what that will weigh on. */
void lf_steps_on_sighting(lf_watch *watch, lf_watched *thread, lf_record_activity activity,
                          const lf_sighting *seen);

/* A thread that waits for the GIL wakes every few milliseconds to ask again, and then looks as if
 * it ran. True if it cannot have got the GIL since it was last seen waiting. */
bool lf_steps_is_shut_out(const lf_watch *watch, const lf_watched *thread);

/* After each look at the threads. `ends_batch` also tells the store how far the steps have come. */
void lf_steps_on_look(lf_watch *watch, bool ends_batch);

/* Whether some step is going on that only looks can time. */
bool lf_steps_need_looks(const lf_watch *watch);

void lf_steps_on_stop(lf_watch *watch);

/* The thread is leaving the roster. */
void lf_steps_forget(lf_watch *watch, lf_watched *thread);

#endif
