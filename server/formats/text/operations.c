/* The sections about operations. */
#include "analysis/query_text.h"
#include "formats/text/sections.h"

#include <inttypes.h>

enum { HEADLINE_OPERATIONS = 5, PARTS = 4, QUERIES = 3, OPERATION_ROWS = 8, WIDE_ENOUGH = 72 };
enum { SHOWN_QUERY = 200 };

/* A part of an operation is left out below this share of it, and an operation below that of all. */
enum { LEAST_PART_PERCENT = 5, LEAST_OPERATION_PERCENT = 1 };

static const lf_operation_row *row_named(const lf_whole_profile *saved, const char *name) {
    for (uint32_t i = 0; i < saved->operations->count; i++) {
        if (!strcmp(saved->operations->rows[i].name, name)) {
            return &saved->operations->rows[i];
        }
    }
    return NULL;
}

/* The table of operations is filtered by process alone. So it fits a report only if that has no
 * other filter, or one that picks whole operations. */
static bool fits_filters(const lf_whole_profile *saved, const lf_operation_row *row) {
    const lf_filters *filters = &saved->profile->filters;
    const char *label = filters->of[LF_FILTER_LABEL];
    bool fits = !*label || lf_label_matches((lf_label){"operation", row->name}, label);
    for (lf_filter_kind kind = 0; kind < LF_FILTER_KINDS; kind++) {
        fits &= kind == LF_FILTER_PID || kind == LF_FILTER_LABEL || !*filters->of[kind];
    }
    return fits;
}

typedef struct {
    lf_page_writer *page;
    const lf_tally *tally;
    lf_mode mode;
    lf_weight total;
    lf_array parts;
} headline_writer;

static void write_row(const headline_writer *self, lf_weight weight, const char *name) {
    lf_text_row(self->page, lf_figure_of_weight(self->mode, weight).text,
                lf_figure_of_share(weight, self->total).text, name, "");
}

/* Those that repeat, or cost something of the `whole` time. */
static void write_queries(const headline_writer *self, const lf_operation_row *operation,
                          lf_time whole) {
    for (uint32_t i = 0; operation->count && i < operation->query_count && i < QUERIES; i++) {
        const lf_query_row *query = &operation->queries[i];
        if (query->count < 2 * operation->count && query->time < whole / 100) {
            continue;
        }
        char text[SHOWN_QUERY];
        lf_shorten_query(text, sizeof text, query->text);
        lf_phrase name =
            lf_phrase_of("  query, %s a call:",
                         lf_figure_of_tenths((double)query->count / (double)operation->count).text);
        lf_text_row(self->page, lf_figure_of_time(query->time).text,
                    lf_figure_of_share(query->time, self->total).text, name.text, "");
        lf_page_paragraph(self->page, lf_text_indent(self->page) + 4, text);
    }
}

static void write_operation(const headline_writer *self, const lf_headline_row *whole) {
    const lf_whole_profile *saved = self->tally->saved;
    const lf_operation_row *counts = row_named(saved, whole->operation);
    counts = counts && fits_filters(saved, counts) ? counts : NULL;
    lf_phrase detail = {""};
    if (self->mode == LF_MODE_WALL) {
        lf_phrase_add(
            &detail, "%s of it on a CPU",
            lf_figure_of_share(lf_time_min(whole->cpu, whole->weight), whole->weight).text);
    }
    lf_text_row(self->page, lf_figure_of_weight(self->mode, whole->weight).text,
                lf_figure_of_share(whole->weight, self->total).text, whole->operation, detail.text);
    for (uint32_t i = 0, shown = 0; i < self->parts.count && shown < PARTS; i++) {
        const lf_headline_row *part = lf_array_at(&self->parts, i);
        if (!strcmp(part->operation, whole->operation) &&
            part->weight >= whole->weight / 100 * LEAST_PART_PERCENT) {
            const lf_frame *frame = &saved->profile->tree.frames[part->frame];
            lf_phrase name = {"  "};
            if (part->is_package) {
                lf_phrase_add(&name, "in ");
                lf_phrase_package(&name, self->tally, part);
            } else {
                lf_phrase_place(&name, &saved->status.origins, frame, true);
            }
            write_row(self, part->weight, name.text);
            shown++;
        }
    }
    if (counts && self->mode == LF_MODE_WALL) {
        write_queries(self, counts, whole->weight);
    }
}

/* One operation that is all plain functions is told in full by the other sections. */
static bool adds_nothing(const headline_writer *self, const lf_array *operations) {
    if (operations->count != 1) {
        return !operations->count;
    }
    const lf_whole_profile *saved = self->tally->saved;
    const lf_operation_row *counts =
        row_named(saved, ((const lf_headline_row *)operations->items)->operation);
    bool is_plain = !counts || !counts->query_count;
    for (uint32_t i = 0; i < self->parts.count; i++) {
        const lf_headline_row *part = lf_array_at(&self->parts, i);
        is_plain &=
            !part->is_package && lf_frame_is_python(&saved->profile->tree.frames[part->frame]);
    }
    return is_plain;
}

void lf_text_headline(lf_page_writer *page, const lf_tally *tally, lf_mode mode) {
    /* Whoever waits for a request does not care whether it computes. */
    bool has_wall = tally->saved->profile->modes & lf_mode_bits(LF_MODE_WALL);
    mode = mode == LF_MODE_CPU && has_wall ? LF_MODE_WALL : mode;
    lf_array operations = lf_headline(
        tally, (lf_headline_query){LF_HEADLINE_OPERATIONS, .mode = mode}, &page->out->failed);
    headline_writer self = {
        page, tally, mode,
        .parts = lf_headline(tally, (lf_headline_query){LF_HEADLINE_PARTS, .mode = mode},
                             &page->out->failed)};
    const lf_headline_row *rows = operations.items;
    for (uint32_t i = 0; i < operations.count; i++) {
        lf_add_saturating(&self.total, rows[i].weight);
    }
    if (!adds_nothing(&self, &operations)) {
        lf_phrase heading =
            lf_phrase_of("Where the %s of operations goes", lf_mode_table[mode].noun);
        lf_page_heading(page, heading.text);
        lf_text_row(page, lf_text_unit_title(mode), "share", "operation, and what it is in", "");
        uint32_t shown = 0;
        for (; shown < operations.count && shown < HEADLINE_OPERATIONS &&
               rows[shown].weight >= self.total / 100 * LEAST_OPERATION_PERCENT;
             shown++) {
            write_operation(&self, &rows[shown]);
        }
        lf_page_more(page, operations.count - shown);
    }
    lf_array_release(&self.parts);
    lf_array_release(&operations);
}

static void table_row(lf_page_writer *page, const char *const cells[4], const char *name) {
    lf_phrase figures = {""};
    if (page->width >= WIDE_ENOUGH) {
        lf_phrase_add(&figures, "  %8s  %7s  %7s  %7s  ", cells[0], cells[1], cells[2], cells[3]);
    } else {
        lf_phrase_add(&figures, "  %8s  %7s  ", cells[0], cells[2]);
    }
    lf_page_row(page, figures.text, name, "");
}

static void write_counts(lf_page_writer *page, const lf_operation_row *row) {
    lf_phrase calls = lf_phrase_of("%" PRIu64, row->count);
    lf_figure none = {"-"};
    lf_figure p50 = row->count ? lf_figure_of_time(row->p50) : none;
    lf_figure p99 = row->count ? lf_figure_of_time(row->p99) : none;
    lf_figure cpu = lf_figure_of_time(row->cpu);
    table_row(page, (const char *[]){calls.text, p50.text, p99.text, cpu.text}, row->name);
}

static void write_slowest_call(lf_page_writer *page, const lf_operation_row *of) {
    const lf_call_row *call = of->slowest;
    lf_phrase text = lf_phrase_of("The slowest call: %s, %s%s, operation id %" PRIu64, of->name,
                                  lf_figure_of_time(call->duration).text,
                                  call->ongoing ? " so far" : "", call->id);
    if (memcmp(call->trace_id, (uint8_t[sizeof call->trace_id]){0}, sizeof call->trace_id) != 0) {
        char trace[2 * sizeof call->trace_id + 1];
        lf_hex_of(trace, call->trace_id, sizeof call->trace_id);
        lf_phrase_add(&text, ", trace id %s", trace);
    }
    lf_phrase_add(&text, ".");
    lf_page_paragraph(page, 2, text.text);
}

void lf_text_operations(lf_page_writer *page, const lf_whole_profile *saved) {
    const lf_operation_row *slowest = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; i < saved->operations->count; i++) {
        const lf_operation_row *each = &saved->operations->rows[i];
        if (!fits_filters(saved, each)) {
            continue;
        }
        if (!count) {
            lf_page_heading(page, "Operations");
            table_row(page, (const char *[]){"calls", "p50", "p99", "CPU"}, "name");
        }
        if (count++ < OPERATION_ROWS) {
            write_counts(page, each);
        }
        if (each->slowest_count &&
            (!slowest || each->slowest->duration > slowest->slowest->duration)) {
            slowest = each;
        }
    }
    lf_page_more(page, count > OPERATION_ROWS ? count - OPERATION_ROWS : 0);
    if (slowest) {
        write_slowest_call(page, slowest);
    }
}
