/* Turns any bytes into text that every encoder can pass on. Callable anywhere. */
#ifndef LF_BASE_UTF8_H
#define LF_BASE_UTF8_H

#include "base/buffer.h"

/* Copies `text` as valid UTF-8 with a terminator, and returns its size without that. A NUL, a
 * surrogate and a stray byte each become U+FFFD. What does not fit is cut between characters.
 * `capacity` is at least 1. */
size_t lf_utf8_clean(char *out, size_t capacity, lf_bytes text);

#endif
