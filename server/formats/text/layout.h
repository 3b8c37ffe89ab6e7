/* Lines that fit a terminal. Whatever bytes go in, what comes out is UTF-8 with no control
 * character but the line feed. Any thread. */
#ifndef LF_FORMATS_TEXT_LAYOUT_H
#define LF_FORMATS_TEXT_LAYOUT_H

#include "analysis/figure_text.h"
#include "analysis/origin.h"

enum { LF_TEXT_MIN_WIDTH = 40, LF_TEXT_WIDTH = 100, LF_TEXT_MAX_WIDTH = 1000 };

typedef struct {
    lf_buffer *out;
    unsigned width;
} lf_page_writer;

/* A `width` of 0 is the default. */
static inline lf_page_writer lf_page_of(lf_buffer *out, unsigned width) {
    width = width ? width : LF_TEXT_WIDTH;
    return (lf_page_writer){out, lf_time_clamp(width, LF_TEXT_MIN_WIDTH, LF_TEXT_MAX_WIDTH)};
}

/* What does not fit is cut, and is cleaned when it is written. */
typedef struct {
    char text[2048];
} lf_phrase;

/* Never with "%f", which follows the locale. */
__attribute__((format(printf, 1, 2))) lf_phrase lf_phrase_of(const char *format, ...);
__attribute__((format(printf, 2, 3))) void lf_phrase_add(lf_phrase *phrase, const char *format,
                                                         ...);

/* Adds "total (shop/cart.py:12)", with the line that runs, or else the function's first. A
 * context frame says its kind: "template cart.html:3". */
void lf_phrase_place(lf_phrase *phrase, const lf_origins *origins, const lf_frame *frame,
                     bool by_line);

/* After an empty line, and the only text that is not indented but the title. */
void lf_page_heading(lf_page_writer *page, const char *text);

/* `figures` are ASCII, and leave some room. A `name` that is too long loses its middle. `detail`
 * follows it, or goes on lines of its own. */
void lf_page_row(lf_page_writer *page, const char *figures, const char *name, const char *detail);

/* One that is too long loses its middle. */
void lf_page_line(lf_page_writer *page, unsigned indent, const char *text);

/* Says how many rows were left out, if any. */
void lf_page_more(lf_page_writer *page, uint64_t count);

/* Of valid UTF-8. */
size_t lf_columns_of(const char *text);

/* Broken at spaces. */
void lf_page_paragraph(lf_page_writer *page, unsigned indent, const char *text);

enum { LF_TABLE_FIGURES = 5 };

typedef struct {
    lf_figure figures[LF_TABLE_FIGURES]; /* the last may be empty in every line */
    lf_phrase name;
} lf_table_line;

/* Figures, set to the right, and then a name: on a line of its own if there is no room. */
void lf_page_table(lf_page_writer *page, const lf_table_line *lines, size_t count);

#endif
