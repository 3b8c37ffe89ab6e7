/* Finds an instruction's line in a code object's line table, which may be junk.
 * Callable anywhere, the signal handler too. */
#ifndef LF_PYTHON_LINES_H
#define LF_PYTHON_LINES_H

#include "os/safe_read.h"

typedef enum {
    LF_LINES_LNOTAB,    /* 3.8 and 3.9 */
    LF_LINES_LINETABLE, /* 3.10 */
    LF_LINES_LOCATIONS, /* from 3.11 */
} lf_lines_format;

/* A table of which the beginning has been copied already. The rest is fetched when it is needed,
 * through `spare`. */
typedef struct {
    lf_lines_format format;
    const uint8_t *copied;
    size_t copied_size;
    lf_address rest;
    size_t rest_size;
    uint8_t *spare;
    size_t spare_size;
} lf_line_table;

typedef struct {
    int32_t number;    /* 0 if the table does not tell */
    bool is_inherited; /* the instruction has no line, and this is the last one before it */
} lf_line;

/* Of the instruction `offset` bytes into the code. */
lf_line lf_line_of(lf_line_table table, int32_t first_line, int64_t offset);

#endif
