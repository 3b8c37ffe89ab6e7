/* Finds the children that say nothing: those that hung, or have run no Python, since their fork.
 * Server thread only. */
#ifndef LF_PROFILER_SILENT_CHILDREN_H
#define LF_PROFILER_SILENT_CHILDREN_H

#include "profiler/process_table.h"

/* Adds a silent row for each living process that a listed one has forked, and that has not gone on
 * to run another program. Ends the silent rows of those that are gone. Other processes are
 * remembered as unrelated, so that only new ones cost a read. */
void lf_process_table_search(lf_process_table *process_table);

typedef struct {
    uint32_t parent;
    bool is_dead;
    bool is_fork;    /* it has not called exec */
    bool is_exiting; /* or dead */
    uint64_t start_ticks;
    int wait_status; /* once it is exiting; 0 also if we may not know */
} lf_process_stat;

/* `text` is a /proc/PID/stat, with a terminator. */
bool lf_process_parse_stat(const char *text, lf_process_stat *stat);

/* A `pid` of 0 is this process. False if it is gone, and `stat` is then zeroed; or dead. */
bool lf_process_read_stat(uint32_t pid, lf_process_stat *stat);

#endif
