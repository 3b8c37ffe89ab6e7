/* Finds the threads that did not report their own birth, and each thread's current state. */
#ifndef LF_SAMPLER_THREADS_DISCOVERY_H
#define LF_SAMPLER_THREADS_DISCOVERY_H

#include "sampler/state.h"

/* Walks the interpreters' lists if they may have changed. Unless it is `urgent`, not so often that
 * the walks would cost more than a thousandth of a core. */
void lf_discover_threads(lf_sampler_state *watch, bool urgent);

#endif
