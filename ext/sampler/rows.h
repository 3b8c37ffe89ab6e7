/* What the store knows of each thread apart from weights: its name, and its row in the list. */
#ifndef LF_SAMPLER_ROWS_H
#define LF_SAMPLER_ROWS_H

#include "sampler/sighting.h"
#include "sampler/watch.h"

/* Notes where the thread was seen, introducing it to the store first, and counts a loss.
 * Returns the activity to weigh. */
lf_record_activity lf_rows_note(lf_watch *watch, lf_watched *thread, const lf_sighting *seen);

/* Writes the row that a dump is waiting for. */
void lf_rows_dump(lf_watch *watch, lf_watched *thread, const lf_sighting *seen);

/* Introduces the thread to the store, unless it knows it. */
void lf_rows_introduce(lf_watch *watch, lf_watched *thread, lf_bytes name);

/* At the end of a batch: writes the rows and names that have changed. */
void lf_rows_write(lf_watch *watch, bool is_asked);

#endif
