/* What the store knows of each thread apart from weights: its name, and its row in the list. */
#ifndef LF_SAMPLER_ROWS_H
#define LF_SAMPLER_ROWS_H

#include "sampler/watch.h"

/* Notes that the thread was seen at `time` in this state, and counts the sample or the loss.
 * Introduces the thread to the store first, by `name` if that is not empty.
 * Returns the activity to weigh. */
lf_record_activity lf_rows_note(lf_watch *watch, lf_watched *thread, lf_time time, lf_state state,
                                lf_stack_result result, const lf_stack *stack, lf_bytes name);

/* Introduces the thread to the store, unless it knows it. */
void lf_rows_introduce(lf_watch *watch, lf_watched *thread, lf_bytes name);

/* At the end of a batch: writes the rows and names that have changed. */
void lf_rows_write(lf_watch *watch);

#endif
