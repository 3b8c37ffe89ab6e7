/* Gives stacks their native frames: every thread's while that is on, and otherwise only for a dump
 * or as evidence of a hang. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_NATIVE_NATIVE_H
#define LF_SAMPLER_NATIVE_NATIVE_H

#include "os/native/snapshot.h"
#include "python/stack.h"

typedef struct lf_native lf_native;

/* It comes from `budget`, and all that it needs for unwinding from `unwinding`. NULL without
 * memory. */
lf_native *lf_native_new(lf_budget *budget, lf_budget *unwinding);

/* These two wait a little for libdw the first time. The second returns the previous setting. */
void lf_native_turn(lf_native *self, bool is_on);
bool lf_native_set_dumping(lf_native *self, bool is_dumping);

/* For the next moments, samples come with native stacks if they can. Returns until when. */
lf_time lf_native_ask(lf_native *self, lf_time period);

bool lf_native_is_on(const lf_native *self);
bool lf_native_is_ready(const lf_native *self);

/* Tells the signal handler whether to take snapshots. On each poll. */
void lf_native_update(lf_native *self);

/* `mixed` lasts until the next call. `snapshot` may be NULL. False if native frames are missing. */
bool lf_native_mix(lf_native *self, const lf_snapshot *snapshot, const lf_stack *python,
                   lf_stack *mixed);

/* As `native_note` in sampler_ops.h. */
const char *lf_native_note(const lf_native *self, bool samples_without_timers);

/* Joins the thread that loads libdw. Without the lock, once the sampler's thread has ended. */
bool lf_native_pause(lf_native *self);

#endif
