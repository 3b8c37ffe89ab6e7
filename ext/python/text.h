/* Reads str objects without the GIL, as UTF-8. Callable anywhere, the signal handler too. */
#ifndef LF_PYTHON_TEXT_H
#define LF_PYTHON_TEXT_H

#include "python/internals.h"

/* Where a string's characters lie. */
typedef struct {
    lf_address data;
    size_t length;  /* in characters */
    unsigned width; /* of a character: 1, 2 or 4 bytes */
    bool ascii;
} lf_py_text;

/* From a copy of the start of the object at `address`. False if it is no string. */
bool lf_py_text_locate(const PyASCIIObject *header, lf_address address, lf_py_text *text);

/* The same, with a read. */
bool lf_py_text_at(lf_address address, lf_py_text *text);

/* Encodes `characters`, a copy of those that `text` locates, as far as whole ones fit.
 * A lone surrogate is encoded like any other, for the store to clean. Returns the size. */
size_t lf_py_text_encode(const lf_py_text *text, const void *characters, char *into,
                         size_t capacity);

/* The string at `address`, encoded likewise. Returns its size, or 0 for anything else. At most 256
 * bytes of its characters are read. */
size_t lf_py_text_read(lf_address address, char *into, size_t capacity);

/* Which of these short names the string at `address` is; or -1. NULL ends `names`. */
int lf_py_text_index(lf_address address, const char *const *names);

#endif
