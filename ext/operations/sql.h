/* Takes the values out of an SQL statement. Callable anywhere; the statement may be any bytes. */
#ifndef LF_OPERATIONS_SQL_H
#define LF_OPERATIONS_SQL_H

#include "model/operation_record.h"

typedef enum {
    LF_SQL_OTHER, /* any quoting may apply */
    LF_SQL_SQLITE,
    LF_SQL_POSTGRESQL,
    LF_SQL_MYSQL,
    LF_SQL_DIALECTS,
} lf_sql_dialect;

typedef struct {
    char text[LF_MAX_QUERY_SIZE + 1]; /* valid UTF-8, with a terminator */
    uint16_t size;
    bool is_control; /* of a transaction or a session, as COMMIT and SET are */
} lf_stripped_sql;

/* Literals and parameters become `?`, and comments go. Lists of values and rows are folded to their
 * first item, and a long list of columns to an ellipsis. Where the end of a literal depends on the
 * server's settings, the text stops there. */
void lf_sql_strip(lf_bytes sql, lf_sql_dialect dialect, lf_stripped_sql *stripped);

#endif
