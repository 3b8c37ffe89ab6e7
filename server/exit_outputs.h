/* Makes and writes the outputs that are due at the exit, one after another, with no help from the
 * host's threads. On the server thread. */
#ifndef LF_EXIT_OUTPUTS_H
#define LF_EXIT_OUTPUTS_H

#include "base/call_queue.h"
#include "recorder/output.h"
#include "recorder/recorder.h"

typedef struct {
    lf_call_queue *calls;
    lf_recorder *recorder; /* for the line that reports a failure */
    lf_bytes left;         /* the outputs not yet begun, as recorder/output.h lists them */
    bool files_only;

    lf_output output; /* the one that `call` is making */
    lf_call *call;
} lf_exit_outputs;

/* Call it after each turn of the calls. True once all are written, or given up. */
bool lf_exit_outputs_turn(lf_exit_outputs *self);

#endif
