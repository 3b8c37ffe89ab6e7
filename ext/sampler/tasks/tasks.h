/* Samples asyncio's tasks and greenlets from outside, so that a switch between two costs nothing.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_TASKS_H
#define LF_SAMPLER_TASKS_TASKS_H

#include "model/sampler_ops.h"
#include "sampler/state.h"

/* NULL without memory. Once the sampler uses it, it is never freed. */
lf_tasks *lf_tasks_new(lf_budget *budget);
void lf_tasks_free(lf_tasks *tasks);

/* Before the first look at the threads, which must know whether there may be loops. */
void lf_tasks_prepare(lf_sampler_state *watch);

/* These follow a look at the threads. */
void lf_tasks_start(lf_sampler_state *watch);
void lf_tasks_tick(lf_sampler_state *watch);
void lf_tasks_stop(lf_sampler_state *watch);
void lf_tasks_collect(lf_sampler_state *watch, lf_wanted wanted);

/* A thread's stack has been read; with `is_sample`, at a random moment of its running. */
void lf_tasks_see(lf_sampler_state *watch, lf_sampled_thread *thread, const lf_stack *stack,
                  bool is_sample);

bool lf_tasks_have_asyncio(const lf_tasks *tasks);

/* As `tasks_note` in sampler_ops.h. */
const char *lf_tasks_note(const lf_tasks *tasks);

#endif
