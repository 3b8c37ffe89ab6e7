/* What a terminal makes of a character. Not `wcwidth`, which follows the host's locale.
 * Callable anywhere. */
#ifndef LF_FORMATS_TEXT_GLYPHS_H
#define LF_FORMATS_TEXT_GLYPHS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t size;      /* in bytes */
    unsigned columns; /* never too few: a combining mark counts as one */
    bool is_control;  /* it could steer the terminal, or reorder or hide text; its width is 1 */
} lf_glyph;

/* The first character of valid UTF-8 that is not empty. */
lf_glyph lf_glyph_at(const char *text);

#endif
