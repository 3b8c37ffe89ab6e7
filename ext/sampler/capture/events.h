/* Takes in what threads have said of themselves: births, samples and deaths. */
#ifndef LF_SAMPLER_CAPTURE_EVENTS_H
#define LF_SAMPLER_CAPTURE_EVENTS_H

#include "sampler/state.h"

void lf_events_drain(lf_sampler_state *watch);

#endif
