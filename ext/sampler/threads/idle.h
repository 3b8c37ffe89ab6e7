/* Notices when a long-parked thread has run, without reading every such thread's clock on every
 * tick: if the process has used no CPU time beyond that of the active threads, none has. Nor has
 * any run Python while nobody has asked for the GIL. */
#ifndef LF_SAMPLER_THREADS_IDLE_H
#define LF_SAMPLER_THREADS_IDLE_H

#include "sampler/state.h"

/* Beyond this many threads, the process's clock is dear, and read the more rarely. */
enum { LF_CROWD = 256 };
#define LF_PAUSE_PER_THREAD LF_MILLISECOND

/* Makes the idle threads that have run active. Unless it is `urgent`, it may put that off to keep
 * its cost down. */
void lf_idle_check(lf_sampler_state *watch, bool urgent);

/* The same, from each thread's own clock. */
void lf_idle_scan(lf_sampler_state *watch);

#endif
