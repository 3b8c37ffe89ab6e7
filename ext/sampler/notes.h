/* Says how stacks are being taken, and why that is not as well as it could be.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_NOTES_H
#define LF_SAMPLER_NOTES_H

#include "sampler/sampler.h"
#include "sampler/watch.h"

/* Fills in `capture` and `capture_note`. */
void lf_notes_on_capture(const lf_watch *watch, const lf_meter *meter, lf_sampler_report *report);

#endif
