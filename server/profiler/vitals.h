/* Keeps up what would be asked of a process if it died now: its size, its operation, and the
 * stacks that hold its memory. Server thread only. */
#ifndef LF_PROFILER_VITALS_H
#define LF_PROFILER_VITALS_H

#include "model/death.h"
#include "profiler/profiler.h"

/* Updates the row of the batch's process, if it has one. It trusts nothing in the batch. */
void lf_vitals_take(lf_process_table *process_table, lf_bytes batch);

/* Fills in `heap` and `stacks` for `death->process`, which the store must not have ended yet. */
void lf_vitals_read_heap(lf_profiler *profiler, lf_death *death);

/* The process has been ended, and has since turned out to have been killed or to have crashed. */
void lf_profiler_note_death(lf_profiler *profiler, const lf_death *death);

#endif
