/* The sampler's side of operations. It reports the board's counts, and follows the oldest calls of
 * each name: where their tasks wait, and whether they have become slow. What their threads do is in
 * the ordinary samples, by their labels. For whoever holds the sampler's lock, except where noted.
 */
#ifndef LF_SAMPLER_CALLS_CALLS_H
#define LF_SAMPLER_CALLS_CALLS_H

#include "base/table.h"
#include "sampler/state.h"

/* Any thread, at any time. 0 sets the default. */
void lf_calls_set_slow_after(lf_time duration);

/* Calls are counted from here to there. */
void lf_calls_start(lf_sampler_state *watch);
void lf_calls_stop(lf_sampler_state *watch);

/* Whether a look would have anything to do. */
bool lf_calls_are_running(const lf_sampler_state *watch);

void lf_calls_poll(lf_sampler_state *watch, lf_time now);

/* A thread has been seen with these labels, and its row says the rest. */
void lf_calls_see(lf_sampler_state *watch, const lf_sampled_thread *thread,
                  const lf_labels *labels);

/* A round has found a task with these labels. */
void lf_calls_meet(lf_tasks *tasks, lf_address task, lf_task_kind kind, const lf_labels *labels);

/* At the end of a batch, after all else that has labels. `afresh` is as in lf_wanted. */
void lf_calls_report(lf_sampler_state *watch, bool afresh);

/* Passes each reference to one of the tasks' places. */
void lf_calls_visit_places(lf_tasks *tasks, void (*visit)(lf_table *places, uint32_t *reference));

#endif
