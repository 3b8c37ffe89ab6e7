/* Decides when looks can be left out (see doze.h), and keeps the books right when they have been.
 *
 *   A runner      has hardly slept lately. Its own samples tell all, until they stop.
 *   Vouched for   every other thread is asleep, and none can run Python without a runner's next
 *                 sample finding the GIL changed. No look is needed.
 *   Calm          nothing vouches for the sleepers, but for a while every look has found them where
 *                 they were. Looks come more rarely, and each stands for the time around it.
 *
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_THREADS_TICKLESS_POLICY_H
#define LF_SAMPLER_THREADS_TICKLESS_POLICY_H

#include "sampler/capture/capture.h"
#include "sampler/state.h"
#include "sampler/threads/tickless.h"

void lf_tickless_policy_start(lf_sampler_state *watch);

void lf_tickless_policy_on_sample(lf_sampler_state *watch, lf_sampled_thread *thread,
                                  const lf_event *sample, lf_record_activity activity);

/* A look has found the thread asleep, after it had moved. */
void lf_tickless_policy_on_sleeper(lf_sampler_state *watch, lf_sampled_thread *thread,
                                   const lf_thread_sample *seen);

/* The last look was at `looked`, and the next is at `next_look`. False if it must be made then. */
bool lf_tickless_policy_plan(const lf_sampler_state *watch, lf_time looked, lf_time next_look,
                             lf_tickless_plan *plan);

/* After a batch that interrupted a doze: whether one for a whole second would lose nothing. */
bool lf_tickless_policy_spares_batches(const lf_sampler_state *watch, lf_bytes batch);

/* Before anything else, after a doze. */
void lf_tickless_policy_wake(lf_sampler_state *watch, const lf_tickless_plan *plan,
                             lf_tickless_outcome outcome);

#endif
