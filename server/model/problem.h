/* Why a request is refused, as its client will read it. Any thread. */
#ifndef LF_MODEL_PROBLEM_H
#define LF_MODEL_PROBLEM_H

#include "base/buffer.h"

/* Starts zeroed, which is no problem. */
typedef struct {
    unsigned status; /* HTTP's */
    const char *code;
    char message[640];
} lf_problem;

/* Keeps the first problem that it is told of. Returns false, for a failing check to return. */
__attribute__((format(printf, 4, 5))) bool
lf_problem_set(lf_problem *problem, unsigned status, const char *code, const char *format, ...);

bool lf_problem_no_memory(lf_problem *problem);

/* A client's own text, made fit for a message: in quotes, short, and printable ASCII. */
typedef struct {
    char text[96];
} lf_quoted;
lf_quoted lf_quote(const char *text);

#endif
