/* Timers that signal one thread when it has used so much CPU. Callable on any thread. */
#ifndef LF_OS_TIMER_H
#define LF_OS_TIMER_H

#include "base/clock.h"

#include <signal.h>
#include <stdbool.h>

/* Ignored by default, so a host that resets its handlers is not killed by it. */
#define LF_SIGNAL SIGURG

typedef int lf_timer;
enum { LF_NO_TIMER = -1 };

/* Before the first timer: if seccomp would kill for one, none is ever made. */
void lf_timer_prepare(void);

/* The thread's CPU time as the ticks count it: a whole tick for each that finds it running. */
clockid_t lf_timer_tick_clock(int tid);

/* An unarmed timer whose signals go to that thread and carry `token`, or LF_NO_TIMER. */
lf_timer lf_timer_new(clockid_t clock, int tid, uintptr_t token);

/* Fires after `first` on its clock, then after each `interval` unless that is 0.
 * The kernel checks the timers of CPU clocks on its tick only. */
void lf_timer_arm(lf_timer timer, lf_time first, lf_time interval);

/* Accepts LF_NO_TIMER. */
void lf_timer_free(lf_timer timer);

/* The kernel's tick. */
lf_time lf_timer_tick(void);

/* Whether CPU clocks move only on its tick, as gVisor's do. */
bool lf_timer_has_coarse_clocks(void);

/* Whether this kernel holds such a signal back until the thread returns to user mode. Without
 * that, it can land just before a wait, and end it with EINTR. */
bool lf_timer_spares_waits(void);

#endif
