/* What answers each route, and the parameters that several routes share. Inside routes; server
 * thread only.
 *
 * A handler reads its parameters, and acts only if they are sound. It tells of a failure in the
 * request's problem. */
#ifndef LF_API_HANDLERS_H
#define LF_API_HANDLERS_H

#include "api/routes.h"

#define LF_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define LF_MAX_ID (((uint64_t)1 << 53) - 1)

enum { LF_MAX_SECONDS = 1000000000 };

static inline bool lf_request_is_sound(const lf_request *request) {
    return !request->parameters.problem.status;
}

/* --- scope.c --- */

/* 0 for all. */
uint32_t lf_read_pid(lf_parameters *parameters);

/* The window, the process and the thread. */
lf_query lf_read_window(lf_parameters *parameters);

/* Those, the mode and every filter. */
lf_query_scope lf_read_scope(lf_parameters *parameters, bool takes_all);

/* --- control.c --- */

lf_handler lf_get_health;
lf_handler lf_get_status;
lf_handler lf_post_start;
lf_handler lf_post_stop;
lf_handler lf_post_reset;
lf_handler lf_get_metrics;
lf_handler lf_get_openapi;

/* --- lists.c --- */

lf_handler lf_get_threads;
lf_handler lf_get_tasks;
lf_handler lf_get_findings;
lf_handler lf_get_lanes;
lf_handler lf_get_processes;
lf_handler lf_get_operations;
lf_handler lf_get_timeline;

/* --- profiles.c --- */

lf_handler lf_get_profile;
lf_handler lf_get_go_cpu;
lf_handler lf_get_go_wall;
lf_handler lf_get_stream;
lf_handler lf_get_source;

#endif
