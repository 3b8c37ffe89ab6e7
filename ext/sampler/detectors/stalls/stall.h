/* What the kinds of step share. For this folder alone. */
#ifndef LF_SAMPLER_DETECTORS_STALLS_STALL_H
#define LF_SAMPLER_DETECTORS_STALLS_STALL_H

#include "sampler/detectors/stalls/stalls.h"

/* The step is LF_STALL_SEEN, and the store does not know of it yet. */
void lf_stall_begin(lf_sampler_state *watch, lf_stall_timer *step, lf_stall_kind kind,
                    lf_time time);

/* Tells the store that it has lasted until then, and its `stack` if that is new. */
void lf_stall_report(lf_sampler_state *watch, const lf_sampled_thread *thread, lf_stall_timer *step,
                     lf_time until);

/* Reports the step with the stack of a thread sample. Once one has had native frames, only those
 * do. */
void lf_stall_give_evidence(lf_sampler_state *watch, lf_sampled_thread *thread,
                            lf_stall_timer *step, const lf_thread_sample *seen);

/* It was found to be over at `now`. Accepts a step that has not begun. */
void lf_stall_end(lf_sampler_state *watch, const lf_sampled_thread *thread, lf_stall_timer *step,
                  lf_time now);

/* --- loop.c --- */
void lf_loop_stall_see(lf_sampler_state *watch, lf_sampled_thread *thread,
                       lf_record_activity activity, const lf_thread_sample *seen);
void lf_loop_stall_check(lf_sampler_state *watch, lf_sampled_thread *thread, bool ends_batch);

/* --- gil.c --- */
void lf_gil_stall_see(lf_sampler_state *watch, lf_sampled_thread *thread,
                      const lf_thread_sample *seen);
void lf_gil_stall_check(lf_sampler_state *watch, bool ends_batch);
void lf_gil_stall_end(lf_sampler_state *watch);

/* --- spin.c --- */
void lf_spin_see(lf_sampler_state *watch, lf_sampled_thread *thread, const lf_thread_sample *seen);
bool lf_spin_needs_polls(const lf_sampled_thread *thread);
void lf_spin_end(lf_sampler_state *watch, lf_sampled_thread *thread);

#endif
