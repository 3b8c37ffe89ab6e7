/* Answers the calls from inside the process by the same routes as HTTP requests. Server thread. */
#ifndef LF_API_LOCAL_CALLS_H
#define LF_API_LOCAL_CALLS_H

#include "base/call_queue.h"
#include "profiler/profiler.h"

void lf_local_calls_watch(lf_call_queue *queue, lf_poll_set *poll_set);

/* Takes each call one step on. */
void lf_local_calls_turn(lf_call_queue *queue, lf_profiler *profiler);

#endif
