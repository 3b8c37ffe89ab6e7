/* Looks at the active threads from outside. If a thread's CPU clock is the same before and after
 * its stack is read, that stack is exact; and for as long as the clock stays so, so does the stack.
 */
#ifndef LF_SAMPLER_LOOK_H
#define LF_SAMPLER_LOOK_H

#include "sampler/sighting.h"
#include "sampler/watch.h"

typedef enum {
    LF_LOOK_RANDOM, /* on the sampler's own tick: what it finds has weight */
    LF_LOOK_FIRST,  /* as sampling starts: it opens spans, but there is no past to share out */
    LF_LOOK_GLANCE, /* because someone asked, perhaps the very thread: it brings things up to date
                     */
} lf_look;

void lf_look_around(lf_watch *watch, lf_look look);

/* After a glance: also gets the present stack of each thread that is running. That takes up to a
 * few kernel ticks. */
void lf_look_at_running(lf_watch *watch);

/* Reads a thread that has not moved since it was found asleep, and notes nothing. False for any
 * other. */
bool lf_look_at_parked(lf_watch *watch, lf_watched *thread, lf_sighting *seen);

#endif
