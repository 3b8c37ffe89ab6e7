/* What the kinds of step share. For this folder alone. */
#ifndef LF_SAMPLER_STEPS_STEP_H
#define LF_SAMPLER_STEPS_STEP_H

#include "sampler/steps/steps.h"

/* The step is LF_STEP_SEEN, and the store does not know of it yet. */
void lf_step_begin(lf_watch *watch, lf_step *step, lf_step_kind kind, lf_time time);

/* Tells the store that it has lasted until then, and its `stack` if that is new. */
void lf_step_report(lf_watch *watch, const lf_watched *thread, lf_step *step, lf_time until);

/* Reports the step with the stack of a sighting. Once one has had native frames, only those do. */
void lf_step_give_evidence(lf_watch *watch, lf_watched *thread, lf_step *step,
                           const lf_sighting *seen);

/* It was found to be over at `now`. Accepts a step that has not begun. */
void lf_step_end(lf_watch *watch, const lf_watched *thread, lf_step *step, lf_time now);

/* --- loop.c --- */
void lf_loop_step_see(lf_watch *watch, lf_watched *thread, lf_record_activity activity,
                      const lf_sighting *seen);
void lf_loop_step_check(lf_watch *watch, lf_watched *thread, bool ends_batch);

/* --- gil.c --- */
void lf_gil_step_see(lf_watch *watch, lf_watched *thread, const lf_sighting *seen);
void lf_gil_step_check(lf_watch *watch, bool ends_batch);
void lf_gil_step_end(lf_watch *watch);

/* --- spin.c --- */
void lf_spin_see(lf_watch *watch, lf_watched *thread, const lf_sighting *seen);
bool lf_spin_needs_looks(const lf_watched *thread);
void lf_spin_end(lf_watch *watch, lf_watched *thread);

#endif
