/* What /proc/PID/stat says of a process. Any thread. */
#ifndef LF_PROFILER_PROCESS_STAT_H
#define LF_PROFILER_PROCESS_STAT_H

#include <stdbool.h>
#include <stdint.h>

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
