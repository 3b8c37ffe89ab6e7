/* One period of sampling, from start to stop, and the batches that it yields. */
#ifndef LF_SAMPLER_SESSION_H
#define LF_SAMPLER_SESSION_H

#include "sampler/watch.h"
#include "sampler_ops.h"

void lf_session_start(lf_watch *watch);
void lf_session_stop(lf_watch *watch);

/* Follows a change of `period` or `timers` while sampling. */
void lf_session_adjust(lf_watch *watch);

/* Whether samples have native frames, from now on. */
void lf_session_take_native(lf_watch *watch, bool native);

/* What one tick of the sampler's thread does for the threads. */
void lf_session_tick(lf_watch *watch);

/* As `collect` in sampler_ops.h. */
lf_bytes lf_session_collect(lf_watch *watch, lf_wanted wanted);

#endif
