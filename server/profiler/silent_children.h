/* Finds the children that say nothing: those that hung, or have run no Python, since their fork.
 * Server thread only. */
#ifndef LF_PROFILER_SILENT_CHILDREN_H
#define LF_PROFILER_SILENT_CHILDREN_H

#include "profiler/process_table.h"

/* Adds a silent row for each living process that a listed one has forked, and that has not gone on
 * to run another program. Ends the silent rows of those that are gone. Other processes are
 * remembered as unrelated, so that only new ones cost a read. */
void lf_process_table_search(lf_process_table *process_table);

#endif
