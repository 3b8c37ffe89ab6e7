/* Reads the parameters that say which samples are wanted, and in which format: for the routes and
 * for a saved file alike. The thread is as parameters.h has it. */
#ifndef LF_API_QUERY_H
#define LF_API_QUERY_H

#include "api/parameters.h"
#include "profiler/whole_profile.h"

#define LF_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define LF_MAX_ID (((uint64_t)1 << 53) - 1)

enum { LF_MAX_SECONDS = 1000000000 };

/* 0 for all. */
uint32_t lf_read_pid(lf_parameters *parameters);

/* The window, the process and the thread. */
lf_query lf_read_window(lf_parameters *parameters);

/* Those, the mode and every filter. */
lf_query_scope lf_read_scope(lf_parameters *parameters, bool takes_all);

/* Also makes the query what the format needs, but for its default of `lines`. The caller gives
 * the encoding its `page`. */
lf_encoding lf_read_encoding(lf_parameters *parameters, lf_query *query);

/* Whether the format is by line, since `lines` was left out. */
bool lf_lines_by_default(const lf_parameters *parameters, lf_format format);

#endif
