/* What answers each route. Server thread only.
 *
 * A handler reads its parameters, and acts only if they are valid. It reports a failure in the
 * request's problem. While its reply is pending it is run again from the top. */
#ifndef LF_API_HANDLERS_H
#define LF_API_HANDLERS_H

#include "api/query.h"
#include "api/routes.h"

static inline bool lf_request_is_valid(const lf_request *request) {
    return !request->parameters.problem.status;
}

/* True once a valid request can be answered from the store. */
static inline bool lf_request_collect(const lf_request *request, lf_reply *reply, uint32_t pid,
                                      lf_wanted wanted) {
    return lf_request_is_valid(request) && lf_reply_make_room(reply) &&
           lf_reply_collect(reply, pid, wanted);
}

/* --- control.c --- */

lf_handler lf_get_health;
lf_handler lf_get_status;
lf_handler lf_post_start;
lf_handler lf_post_stop;
lf_handler lf_post_detach;
lf_handler lf_post_reset;
lf_handler lf_get_metrics;
lf_handler lf_get_openapi;

/* --- lists.c --- */

lf_handler lf_get_threads;
lf_handler lf_get_tasks;
lf_handler lf_get_findings;
lf_handler lf_get_lanes;
lf_handler lf_get_processes;
lf_handler lf_get_memory;
lf_handler lf_get_operations;
lf_handler lf_get_timeline;

/* --- profiles.c --- */

lf_handler lf_get_profile;
lf_handler lf_get_go_cpu;
lf_handler lf_get_go_wall;
lf_handler lf_get_go_heap, lf_get_go_allocs, lf_get_go_mutex, lf_get_go_block, lf_get_go_goroutine;
lf_handler lf_get_stream;
lf_handler lf_get_source;

#endif
