/* What the store knows of each thread apart from weights: its name, and its row in the list. */
#ifndef LF_SAMPLER_ROWS_H
#define LF_SAMPLER_ROWS_H

#include "sampler/watch.h"

typedef struct {
    lf_time time;
    lf_state state;
    bool in_epoll;
    bool is_sample; /* taken at a random moment of its running */
    lf_stack_result result;
    lf_stack stack;
    lf_bytes name; /* if the thread has told it */
} lf_sighting;

/* Notes where the thread was seen, introducing it to the store first, and counts a loss.
 * Returns the activity to weigh. */
lf_record_activity lf_rows_note(lf_watch *watch, lf_watched *thread, const lf_sighting *seen);

/* Introduces the thread to the store, unless it knows it. */
void lf_rows_introduce(lf_watch *watch, lf_watched *thread, lf_bytes name);

/* At the end of a batch: writes the rows and names that have changed. */
void lf_rows_write(lf_watch *watch);

#endif
