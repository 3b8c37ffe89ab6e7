/* Looks at the active threads from outside. If a thread's CPU clock is the same before and after
 * its stack is read, that stack is exact; and for as long as the clock stays so, so does the stack.
 */
#ifndef LF_SAMPLER_THREADS_POLL_H
#define LF_SAMPLER_THREADS_POLL_H

#include "sampler/state.h"
#include "sampler/view/thread_sample.h"

typedef enum {
    LF_POLL_RANDOM,  /* on the sampler's own tick: what it finds has weight */
    LF_POLL_FIRST,   /* as sampling starts: it opens spans, but there is no past to share out */
    LF_POLL_REFRESH, /* because someone asked, perhaps the very thread: it brings things up to date
                      */
} lf_poll;

void lf_poll_around(lf_sampler_state *watch, lf_poll look);

/* After a glance: also gets the present stack of each thread that is running. That takes up to a
 * few kernel ticks. */
void lf_poll_at_running(lf_sampler_state *watch);

/* Reads a thread that has not moved since it was found asleep, and notes nothing. False for any
 * other. */
bool lf_poll_at_parked(lf_sampler_state *watch, lf_sampled_thread *thread, lf_thread_sample *seen);

#endif
