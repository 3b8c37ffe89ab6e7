/* Takes the hooks on small allocations out and puts them back, as duty_cycle.h decides, and watches
 * pymalloc's arenas for that. The hooks are the process's, so this state is global.
 * For one caller at a time, and not during a fork, except where noted. */
#ifndef LF_SAMPLER_HEAP_HOOK_BYPASS_H
#define LF_SAMPLER_HEAP_HOOK_BYPASS_H

#include "base/clock.h"
#include "python/allocator.h"

extern __attribute__((visibility("hidden"))) _Atomic size_t lf_small_scale;

/* For the hooks on small allocations: what a byte counts for now. */
static inline size_t lf_bypass_scale(void) {
    return atomic_load_explicit(&lf_small_scale, memory_order_relaxed);
}

/* Each argument is a domain's hooks, by call. They must not change until the stop, which leaves
 * them in place. */
void lf_bypass_start(const lf_py_allocator_hook *mem, const lf_py_allocator_hook *object);
void lf_bypass_stop(void);

/* For the signal handler, on a thread that holds the GIL. */
void lf_bypass_on_sample(void);

/* For the sampler, on each poll. `period` is the one between CPU samples. The hooks follow at the
 * next sample or arena, on a thread that has the GIL. */
void lf_bypass_check(lf_time now, lf_time period);

/* Whether another tool's hook came while ours were out, and keeps them out. Any thread. */
bool lf_bypass_has_foreign_hook(void);

/* For a forked child, before it has a second thread. */
void lf_bypass_forget(void);

#endif
