/* Why an integration is off, in this process or in one of its workers. Notes are only ever added,
 * and a forked child keeps them, as it keeps the integrations. Any thread; no lock is taken. */
#ifndef LF_MODEL_INTEGRATION_NOTES_H
#define LF_MODEL_INTEGRATION_NOTES_H

#include "base/buffer.h"

/* A note that is there already is passed over, as is any after the 32nd. A long one is cut. */
void lf_integration_note_add(lf_bytes text);

/* In the order of adding; NULL past the last. Any bytes, and valid for ever. */
const char *lf_integration_note(unsigned index);

#endif
