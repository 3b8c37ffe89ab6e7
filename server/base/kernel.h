/* What the running kernel offers this process. Any thread; not the signal handler. */
#ifndef LF_BASE_KERNEL_H
#define LF_BASE_KERNEL_H

#include <stdbool.h>

bool lf_kernel_is_at_least(long major, long minor);

/* False if a seccomp filter would answer this system call by killing us, as systemd's does by
 * default. Under a filter, a child that the host never sees tries the call first, with every
 * argument -1: so it must be one that then fails harmlessly. */
bool lf_kernel_lets_us_try(long call);

/* Gives the calling thread an empty table of descriptors, its own. The numbers that it opens are
 * then none of the host's concern, and neither can close the other's. Where the kernel cannot do
 * that, the table stays shared, and this is false. Ask `lf_kernel_lets_us_try(LF_CLOSE_RANGE)`
 * first. */
bool lf_kernel_own_descriptors(void);
enum { LF_CLOSE_RANGE = 436 }; /* on every architecture; older headers lack it */

/* Asks that the calling thread, when it wakes on a busy CPU, runs at once and not on the next tick.
 * It gets no more CPU time by that. Linux heeds it from 6.12. Ask `lf_kernel_lets_us_try` about
 * SYS_sched_getattr and SYS_sched_setattr first. */
void lf_kernel_take_short_slices(void);

#endif
