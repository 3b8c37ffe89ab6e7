/* What the store knows of each thread apart from weights: its name, and its row in the list. */
#ifndef LF_SAMPLER_THREADS_THREAD_ROWS_H
#define LF_SAMPLER_THREADS_THREAD_ROWS_H

#include "sampler/state.h"
#include "sampler/view/thread_sample.h"

/* Notes where the thread was seen, introducing it to the store first, and counts a loss.
 * Returns the activity to weigh. */
lf_record_activity lf_rows_note(lf_sampler_state *watch, lf_sampled_thread *thread,
                                const lf_thread_sample *seen);

/* Writes the row that a dump is waiting for. */
void lf_rows_dump(lf_sampler_state *watch, lf_sampled_thread *thread, const lf_thread_sample *seen);

/* Introduces the thread to the store, unless it knows it. */
void lf_rows_introduce(lf_sampler_state *watch, lf_sampled_thread *thread, lf_bytes name);

/* At the end of a batch: writes the rows and names that have changed. */
void lf_rows_write(lf_sampler_state *watch, bool is_asked);

#endif
