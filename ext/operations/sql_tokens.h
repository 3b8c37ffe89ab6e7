/* Divides an SQL statement by the quoting rules of its dialect. Callable anywhere. */
#ifndef LF_OPERATIONS_SQL_TOKENS_H
#define LF_OPERATIONS_SQL_TOKENS_H

#include "operations/sql.h"

typedef enum {
    LF_TOKEN_SPACE, /* or a comment */
    LF_TOKEN_VALUE, /* a literal or a parameter */
    LF_TOKEN_WORD,
    LF_TOKEN_NAME,          /* a quoted one */
    LF_TOKEN_NAME_OR_VALUE, /* in double quotes, where the dialect allows both */
    LF_TOKEN_SYMBOL,
    LF_TOKEN_UNCERTAIN, /* it has no end, or more than one possible end: all the rest */
} lf_token_kind;

typedef struct {
    lf_token_kind kind;
    lf_bytes text;
} lf_sql_token;

/* Takes a token off the front of `rest`, which is not empty. */
lf_sql_token lf_sql_next_token(lf_bytes *rest, lf_sql_dialect dialect);

/* Whether it is one of `keywords`, in any case. Those are in capitals, with a space after each. */
bool lf_sql_is_keyword(lf_bytes word, const char *keywords);

#endif
