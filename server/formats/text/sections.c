#include "formats/text/sections.h"

enum { FEW_ROWS = 5, FEWEST_ROWS = 3, PACKAGE_ROWS = 4, WIDE_ENOUGH = 60 };

static const lf_frame *frame_of(const lf_tally *tally, uint32_t index) {
    return &tally->saved->profile->tree.frames[index];
}

static void add_place(lf_phrase *phrase, const lf_tally *tally, uint32_t index, bool by_line) {
    lf_phrase_place(phrase, &tally->saved->status.origins, frame_of(tally, index), by_line);
}

void lf_phrase_package(lf_phrase *phrase, const lf_tally *tally, const lf_headline_row *row) {
    const lf_frame *frame = frame_of(tally, row->frame);
    lf_phrase_add(phrase, "%s", lf_package_name(&tally->saved->status.origins, frame).module);
    uint32_t callee = lf_vote_winner(row->callee, row->weight);
    if (callee != LF_NONE && lf_frame_is_python(frame_of(tally, callee))) {
        lf_phrase_add(phrase, ": ");
        add_place(phrase, tally, callee, false);
    }
}

/* What most of a line's time has in common. */
static lf_phrase detail_of(const lf_tally *tally, uint32_t line, bool with_state) {
    static const char *const waits[LF_STATE_COUNT] = {
        [LF_STATE_GIL_WAIT] = "for the GIL",
        [LF_STATE_LOCK_WAIT] = "for a lock",
        [LF_STATE_IO_WAIT] = "for I/O",
        [LF_STATE_SLEEPING] = "asleep",
    };
    const lf_tally_row *row = &tally->rows[line];
    uint32_t state = lf_vote_winner(row->state, row->weight);
    uint32_t callee = lf_vote_winner(row->callee, row->weight);
    uint32_t caller = lf_vote_winner(row->caller, row->weight);
    lf_phrase detail = {""};
    if (with_state && state < LF_STATE_COUNT && waits[state]) {
        lf_phrase_add(&detail, "%s", waits[state]);
    }
    if (callee != LF_NONE && callee != tally->functions[line]) {
        lf_phrase_add(&detail, "%sin ", *detail.text ? " " : "");
        add_place(&detail, tally, callee, false);
    }
    if (caller != LF_NONE && caller != tally->functions[line]) {
        lf_phrase_add(&detail, "%sunder %s", *detail.text ? ", " : "",
                      frame_of(tally, caller)->function);
    }
    return detail;
}

unsigned lf_text_indent(const lf_page_writer *page) {
    return page->width >= WIDE_ENOUGH ? 21 : 12;
}

const char *lf_text_unit_title(lf_mode mode) {
    static const char *const titles[] = {
        [LF_UNIT_MICROSECONDS] = "time", [LF_UNIT_BYTES] = "bytes", [LF_UNIT_COUNT] = "count"};
    return titles[lf_mode_table[mode].unit];
}

void lf_text_row(lf_page_writer *page, const char *first, const char *second, const char *name,
                 const char *detail) {
    lf_phrase figures = {""};
    if (page->width >= WIDE_ENOUGH) {
        lf_phrase_add(&figures, "  %8s  %7s  ", first, second);
    } else {
        lf_phrase_add(&figures, "  %8s  ", first);
    }
    lf_page_row(page, figures.text, name, detail);
}

typedef struct {
    lf_tally_kind kind;
    lf_mode mode;
    size_t most;
    const char *heading;
    const char *titles[3];
    bool is_whole;   /* it accounts for all of the mode's weight: see write_whole_table */
    lf_weight least; /* with less than this in all its rows, it is left out */
} section;

static lf_figure second_figure(const lf_tally *tally, const section *shown,
                               const lf_tally_row *of) {
    if (shown->kind == LF_TALLY_IDLE) {
        return lf_figure_of_count((uint64_t)of->second);
    }
    bool is_weight = shown->kind == LF_TALLY_ENTRIES || shown->kind == LF_TALLY_FUNCTIONS;
    lf_weight whole = shown->kind == LF_TALLY_WAITS       ? tally->in_rows
                      : shown->kind == LF_TALLY_CPU_WAITS ? of->second
                                                          : tally->total;
    return is_weight ? lf_figure_of_weight(shown->mode, of->second)
                     : lf_figure_of_share(of->weight, whole);
}

static bool rest_row(lf_page_writer *page, const lf_tally *tally, lf_mode mode, lf_weight rest,
                     const char *name) {
    bool is_shown = rest > tally->total / 100;
    if (is_shown) {
        lf_text_row(page, lf_figure_of_weight(mode, rest).text,
                    lf_figure_of_share(rest, tally->total).text, name, "");
    }
    return is_shown;
}

static void write_packages(lf_page_writer *page, const lf_tally *tally, lf_mode mode,
                           const lf_array *rows, const char *indent) {
    for (uint32_t i = 0; i < rows->count && i < PACKAGE_ROWS; i++) {
        const lf_headline_row *each = lf_array_at(rows, i);
        lf_phrase name = lf_phrase_of("%s", indent);
        lf_phrase_package(&name, tally, each);
        if (each->operation) {
            lf_phrase_add(&name, ", for %s", each->operation);
        }
        rest_row(page, tally, mode, each->weight, name.text);
    }
}

static lf_weight sum_of(const lf_array *rows) {
    lf_weight sum = 0;
    for (uint32_t i = 0; i < rows->count; i++) {
        lf_add_saturating(&sum, ((const lf_headline_row *)lf_array_at(rows, i))->weight);
    }
    return sum;
}

/* Divides by package what is under one of the user's lines, or with LF_NONE under none, if the
 * libraries have at least `least` of it. */
static void divide_by_package(lf_page_writer *page, const lf_tally *tally, lf_mode mode,
                              uint32_t line, lf_weight least) {
    lf_array rows = lf_headline(tally, (lf_headline_query){LF_HEADLINE_PACKAGES, mode, line},
                                &page->out->failed);
    if (sum_of(&rows) >= least) {
        write_packages(page, tally, mode, &rows, "  in ");
    }
    lf_array_release(&rows);
}

/* Rows of under a hundredth of the first are left out. Returns the weight of those shown. */
static lf_weight write_table(lf_page_writer *page, lf_tally *tally, const section *shown) {
    uint32_t heaviest[LF_TALLY_ROWS];
    size_t count = lf_tally_count(tally, shown->kind, shown->mode, heaviest);
    count = tally->in_rows < shown->least ? 0 : count;
    bool by_line = shown->kind != LF_TALLY_ENTRIES && shown->kind != LF_TALLY_FUNCTIONS;
    if (count) {
        lf_page_heading(page, shown->heading);
        lf_text_row(page, shown->titles[0], shown->titles[1], shown->titles[2], "");
    }
    lf_weight sum = 0;
    for (size_t i = 0; i < count && i < shown->most; i++) {
        const lf_tally_row *each = &tally->rows[heaviest[i]];
        if (each->weight < tally->rows[heaviest[0]].weight / 100) {
            break;
        }
        lf_phrase name = {""};
        add_place(&name, tally, heaviest[i], by_line);
        lf_phrase detail = {""};
        if (by_line) {
            detail = detail_of(tally, heaviest[i],
                               shown->mode == LF_MODE_WALL || shown->mode == LF_MODE_CONTENTION);
        }
        lf_text_row(page, lf_figure_of_weight(shown->mode, each->weight).text,
                    second_figure(tally, shown, each).text, name.text, detail.text);
        sum += each->weight;
        /* A line that only enters a framework says nothing of where most of the weight is. */
        if (shown->is_whole && tally->has_own && each->weight >= tally->total / 2 &&
            lf_vote_winner(each->callee, each->weight) == LF_NONE) {
            divide_by_package(page, tally, shown->mode, heaviest[i], each->weight / 10 * 9);
        }
    }
    return sum;
}

/* The lines, and then what none of them has. That is told by package, so that it is no dead end. */
static void write_whole_table(lf_page_writer *page, lf_tally *tally, lf_mode mode, size_t most,
                              const char *heading) {
    const char *what = tally->saved->profile->lines ? "line" : "function";
    const section lines = {
        LF_TALLY_LINES,  mode, most, heading, .titles = {lf_text_unit_title(mode), "share", what},
        .is_whole = true};
    lf_weight shown = write_table(page, tally, &lines);
    if (!shown && tally->total) {
        lf_page_heading(page, heading);
    }
    rest_row(page, tally, mode, tally->in_rows - shown, "other lines");
    if (rest_row(page, tally, mode, tally->total - tally->in_rows - tally->start_up,
                 tally->has_own ? "under no line of yours" : "under no Python line") &&
        tally->has_own) {
        divide_by_package(page, tally, mode, LF_NONE, 0);
    }
    rest_row(page, tally, mode, tally->start_up, "start-up, which the other sections leave out");
}

void lf_text_lines(lf_page_writer *page, lf_tally *tally, lf_mode mode) {
    lf_phrase heading = lf_phrase_of(
        tally->has_own ? "Your lines by %s, with the libraries that they call" : "Lines by %s",
        lf_mode_table[mode].noun);
    write_whole_table(page, tally, mode, LF_TALLY_ROWS, heading.text);
}

void lf_text_imports(lf_page_writer *page, const lf_tally *tally, lf_mode mode) {
    lf_array rows = lf_headline(tally, (lf_headline_query){LF_HEADLINE_IMPORTS, .mode = mode},
                                &page->out->failed);
    if (sum_of(&rows) > tally->total / 10) {
        lf_phrase heading = lf_phrase_of("Imports by %s", lf_mode_table[mode].noun);
        lf_page_heading(page, heading.text);
        lf_text_row(page, lf_text_unit_title(mode), "share", "package, with what it imports", "");
        write_packages(page, tally, mode, &rows, "");
    }
    lf_array_release(&rows);
}

void lf_text_threads_and_tasks(lf_page_writer *page, lf_tally *tally) {
    /* Waits for a CPU or a holder are no news below a twentieth of the window, or a moment. */
    lf_time notable = lf_time_max(tally->saved->profile->sampled / 20, 100 * LF_MILLISECOND);
    const section sections[] = {
        {LF_TALLY_CPU_WAITS, LF_MODE_WALL, FEWEST_ROWS,
         "Time waiting for a CPU, and its share of the time that the line could run",
         .titles = {"time", "share", "line"}, .least = notable},
        {LF_TALLY_LINES, LF_MODE_CONTENTION, FEWEST_ROWS,
         "Who makes other threads wait, by their time",
         .titles = {"time", "share", "holder's line"}, .least = notable},
        {LF_TALLY_WAITS, LF_MODE_WALL, FEW_ROWS,
         tally->has_own ? "Where your lines wait" : "Where threads wait",
         .titles = {"time", "share", "line"}},
        {LF_TALLY_IDLE, LF_MODE_WALL, FEW_ROWS, "Background threads that wait in one place",
         .titles = {"time", "threads", "line"}},
        {LF_TALLY_LINES, LF_MODE_TASKS, FEW_ROWS,
         "Where tasks spend their time, running or suspended", .titles = {"time", "share", "line"}},
        {LF_TALLY_ENTRIES, LF_MODE_WALL, FEW_ROWS, "Your entry points, such as handlers and tests",
         .titles = {"wall", "CPU", "function"}},
    };
    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++) {
        write_table(page, tally, &sections[i]);
    }
}

void lf_text_heap(lf_page_writer *page, lf_tally *tally) {
    write_whole_table(page, tally, LF_MODE_HEAP, FEW_ROWS, "Live memory by line");
}

void lf_text_functions(lf_page_writer *page, lf_tally *tally, lf_mode mode) {
    lf_phrase heading = lf_phrase_of("Heaviest functions by %s", lf_mode_table[mode].noun);
    const section functions = {LF_TALLY_FUNCTIONS, mode, LF_TALLY_ROWS, heading.text,
                               .titles = {"self", "total", "function"}};
    write_table(page, tally, &functions);
}
