/* One period of sampling, from start to stop, and the batches that it yields. */
#ifndef LF_SAMPLER_SESSION_H
#define LF_SAMPLER_SESSION_H

#include "model/sampler_ops.h"
#include "sampler/state.h"

void lf_session_start(lf_sampler_state *watch);
void lf_session_stop(lf_sampler_state *watch);

/* Follows a change of `period` or `timers` while sampling. */
void lf_session_adjust(lf_sampler_state *watch);

/* Whether samples have native frames, from now on. */
void lf_session_take_native(lf_sampler_state *watch, bool native);

/* What one tick of the sampler's thread does for the threads. */
void lf_session_tick(lf_sampler_state *watch);

/* As `collect` in sampler_ops.h. */
lf_bytes lf_session_collect(lf_sampler_state *watch, lf_wanted wanted);

#endif
