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

static lf_phrase valid(const char *text) {
    lf_phrase phrase;
    lf_utf8_clean(phrase.text, sizeof phrase.text, lf_bytes_of(text));
    return phrase;
}

static size_t columns_of(const char *text) {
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
    size_t columns = columns_of(text);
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

void lf_page_paragraph(lf_page_writer *page, unsigned indent, const char *text) {
    lf_phrase whole = valid(text);
    for (const char *rest = whole.text; *rest;) {
        const char *end = fit(rest, page->width - indent);
        const char *space = *end ? memrchr(rest, ' ', (size_t)(end - rest) + 1) : NULL;
        end = space && space != rest ? space : end;
        for (unsigned i = 0; i < indent; i++) {
            lf_buffer_text(page->out, " ");
        }
        put(page, rest, end);
        lf_buffer_text(page->out, "\n");
        rest = end + strspn(end, " ");
    }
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
    lf_phrase left = valid(name);
    lf_phrase right = valid(detail);
    size_t room = page->width - indent;
    lf_buffer_text(page->out, figures);
    put_cut(page, left.text, room);
    bool follows = *detail && columns_of(left.text) + 2 + columns_of(right.text) <= room;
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

lf_figure lf_figure_of_date(lf_time unix_time) {
    lf_date date = lf_date_of(unix_time / LF_SECOND);
    lf_figure figure;
    snprintf(figure.text, sizeof figure.text, "%04d-%02d-%02d %02d:%02d:%02d UTC", date.year,
             date.month, date.day, date.hour, date.minute, date.second);
    return figure;
}
