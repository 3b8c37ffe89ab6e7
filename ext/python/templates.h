/* Finds the template, and its line, that a frame of Django's or Jinja's is rendering.
 * For ext/python alone. Callable anywhere, the signal handler too, except where noted. */
#ifndef LF_PYTHON_TEMPLATES_H
#define LF_PYTHON_TEMPLATES_H

#include "python/code.h"

enum { LF_MAX_TEMPLATE_TEXT = 384 }; /* bytes; the end is kept */

/* For one caller at a time. */
typedef struct {
    unsigned lookups_left; /* of places that are not remembered: the caller's bound on time */
    char name[LF_MAX_TEMPLATE_TEXT], file[LF_MAX_TEMPLATE_TEXT];
} lf_template_reader;

/* The text lasts until the reader's next use, or is the code's. */
typedef struct {
    lf_bytes name, file;
    int32_t line;
} lf_template_place;

bool lf_template_of_node(lf_template_reader *reader, lf_address node, lf_code_scratch *scratch,
                         lf_template_place *place);

/* False if the code is not Jinja's after all. */
bool lf_template_of_frame(lf_template_reader *reader, lf_address frame, const lf_code *code,
                          int32_t offset, lf_code_scratch *scratch, lf_template_place *place);

#endif
