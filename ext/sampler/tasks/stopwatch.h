/* Times the step that each thread's event loop is in, for the store to judge. A step is known to
 * have lasted from the first sighting of it to the last look that found it still going on.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_STOPWATCH_H
#define LF_SAMPLER_TASKS_STOPWATCH_H

#include "sampler/watch.h"

/* The thread has been seen with this stack. */
void lf_stopwatch_see(lf_watch *watch, lf_watched *thread, lf_record_activity activity,
                      const lf_stack *stack, bool in_epoll);

/* After each look at the threads. `ends_batch` also tells the store how far the steps have come. */
void lf_stopwatch_check(lf_watch *watch, bool ends_batch);

/* When sampling stops. */
void lf_stopwatch_end(lf_watch *watch);

#endif
