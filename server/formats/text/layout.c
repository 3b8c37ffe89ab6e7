#include "formats/text/layout.h"

#include "analysis/query_text.h"
#include "base/utf8.h"
#include "formats/text/glyphs.h"
#include "model/enum_names.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { SHOWN_QUERY = 100 };

lf_phrase lf_phrase_of(const char *format, ...) {
    lf_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

void lf_phrase_add(lf_phrase *phrase, const char *format, ...) {
    size_t size = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + size, sizeof phrase->text - size, format, arguments);
    va_end(arguments);
}

void lf_phrase_place(lf_phrase *phrase, const lf_origins *origins, const lf_frame *frame,
                     bool by_line) {
    lf_context context = lf_frame_context(frame);
    int32_t line = by_line ? frame->line : frame->first_line;
    if (context == LF_CONTEXT_QUERY) {
        char text[SHOWN_QUERY];
        lf_shorten_query(text, sizeof text, frame->function);
        lf_phrase_add(phrase, "query %s", text);
        return;
    }
    if (context != LF_NO_CONTEXT) {
        lf_phrase_add(phrase, "%s ", lf_context_names[context]);
    }
    lf_phrase_add(phrase, "%s", frame->function);
    if (context == LF_CONTEXT_TEMPLATE && line > 0) {
        lf_phrase_add(phrase, ":%" PRId32, line);
    } else if (*frame->file && context != LF_CONTEXT_TEMPLATE && context != LF_CONTEXT_IMPORT) {
        lf_phrase_add(phrase, " (%s",
                      lf_short_file(frame->file, lf_origin_of(origins, frame).module));
        if (line > 0) {
            lf_phrase_add(phrase, ":%" PRId32, line);
        }
        lf_phrase_add(phrase, ")");
    }
}

/* A copy that is valid UTF-8, for `lf_free`. NULL, and the page has failed, without memory. */
static char *valid(lf_page_writer *page, const char *text) {
    size_t size = 3 * strlen(text) + 1;
    char *copy = lf_alloc(page->out->budget, size);
    page->out->failed |= !copy;
    if (copy) {
        lf_utf8_clean(copy, size, lf_bytes_of(text));
    }
    return copy;
}

size_t lf_columns_of(const char *text) {
    size_t columns = 0;
    for (lf_glyph glyph; *text; text += glyph.size) {
        glyph = lf_glyph_at(text);
        columns += glyph.columns;
    }
    return columns;
}

/* The end of as much as fits. */
static const char *fit(const char *text, size_t room) {
    for (lf_glyph glyph; *text && (glyph = lf_glyph_at(text)).columns <= room; text += glyph.size) {
        room -= glyph.columns;
    }
    return text;
}

static void put(lf_page_writer *page, const char *text, const char *end) {
    for (lf_glyph glyph; *text && text != end; text += glyph.size) {
        glyph = lf_glyph_at(text);
        if (glyph.is_control) {
            lf_buffer_text(page->out, "\xef\xbf\xbd");
        } else {
            lf_buffer_append(page->out, text, glyph.size);
        }
    }
}

/* A name and a line number are at the ends. */
static void put_cut(lf_page_writer *page, const char *text, size_t room) {
    size_t columns = lf_columns_of(text);
    if (columns > room) {
        size_t head = (room - 3) / 2;
        put(page, text, fit(text, head));
        lf_buffer_text(page->out, "...");
        for (lf_glyph glyph; columns > room - 3 - head; text += glyph.size) {
            glyph = lf_glyph_at(text);
            columns -= glyph.columns;
        }
    }
    put(page, text, NULL);
}

static void pad(lf_page_writer *page, size_t columns) {
    while (columns--) {
        lf_buffer_text(page->out, " ");
    }
}

void lf_page_line(lf_page_writer *page, unsigned indent, const char *text) {
    char *whole = valid(page, text);
    pad(page, indent);
    put_cut(page, whole ? whole : "", page->width - indent);
    lf_buffer_text(page->out, "\n");
    lf_free(page->out->budget, whole);
}

void lf_page_paragraph(lf_page_writer *page, unsigned indent, const char *text) {
    char *whole = valid(page, text);
    for (const char *rest = whole; rest && *rest;) {
        const char *end = fit(rest, page->width - indent);
        const char *space = *end ? memrchr(rest, ' ', (size_t)(end - rest) + 1) : NULL;
        end = space && space != rest ? space : end;
        pad(page, indent);
        put(page, rest, end);
        lf_buffer_text(page->out, "\n");
        rest = end + strspn(end, " ");
    }
    lf_free(page->out->budget, whole);
}

void lf_page_table(lf_page_writer *page, const lf_table_line *lines, size_t count) {
    enum { LEAST_ROOM = 20 };
    size_t widths[LF_TABLE_FIGURES] = {0};
    for (size_t i = 0; i < count * LF_TABLE_FIGURES; i++) {
        size_t size = strlen(lines[i / LF_TABLE_FIGURES].figures[i % LF_TABLE_FIGURES].text);
        widths[i % LF_TABLE_FIGURES] =
            size > widths[i % LF_TABLE_FIGURES] ? size : widths[i % LF_TABLE_FIGURES];
    }
    for (const lf_table_line *line = lines; line < lines + count; line++) {
        lf_phrase figures = {"  "};
        for (size_t i = 0; i < LF_TABLE_FIGURES && widths[i]; i++) {
            lf_phrase_add(&figures, "%*s  ", (int)widths[i], line->figures[i].text);
        }
        size_t size = strlen(figures.text);
        if (size + LEAST_ROOM <= page->width) {
            lf_page_row(page, figures.text, line->name.text, "");
        } else {
            figures.text[size - 2] = '\0';
            lf_page_line(page, 2, line->name.text);
            lf_page_line(page, 2, figures.text);
        }
    }
}

void lf_page_more(lf_page_writer *page, uint64_t count) {
    lf_phrase rest = lf_phrase_of("... and %s more", lf_figure_of_count(count).text);
    lf_page_paragraph(page, 2, count ? rest.text : "");
}

void lf_page_heading(lf_page_writer *page, const char *text) {
    lf_buffer_text(page->out, "\n");
    lf_page_paragraph(page, 0, text);
}

void lf_page_row(lf_page_writer *page, const char *figures, const char *name, const char *detail) {
    enum { LEAST_ROOM = 12 };
    size_t indent = strlen(figures);
    if (indent + LEAST_ROOM > page->width) {
        lf_page_paragraph(page, 0, figures);
        figures = "    ";
        indent = strlen(figures);
    }
    lf_phrase left;
    lf_phrase right;
    lf_utf8_clean(left.text, sizeof left.text, lf_bytes_of(name));
    lf_utf8_clean(right.text, sizeof right.text, lf_bytes_of(detail));
    size_t room = page->width - indent;
    lf_buffer_text(page->out, figures);
    put_cut(page, left.text, room);
    bool follows = *detail && lf_columns_of(left.text) + 2 + lf_columns_of(right.text) <= room;
    if (follows) {
        lf_buffer_text(page->out, ", ");
        put(page, right.text, NULL);
    }
    lf_buffer_text(page->out, "\n");
    if (!follows) {
        lf_page_paragraph(page, (unsigned)indent + 2, detail);
    }
}
