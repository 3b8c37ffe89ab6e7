#include "formats/text/diff.h"

#include "base/sort.h"

#include <math.h>
#include <stdio.h>

enum { CHANGED_ROWS = 15, STEADY_ROWS = 5, OPERATION_ROWS = 10, NAMES_LISTED = 5 };

/* A comparison that hides changes up to this share says that it needs more samples. */
#define COARSE 0.1

typedef struct {
    lf_page_writer page;
    lf_comparison *found;
    lf_mode mode;
    lf_table_line lines[1 + CHANGED_ROWS];
} diff_writer;

static bool is_of_bytes(const diff_writer *self) {
    return lf_mode_table[self->mode].unit == LF_UNIT_BYTES;
}

static long long whole(double number) {
    return llrint(fmin(number, 1e18));
}

static lf_figure figure_of_change(double ratio, const char *mark) {
    lf_figure figure;
    if (isnan(ratio) || ratio == 0 || isinf(ratio)) {
        snprintf(figure.text, sizeof figure.text, "%s%s",
                 isnan(ratio) ? "-"
                 : ratio == 0 ? "gone"
                              : "new",
                 mark);
    } else if (ratio >= 3) {
        snprintf(figure.text, sizeof figure.text, "x%lld.%lld%s", whole(ratio * 10) / 10,
                 whole(ratio * 10) % 10, mark);
    } else {
        snprintf(figure.text, sizeof figure.text, "%+lld%%%s", whole((ratio - 1) * 100), mark);
    }
    return figure;
}

static lf_figure figure_of_weight(const diff_writer *self, double weight, const char *ending) {
    lf_figure figure = lf_figure_of_weight(self->mode, whole(weight));
    size_t size = strlen(figure.text);
    snprintf(figure.text + size, sizeof figure.text - size, "%s", ending);
    return figure;
}

static void add_counted(lf_phrase *phrase, const char *before, uint64_t count, const char *noun) {
    lf_phrase_add(phrase, "%s%s %s%s", before, lf_figure_of_count(count).text, noun,
                  count == 1 ? "" : "s");
}

static lf_table_line line_of_change(diff_writer *self, const lf_function_change *change) {
    lf_change_details details = lf_change_details_of(self->found, change);
    const char *per = change->side == LF_IN_OPERATIONS ? "/call" : "";
    /* With no other code to be held against, it would always be "+0%". */
    double ratio = change->is_nearly_all ? change->after / change->before : change->verdict.ratio;
    lf_table_line line = {.figures = {figure_of_change(ratio, ""),
                                      {"-"},
                                      figure_of_weight(self, change->before / details.calls, per),
                                      figure_of_weight(self, change->after / details.calls, per)}};
    if (change->verdict.margin < 9.99) {
        snprintf(line.figures[1].text, sizeof line.figures->text, "%lld%%",
                 whole(ceil(change->verdict.margin * 100)));
    }
    const lf_origins *origins = NULL;
    const lf_frame *frame = lf_compared_frame(self->found, change->function, &origins);
    lf_phrase_place(&line.name, origins, frame, false);
    if (details.has_callees) {
        lf_phrase_add(&line.name, ", with its callees");
    } else if (details.caller && change->verdict.is_real) {
        lf_phrase_add(&line.name, ", under %s", details.caller);
    }
    if (!*per && self->found->exposures.count) {
        lf_phrase_add(&line.name, ", outside operations");
    }
    return line;
}

typedef enum { SLOWER, FASTER, STEADY, UNTESTED, OUTCOMES } change_outcome;

static change_outcome outcome_of(const lf_function_change *change) {
    return change->verdict.is_real         ? (change->verdict.ratio > 1 ? SLOWER : FASTER)
           : isinf(change->verdict.margin) ? UNTESTED
                                           : STEADY;
}

static int by_outcome_then_effect(const void *left, const void *right) {
    const lf_function_change *a = left;
    const lf_function_change *b = right;
    int order = LF_COMPARE(outcome_of(a), outcome_of(b));
    order = order ? order : LF_COMPARE(fabs(b->effect), fabs(a->effect));
    return order ? order : LF_COMPARE(a->function, b->function);
}

static void write_changes(diff_writer *self, const char *heading, uint32_t first, uint32_t count,
                          uint32_t most) {
    if (!count) {
        return;
    }
    uint32_t shown = count < most ? count : most;
    self->lines[0] = (lf_table_line){{{"change"}, {"error"}, {"before"}, {"after"}}, {"function"}};
    for (uint32_t i = 0; i < shown; i++) {
        self->lines[1 + i] = line_of_change(self, lf_array_at(&self->found->changes, first + i));
    }
    lf_page_heading(&self->page, heading);
    lf_page_table(&self->page, self->lines, 1 + shown);
    lf_page_more(&self->page, count - shown);
}

static void write_run(diff_writer *self, const char *title, const lf_compared_run *run) {
    uint64_t calls = 0;
    for (uint32_t i = 0; run->saved->operations && i < run->saved->operations->count; i++) {
        calls += run->saved->operations->rows[i].count;
    }
    lf_phrase facts =
        lf_phrase_of("%s: %s, %s of %s", title, run->name,
                     figure_of_weight(self, run->total, "").text, lf_mode_table[self->mode].noun);
    add_counted(&facts, ", worth ", (uint64_t)whole(run->total / run->sample_weight), "sample");
    if (calls) {
        add_counted(&facts, ", ", calls, "call");
    }
    if (run->unexplained > run->total / 20) {
        lf_phrase_add(&facts, "; a further %s has no stack",
                      figure_of_weight(self, run->unexplained, "").text);
    }
    lf_phrase_add(&facts, ".");
    lf_page_paragraph(&self->page, 2, facts.text);
}

/* Whether a function's row tells the change that is common to that side. */
static bool has_row_for_all(const lf_comparison *found, int side) {
    bool has_row = false;
    for (uint32_t i = 0; i < found->changes.count; i++) {
        const lf_function_change *change = lf_array_at(&found->changes, i);
        has_row |= change->side == side && change->is_nearly_all && change->verdict.is_real;
    }
    return has_row;
}

/* The first remark brings the heading, if there is one. */
static void write_remark(diff_writer *self, const char **heading, const char *text) {
    if (*heading) {
        lf_page_heading(&self->page, *heading);
        *heading = NULL;
    }
    lf_page_paragraph(&self->page, 2, text);
}

static void write_common_changes(diff_writer *self, const char *heading) {
    const lf_comparison *found = self->found;
    for (int side = 0; side < LF_SIDES; side++) {
        bool is_inside = side == LF_IN_OPERATIONS;
        lf_phrase text =
            lf_phrase_of("%s%s changed by %s throughout: a change in all the code, or in the "
                         "machine's speed%s. A function's change is what comes on top of that.",
                         is_of_bytes(self) ? "Size" : "Time",
                         is_inside                ? " a call"
                         : found->exposures.count ? " outside operations"
                                                  : "",
                         figure_of_change(found->sides[side].common_ratio, "").text,
                         is_inside ? "" : " or the amount of work");
        if (found->sides[side].common_ratio != 1 && !has_row_for_all(found, side)) {
            write_remark(self, &heading, text.text);
        }
    }
    for (uint32_t i = 0; i < found->changes.count; i++) {
        const lf_function_change *change = lf_array_at(&found->changes, i);
        if (change->is_nearly_all && !change->verdict.is_real) {
            lf_table_line line = line_of_change(self, change);
            lf_phrase text =
                lf_phrase_of("Nearly all of it is in %s, which went from %.*s to %s: little other "
                             "code tells the machine's speed.",
                             line.name.text, (int)strcspn(line.figures[2].text, "/"),
                             line.figures[2].text, line.figures[3].text);
            write_remark(self, &heading, text.text);
        }
    }
}

/* Those that stand out, then the heaviest, and last those that cannot be compared, by name. */
static int by_interest(const void *left, const void *right) {
    const lf_compared_operation *a = left;
    const lf_compared_operation *b = right;
    int order = (b->stratum != LF_NONE) - (a->stratum != LF_NONE);
    order = order ? order : b->verdict.is_real - a->verdict.is_real;
    order =
        order ? order
              : LF_COMPARE(b->counts.before + b->counts.after, a->counts.before + a->counts.after);
    return order ? order : strcmp(a->name, b->name);
}

static lf_table_line line_of_operation(const diff_writer *self,
                                       const lf_compared_operation *operation) {
    const double samples[LF_RUNS] = {operation->counts.before, operation->counts.after};
    bool stands_out = operation->verdict.is_real ||
                      (has_row_for_all(self->found, LF_IN_OPERATIONS) &&
                       fmax(operation->ratio, 1 / operation->ratio) >= LF_BEYOND_THE_MACHINE);
    lf_table_line line = {.figures = {figure_of_change(operation->ratio, stands_out ? "*" : " ")}};
    for (int run = 0; run < LF_RUNS; run++) {
        double weight = samples[run] * self->found->runs[run].sample_weight;
        line.figures[1 + run] =
            figure_of_weight(self, weight / (double)operation->rows[run]->count, "");
        line.figures[3 + run] = lf_figure_of_time(operation->rows[run]->p99);
    }
    lf_phrase_add(&line.name, "%s", operation->name);
    return line;
}

/* It sorts a copy, since the comparison's samples know their operations by index. */
static void write_operations(diff_writer *self) {
    const lf_array *operations = &self->found->operations.rows;
    lf_array copy = lf_array_of(operations->budget, operations->item_size);
    self->found->failed |= !lf_array_append(&copy, operations->items, operations->count);
    lf_compared_operation *rows = copy.items;
    uint32_t count = copy.count;
    uint32_t shared = 0;
    lf_sort(rows, count, sizeof *rows, by_interest);
    self->lines[0] = (lf_table_line){
        {{"change "}, {"before"}, {"after"}, {"p99 before"}, {"after"}}, {"operation"}};
    for (; shared < count && rows[shared].stratum != LF_NONE; shared++) {
        if (shared < OPERATION_ROWS) {
            self->lines[1 + shared] = line_of_operation(self, &rows[shared]);
        }
    }
    if (shared) {
        uint32_t shown = shared < OPERATION_ROWS ? shared : OPERATION_ROWS;
        lf_phrase heading =
            lf_phrase_of("Operations: %s a call (* stands out)", lf_mode_table[self->mode].noun);
        lf_page_heading(&self->page, heading.text);
        lf_page_table(&self->page, self->lines, 1 + shown);
        lf_page_more(&self->page, shared - shown);
    }
    lf_phrase text = lf_phrase_of("Left out: %s in operations with calls in one run only (",
                                  figure_of_weight(self, self->found->left_out, "").text);
    for (uint32_t i = shared; i < count && i <= shared + NAMES_LISTED; i++) {
        lf_phrase_add(&text, "%s%s", i > shared ? ", " : "",
                      i < shared + NAMES_LISTED ? rows[i].name : "...");
    }
    lf_phrase_add(&text, ").");
    lf_page_paragraph(&self->page, 2, self->found->left_out > 0 ? text.text : "");
    lf_array_release(&copy);
}

/* It leads with the greatest change that was measured, also if all the code shares that. */
static void write_title(diff_writer *self, const uint32_t counts[OUTCOMES]) {
    const lf_comparison *found = self->found;
    double common = found->sides[LF_IN_OPERATIONS].common_ratio;
    lf_phrase title = {""};
    if (fmax(common, 1 / common) >= LF_BEYOND_THE_MACHINE &&
        !has_row_for_all(found, LF_IN_OPERATIONS)) {
        lf_phrase_add(&title, "Calls changed by %s in %s, in all their code",
                      figure_of_change(common, "").text, lf_mode_table[self->mode].noun);
    } else if (counts[SLOWER] || counts[FASTER]) {
        add_counted(&title, "", counts[SLOWER], "function");
        lf_phrase_add(&title, is_of_bytes(self) ? " larger, %u smaller" : " slower, %u faster",
                      counts[FASTER]);
    } else {
        lf_phrase_add(&title, "No function changed beyond sampling error");
    }
    lf_page_paragraph(&self->page, 0, title.text);
}

void lf_text_diff(lf_page_writer page, lf_comparison *comparison) {
    diff_writer *self = &(diff_writer){page, comparison, .mode = comparison->runs[LF_AFTER].mode};
    const lf_array *changes = &comparison->changes;
    uint32_t counts[OUTCOMES] = {0};
    double margin = INFINITY;
    lf_sort(changes->items, changes->count, changes->item_size, by_outcome_then_effect);
    for (uint32_t i = 0; i < changes->count; i++) {
        const lf_function_change *change = lf_array_at(changes, i);
        counts[outcome_of(change)]++;
        margin = fmin(margin, change->verdict.margin);
    }
    uint32_t changed = counts[SLOWER] + counts[FASTER];
    write_title(self, counts);
    write_run(self, "Before", &self->found->runs[LF_BEFORE]);
    write_run(self, "After", &self->found->runs[LF_AFTER]);
    write_changes(self, is_of_bytes(self) ? "Larger" : "Slower", 0, counts[SLOWER], CHANGED_ROWS);
    write_changes(self, is_of_bytes(self) ? "Smaller" : "Faster", counts[SLOWER], counts[FASTER],
                  CHANGED_ROWS);
    write_common_changes(self, changed ? "In the other code" : NULL);
    write_operations(self);
    write_changes(self, "Within sampling error", changed,
                  counts[counts[STEADY] ? STEADY : UNTESTED], STEADY_ROWS);
    if (!changed && margin > COARSE && !isinf(margin)) {
        lf_phrase text = lf_phrase_of(
            "These runs hide any change under %lld%%. Four times the samples halve that: "
            "run longer%s.",
            whole(margin * 100), is_of_bytes(self) ? "" : ", or with --hz 1000 --capture perf");
        lf_page_heading(&self->page, "Few samples");
        lf_page_paragraph(&self->page, 2, text.text);
    }
    page.out->failed |= comparison->failed;
}
