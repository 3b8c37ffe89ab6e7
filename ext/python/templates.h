/* Finds the template, and its line, that a frame of Django's or Jinja's is rendering.
 * For ext/python alone. Callable anywhere, the signal handler too, except where noted. */
#ifndef LF_PYTHON_TEMPLATES_H
#define LF_PYTHON_TEMPLATES_H

#include "python/code.h"

/* Needs the GIL. False with an exception set. */
bool lf_templates_prepare(void);

enum { LF_TEMPLATE_PIECES = 22, LF_TEMPLATE_MEMOS = 128, LF_MAX_TEMPLATE_TEXT = 384 };

/* Following the attributes takes some forty system calls. A memo has the places that they led
 * through, which one call copies: while those hold the same bytes, the answer is the same. */
typedef struct {
    uint64_t key;
    uint64_t hash; /* of those bytes */
    int32_t line;
    uint8_t count;
    uint8_t widths[2]; /* of the characters of the name and the file; 0 for ASCII */
    uint64_t pieces[LF_TEMPLATE_PIECES]; /* address << 16 | size; the first two are those texts */
} lf_template_memo;

/* For one caller at a time. It starts as zeros. */
typedef struct {
    lf_template_memo memos[LF_TEMPLATE_MEMOS];
    unsigned lookups_left; /* how many memos may yet be made: the caller's bound on time */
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
