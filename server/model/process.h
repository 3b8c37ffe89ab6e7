/* One process of the family, as the owner knows it. Plain data; any thread. */
#ifndef LF_MODEL_PROCESS_H
#define LF_MODEL_PROCESS_H

#include "base/clock.h"
#include "model/heap_record.h"

#include <stdbool.h>

enum { LF_COMMAND_SIZE = 64, LF_PROCESS_OPERATION_SIZE = 104 };

typedef struct {
    uint32_t pid;
    uint32_t parent;
    char command[LF_COMMAND_SIZE]; /* any bytes, with a terminator; never the arguments */
    /* Not bools, since a row may come from another process, with any bytes. */
    uint8_t alive;
    uint8_t owner;     /* it has the port and the store */
    uint8_t silent;    /* it lives, but has not sent anything yet, or does not answer */
    uint8_t is_linked; /* it has said hello; otherwise it was found in /proc */
    lf_time started;   /* these two on the timeline: add the skew for Unix time */
    lf_time ended;     /* or 0 */
    lf_time cpu;       /* all that the kernel has charged it, as far as that is known */

    lf_time silent_since; /* on the timeline; it means nothing unless `silent` */

    /* In bytes, as last known; or 0. */
    uint64_t rss;
    uint64_t peak_rss;
    uint64_t memory_limit; /* of its control group, which it may share */

    lf_record_memory memory; /* its last; `resident` is 0 if there has been none */

    /* The call that it was last known to be in, the newest of several; or 0 and "". */
    uint64_t call;
    char operation[LF_PROCESS_OPERATION_SIZE]; /* any bytes, with a terminator */

    uint8_t died;          /* it was killed or crashed, and then: */
    uint8_t signal;        /* 0 if that could not be learnt */
    uint8_t out_of_memory; /* the kernel killed it for memory */
} lf_process_row;

static inline void lf_process_end(lf_process_row *row) {
    row->alive = row->owner = row->silent = false;
    row->ended = lf_clock_now();
}

#endif
