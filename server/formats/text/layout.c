#include "formats/text/layout.h"

#include "base/date.h"
#include "base/utf8.h"
#include "formats/text/glyphs.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void lf_phrase_add(lf_phrase *phrase, const char *format, ...) {
    size_t size = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + size, sizeof phrase->text - size, format, arguments);
    va_end(arguments);
}

void lf_phrase_place(lf_phrase *phrase, const lf_origins *origins, const lf_frame *frame,
                     bool by_line) {
    int32_t line = by_line ? frame->line : frame->first_line;
    lf_phrase_add(phrase, "%s", frame->function);
    if (*frame->file) {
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
    lf_phrase rest = {""};
    lf_phrase_add(&rest, "... and %s more", lf_figure_of_count(count).text);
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

typedef struct {
    int64_t below;
    int64_t size;
    const char *name;
} figure_unit;

static lf_figure figure_in(const figure_unit *unit, int64_t amount) {
    amount = lf_time_clamp(amount, 0, INT64_MAX / 128);
    while (amount >= unit->below) {
        unit++;
    }
    lf_figure figure;
    for (int decimals = unit->size > 1 ? 2 : 0, scale = decimals ? 100 : 1;;
         decimals--, scale /= 10) {
        int64_t scaled = (amount * scale + unit->size / 2) / unit->size;
        if (!decimals) {
            snprintf(figure.text, sizeof figure.text, "%" PRId64 " %s", scaled, unit->name);
            return figure;
        }
        if (scaled < 1000) {
            snprintf(figure.text, sizeof figure.text, "%d.%0*d %s", (int)scaled / scale, decimals,
                     (int)scaled % scale, unit->name);
            return figure;
        }
    }
}

lf_figure lf_figure_of_time(lf_time duration) {
    static const figure_unit units[] = {
        {1000, 1, "us"},
        {999500, LF_MILLISECOND, "ms"},
        {599500 * LF_MILLISECOND, LF_SECOND, "s"},
        {10770 * LF_SECOND, 60 * LF_SECOND, "min"},
        {INT64_MAX, 3600 * LF_SECOND, "h"},
    };
    return figure_in(units, duration);
}

lf_figure lf_figure_of_weight(lf_mode mode, lf_weight weight) {
    static const figure_unit bytes[] = {
        {1000, 1, "B"},
        {999 << 10, 1 << 10, "KiB"},
        {999 << 20, 1 << 20, "MiB"},
        {INT64_MAX, 1 << 30, "GiB"},
    };
    return lf_mode_table[mode].unit == LF_UNIT_BYTES ? figure_in(bytes, weight)
                                                     : lf_figure_of_time(weight);
}

lf_figure lf_figure_of_share(lf_weight part, lf_weight whole) {
    double percent = whole > 0 && part > 0 ? 100 * (double)part / (double)whole : 0;
    lf_figure figure = {"<1%"};
    if (percent == 0 || percent >= 0.5) {
        snprintf(figure.text, sizeof figure.text, "%d%%",
                 percent < 1e9 ? (int)(percent + 0.5) : 1000000000);
    }
    return figure;
}

lf_figure lf_figure_of_count(uint64_t count) {
    lf_figure figure = {""};
    if (count >= 1000) {
        figure = lf_figure_of_count(count / 1000);
    }
    size_t size = strlen(figure.text);
    snprintf(figure.text + size, sizeof figure.text - size, size ? ",%03u" : "%u",
             (unsigned)(count % 1000));
    return figure;
}

lf_figure lf_figure_of_date(lf_time unix_time) {
    lf_date date = lf_date_of(unix_time / LF_SECOND);
    lf_figure figure;
    snprintf(figure.text, sizeof figure.text, "%04d-%02d-%02d %02d:%02d:%02d UTC", date.year,
             date.month, date.day, date.hour, date.minute, date.second);
    return figure;
}
