/* Takes in what threads have said of themselves: births, samples and deaths. */
#ifndef LF_SAMPLER_EVENTS_H
#define LF_SAMPLER_EVENTS_H

#include "sampler/watch.h"

void lf_events_drain(lf_watch *watch);

#endif
