/* Notices when a long-parked thread has run, without reading every such thread's clock on every
 * tick: if the process has used no CPU time beyond that of the active threads, none has. */
#ifndef LF_SAMPLER_IDLE_H
#define LF_SAMPLER_IDLE_H

#include "sampler/watch.h"

/* Makes the idle threads that have run active. Unless it is `urgent`, it may put that off to keep
 * its cost down. */
void lf_idle_check(lf_watch *watch, bool urgent);

/* The same, from each thread's own clock. */
void lf_idle_scan(lf_watch *watch);

#endif
