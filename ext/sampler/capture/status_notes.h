/* Says how stacks are being taken, and why that is not as well as it could be.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_CAPTURE_STATUS_NOTES_H
#define LF_SAMPLER_CAPTURE_STATUS_NOTES_H

#include "sampler/sampler.h"
#include "sampler/state.h"

/* Fills in `capture` and `capture_note`. */
void lf_notes_on_capture(const lf_sampler_state *watch, const lf_own_cost *meter,
                         lf_sampler_report *report);

#endif
