#include "formats/text/report.h"

#include "formats/text/sections.h"
#include "model/enum_names.h"

#include <inttypes.h>

enum { FINDING_ROWS = 5, OPERATION_ROWS = 8, WIDE_ENOUGH = 72 };

/* With `marker`, only the time that ends in it. */
static lf_weight total_of(const lf_profile *profile, lf_mode mode, const char *marker) {
    lf_weight total = 0;
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        const lf_frame *frame = &profile->tree.frames[profile->tree.stacks[sample.stack].frame];
        if (!marker || (!*frame->file && !strcmp(frame->function, marker))) {
            total += sample.weights.of[mode];
        }
    }
    return total;
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static void write_title(lf_page_writer *page, const lf_whole_profile *saved, lf_mode mode) {
    const lf_profile *profile = saved->profile;
    lf_phrase title = {""};
    lf_phrase_add(&title, "%s (pid %" PRIu32 ", Python %s)", or_empty(saved->status.command),
                  saved->status.pid, or_empty(saved->status.python));
    if (saved->process_count > 1) {
        lf_phrase_add(&title, ", %" PRIu32 " processes", saved->process_count);
    }
    lf_page_row(page, "", title.text, "");

    lf_weight total = total_of(profile, mode, NULL);
    lf_time length = profile->to - profile->from;
    lf_phrase facts = {""};
    if (length > 0) {
        lf_phrase_add(&facts, "%s from %s. ", lf_figure_of_time(length).text,
                      lf_figure_of_date(profile->from).text);
    }
    if (!total) {
        lf_phrase_add(&facts, "No %s was sampled.", lf_mode_table[mode].noun);
    } else {
        lf_phrase_add(&facts, "%s of %s", lf_figure_of_weight(mode, total).text,
                      lf_mode_table[mode].noun);
        if (mode == LF_MODE_CPU && length > 0) {
            lf_phrase_add(&facts, ", %s of one core", lf_figure_of_share(total, length).text);
        }
        lf_phrase_add(&facts, ".");
    }
    lf_page_paragraph(page, 2, facts.text);
}

static bool is_in_window(const lf_finding_row *finding, const lf_profile *profile) {
    return finding->start <= profile->to &&
           (finding->ongoing || finding->start + finding->duration >= profile->from);
}

static bool is_graver(const lf_finding_row *a, const lf_finding_row *b) {
    return a->ongoing != b->ongoing ? a->ongoing : a->duration > b->duration;
}

static bool is_alike(const lf_finding_row *a, const lf_finding_row *b) {
    return a->stack == b->stack && a->ongoing == b->ongoing && !strcmp(a->kind, b->kind) &&
           !strcmp(or_empty(a->operation), or_empty(b->operation));
}

/* The gravest that is like none of those shown, or NULL. */
static const lf_finding_row *next_finding(const lf_whole_profile *saved,
                                          const lf_finding_row **shown, size_t count) {
    const lf_finding_row *next = NULL;
    for (uint32_t i = 0; i < saved->findings->finding_count; i++) {
        const lf_finding_row *finding = &saved->findings->findings[i];
        bool is_new = is_in_window(finding, saved->profile);
        for (size_t j = 0; j < count; j++) {
            is_new &= !is_alike(finding, shown[j]);
        }
        next = is_new && (!next || is_graver(finding, next)) ? finding : next;
    }
    return next;
}

/* In the window; with `like`, only those like it. */
static uint32_t count_findings(const lf_whole_profile *saved, const lf_finding_row *like) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < saved->findings->finding_count; i++) {
        const lf_finding_row *finding = &saved->findings->findings[i];
        count += is_in_window(finding, saved->profile) && (!like || is_alike(finding, like));
    }
    return count;
}

static void write_findings(lf_page_writer *page, const lf_whole_profile *saved) {
    uint32_t left = saved->findings ? count_findings(saved, NULL) : 0;
    if (left) {
        lf_page_heading(page, "Findings");
    }
    const lf_finding_row *shown[FINDING_ROWS];
    for (size_t count = 0; left && count < FINDING_ROWS; count++) {
        const lf_finding_row *finding = shown[count] = next_finding(saved, shown, count);
        if (!finding) {
            break;
        }
        uint32_t alike = count_findings(saved, finding);
        lf_phrase facts = {""};
        lf_phrase_add(&facts, "%s, %s %s", finding->kind, finding->ongoing ? "ongoing since" : "at",
                      lf_figure_of_date(finding->start).text);
        if (saved->process_count > 1) {
            lf_phrase_add(&facts, ", pid %" PRIu32, finding->pid);
        }
        if (finding->operation_id) {
            lf_phrase_add(&facts, ", operation id %" PRIu64, finding->operation_id);
        }
        if (alike > 1) {
            lf_phrase_add(&facts, ", the longest of %" PRIu32, alike);
        }
        lf_page_paragraph(page, 2, facts.text);
        lf_page_paragraph(page, 4, finding->summary);
        left -= alike;
    }
    lf_page_more(page, left);
}

static void operation_row(lf_page_writer *page, const char *const cells[4], const char *name) {
    lf_phrase figures = {""};
    if (page->width >= WIDE_ENOUGH) {
        lf_phrase_add(&figures, "  %8s  %7s  %7s  %7s  ", cells[0], cells[1], cells[2], cells[3]);
    } else {
        lf_phrase_add(&figures, "  %8s  %7s  ", cells[0], cells[2]);
    }
    lf_page_row(page, figures.text, name, "");
}

static void write_slowest_call(lf_page_writer *page, const lf_whole_profile *saved) {
    const lf_call_row *slowest = NULL;
    const char *name = NULL;
    for (uint32_t i = 0; i < saved->operations->count; i++) {
        const lf_operation_row *each = &saved->operations->rows[i];
        if (each->slowest_count && (!slowest || each->slowest->duration > slowest->duration)) {
            slowest = each->slowest;
            name = each->name;
        }
    }
    if (slowest) {
        lf_phrase call = {""};
        lf_phrase_add(&call, "The slowest call: %s, %s%s, operation id %" PRIu64 ".", name,
                      lf_figure_of_time(slowest->duration).text, slowest->ongoing ? " so far" : "",
                      slowest->id);
        lf_page_paragraph(page, 2, call.text);
    }
}

static void write_operations(lf_page_writer *page, const lf_whole_profile *saved) {
    if (!saved->operations || !saved->operations->count) {
        return;
    }
    lf_page_heading(page, "Operations");
    operation_row(page, (const char *[]){"calls", "p50", "p99", "CPU"}, "name");
    for (uint32_t i = 0; i < saved->operations->count && i < OPERATION_ROWS; i++) {
        const lf_operation_row *each = &saved->operations->rows[i];
        lf_phrase calls = {""};
        lf_phrase_add(&calls, "%" PRIu64, each->count);
        lf_figure none = {"-"};
        lf_figure p50 = each->count ? lf_figure_of_time(each->p50) : none;
        lf_figure p99 = each->count ? lf_figure_of_time(each->p99) : none;
        lf_figure cpu = lf_figure_of_time(each->cpu);
        operation_row(page, (const char *[]){calls.text, p50.text, p99.text, cpu.text}, each->name);
    }
    if (saved->operations->count > OPERATION_ROWS) {
        lf_page_more(page, saved->operations->count - OPERATION_ROWS);
    }
    write_slowest_call(page, saved);
}

static void write_losses(lf_page_writer *page, const lf_whole_profile *saved, lf_mode mode) {
    lf_phrase shares = {""};
    lf_weight total = total_of(saved->profile, mode, NULL);
    static const char *const markers[] = {"[unsampled]", "[overflow]"};
    for (size_t i = 0; i < sizeof markers / sizeof *markers; i++) {
        lf_weight lost = total_of(saved->profile, mode, markers[i]);
        if (lost) {
            lf_phrase_add(&shares, "%s%s of the time is %s.", *shares.text ? " " : "",
                          lf_figure_of_share(lost, total).text, markers[i]);
        }
    }
    lf_phrase counts = {""};
    const lf_counters *counters = &saved->status.counters;
    for (int i = 0; i <= LF_LOSS_COUNT; i++) {
        uint64_t count = i < LF_LOSS_COUNT ? counters->lost[i] : counters->labels_folded;
        if (count) {
            lf_phrase_add(&counts, "%s %s %" PRIu64, *counts.text ? "," : "Since the last reset:",
                          i < LF_LOSS_COUNT ? lf_loss_names[i] : LF_LABEL_LOSS_NAME, count);
        }
    }
    uint32_t silent = 0;
    for (uint32_t i = 0; i < saved->process_count; i++) {
        silent += saved->processes[i].silent;
    }
    if (silent) {
        lf_phrase_add(&shares, "%sProcesses that send no samples: %" PRIu32 ".",
                      *shares.text ? " " : "", silent);
    }
    if (*shares.text || *counts.text) {
        lf_page_heading(page, "Losses");
        lf_page_paragraph(page, 2, shares.text);
        lf_page_paragraph(page, 2, counts.text);
    }
}

lf_status lf_text_report(const struct lf_whole_profile *saved, lf_mode mode, unsigned width,
                         lf_buffer *out) {
    lf_page_writer page = {out, lf_time_clamp(width, LF_TEXT_MIN_WIDTH, LF_TEXT_MAX_WIDTH)};
    bool is_whole = saved->profile->mode == LF_MODE_ALL;
    mode = !is_whole ? saved->profile->mode : mode == LF_MODE_ALL ? LF_MODE_CPU : mode;
    lf_tally tally;
    bool ok = lf_tally_init(&tally, saved, out->budget);
    if (ok) {
        write_title(&page, saved, mode);
        write_findings(&page, saved);
        lf_text_lines(&page, &tally, mode);
        if (is_whole && lf_mode_table[mode].source == LF_SOURCE_THREADS) {
            lf_text_waits(&page, &tally);
            lf_text_awaits(&page, &tally);
            lf_text_entries(&page, &tally);
        }
        write_operations(&page, saved);
        lf_text_functions(&page, &tally, mode);
        write_losses(&page, saved, mode);
    }
    lf_tally_release(&tally);
    return ok && !out->failed ? LF_OK : LF_NO_MEMORY;
}
