/* What the server does as its process ends: it writes the outputs and the record folder, and hands
 * the history on. The functions are as their namesakes in server.h, and for the same threads. */
#ifndef LF_ENDING_H
#define LF_ENDING_H

#include "cluster/family.h"
#include "http/network.h"
#include "recorder/output.h"
#include "recorder/pusher.h"
#include "server.h"

typedef enum {
    LF_NOT_ENDING,
    LF_ENDING_CLAIMED, /* by a caller, who has yet to fill in `kind` and `history` */
    LF_ENDING_ASKED,
    LF_ENDING_OUTPUTS,
    LF_ENDED,
} lf_ending_stage;

/* Starts zeroed, but for the first four. */
typedef struct {
    lf_family *family;
    lf_network *network;
    lf_recorder *recorder;
    lf_pusher *pusher;

    _Atomic lf_ending_stage stage;
    lf_exit_kind kind;
    int history;
    lf_role role; /* as it began */

    lf_bytes outputs_left; /* not yet begun, as recorder/output.h lists them */
    lf_output output;      /* the one that `call` is making */
    lf_call *call;
} lf_process_ending;

bool lf_ending_ask(lf_process_ending *self, lf_exit_kind kind, int history);
void lf_ending_cancel(lf_process_ending *self);
void lf_ending_take_history(lf_profiler *profiler, lf_bytes history);

/* After each turn of the calls. */
void lf_ending_turn(lf_process_ending *self);

#endif
