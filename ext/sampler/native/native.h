/* Gives stacks their native frames: every thread's while that is on, and otherwise only for a dump
 * or as evidence of a hang. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_NATIVE_NATIVE_H
#define LF_SAMPLER_NATIVE_NATIVE_H

#include "os/native/snapshot.h"
#include "sampler/state.h"

/* Makes ready, waiting a little for libdw the first time. */
void lf_native_prepare(lf_sampler_state *watch);

/* For the next moments, this thread's stacks come with native frames if they can. */
void lf_native_ask(lf_sampler_state *watch, lf_sampled_thread *thread);

bool lf_native_is_wanted(const lf_sampler_state *watch, const lf_sampled_thread *thread);

/* Tells the signal handler whether to take snapshots. On each tick, and after a change. */
void lf_native_update(lf_sampler_state *watch);

/* `mixed` is valid until the next call. `snapshot` may be NULL. False if native frames are missing.
 */
bool lf_native_mix(lf_sampler_state *watch, const lf_snapshot *snapshot, const lf_stack *python,
                   lf_stack *mixed);

/* Puts the threads that have no Python state on the thread table, or takes them off. */
void lf_native_admit_outsiders(lf_sampler_state *watch, bool urgent);
void lf_native_dismiss_outsiders(lf_sampler_state *watch);

/* As `native_note` in sampler_ops.h. */
const char *lf_native_note(const lf_sampler_state *watch);

/* Joins the thread that loads libdw. Without the lock, once the sampler's thread has ended. */
bool lf_native_pause(lf_sampler_state *watch);

#endif
