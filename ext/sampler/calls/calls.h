/* The sampler's side of operations. It reports the scoreboard's counts, and follows the oldest
 * calls of each name: where their tasks wait, and whether they have become slow. What their threads
 * do is in the ordinary samples, by their labels. For whoever holds the sampler's lock, except
 * where noted.
 */
#ifndef LF_SAMPLER_CALLS_CALLS_H
#define LF_SAMPLER_CALLS_CALLS_H

#include "sampler/tasks/tasks.h"

typedef struct lf_calls lf_calls;

/* From what duration a call is slow. Any thread, at any time. */
void lf_calls_set_slow_after(lf_time duration);

/* NULL without memory. It comes from the threads' budget, and until it is used `lf_free` frees it.
 * The scoreboard's memory is charged to `scoreboard_budget`. */
lf_calls *lf_calls_new(const lf_shared_state *shared, lf_tasks *tasks,
                       lf_budget *scoreboard_budget);

/* Calls are counted between these two. */
void lf_calls_start(lf_calls *calls);
void lf_calls_stop(lf_calls *calls);

/* After a poll of the threads: chooses the calls to follow and reads their tasks, at its own pace.
 * With `ends_batch`, the calls are chosen in any case. */
void lf_calls_on_poll(lf_calls *calls, bool ends_batch);

/* A thread has been seen with these labels, at its present `position`. */
void lf_calls_on_labels(lf_calls *calls, const lf_shared_thread *thread, const lf_labels *labels);

/* At the end of a batch, after all else that has labels. `afresh` is as in lf_wanted. */
void lf_calls_report(lf_calls *calls, bool afresh);

/* Whether the last report had anything to tell. */
bool lf_calls_are_busy(const lf_calls *calls);

/* Whether a call runs now, or they have lately been only a few of these intervals apart. */
bool lf_calls_are_dense(const lf_calls *calls, lf_time interval);

/* Whether the next batch should come soon: a call is slow, or so many end that the scoreboard could
 * fill. */
bool lf_calls_are_urgent(const lf_calls *calls);

#endif
