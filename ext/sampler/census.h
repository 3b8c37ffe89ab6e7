/* Finds the threads that did not report their own birth, and each thread's current state. */
#ifndef LF_SAMPLER_CENSUS_H
#define LF_SAMPLER_CENSUS_H

#include "sampler/watch.h"

/* Walks the interpreters' lists if they may have changed. Unless it is `urgent`, not so often that
 * the walks would cost more than a thousandth of a core. */
void lf_census_take(lf_watch *watch, bool urgent);

#endif
