/* A request's parameters: gathered from the query, a form, JSON or a call, then read as typed
 * values. The first fault is kept in `problem`, so a route reads them all and checks once.
 * Server thread only, since numbers are read in its locale. */
#ifndef LF_API_PARAMETERS_H
#define LF_API_PARAMETERS_H

#include "base/clock.h"
#include "model/problem.h"

enum { LF_MAX_PARAMETERS = 24, LF_MAX_BODY = 4096 };

/* Starts zeroed. It points into itself, so it cannot be copied. */
typedef struct {
    lf_problem problem;
    struct {
        const char *name;
        const char *value;
    } items[LF_MAX_PARAMETERS];
    size_t count;
    char text[LF_MAX_BODY + 2 * LF_MAX_PARAMETERS];
    size_t text_size;
} lf_parameters;

/* --- Gathering. Each copies its input. --- */

void lf_parameters_add(lf_parameters *parameters, const char *name, const char *value);

/* One pair of a query or a form, still percent-encoded. */
void lf_parameters_add_encoded(lf_parameters *parameters, lf_bytes name, lf_bytes value);

/* A JSON object or a form, told apart by the first character. */
void lf_parameters_add_body(lf_parameters *parameters, lf_bytes body);

/* --- Reading. A list of names ends with NULL. A parameter that is absent or wrong reads as
 *     `otherwise`. --- */

/* Refuses every parameter but these. */
void lf_parameters_allow(lf_parameters *parameters, const char *const *names);

/* Refuses `name` together with any of the others. */
void lf_parameters_exclude(lf_parameters *parameters, const char *name, const char *const *others);

/* Refuses the value of `name`, which must be present. */
void lf_parameters_reject(lf_parameters *parameters, const char *name, const char *accepted);

/* NULL if absent. */
const char *lf_parameters_text(const lf_parameters *parameters, const char *name);

/* An index into `choices`; the first is the default. */
size_t lf_parameters_choice(lf_parameters *parameters, const char *name,
                            const char *const *choices);

bool lf_parameters_flag(lf_parameters *parameters, const char *name);

/* `most` is below 2^53. */
uint64_t lf_parameters_whole(lf_parameters *parameters, const char *name, uint64_t least,
                             uint64_t most, uint64_t otherwise);

/* Given in seconds, above 0. */
lf_time lf_parameters_duration(lf_parameters *parameters, const char *name, unsigned most_seconds,
                               lf_time otherwise);

/* Given in Unix seconds, and stored in Unix microseconds. False if absent or wrong. */
bool lf_parameters_point(lf_parameters *parameters, const char *name, lf_time *point);

#endif
