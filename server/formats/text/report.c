#include "formats/text/report.h"

#include "formats/text/sections.h"
#include "model/enum_names.h"

#include <inttypes.h>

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

/* A service that was given no name is called by its command, which the title has. */
static void write_identity(lf_page_writer *page, const lf_server_status *status) {
    const lf_identity *identity = &status->identity;
    if (*or_empty(identity->service) && strcmp(identity->service, or_empty(status->command)) != 0) {
        lf_phrase text = {""};
        lf_phrase_add(&text, "Service %s%s%s.", identity->service,
                      *or_empty(identity->host) ? " on " : "", or_empty(identity->host));
        lf_page_paragraph(page, 2, text.text);
    }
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
    write_identity(page, &saved->status);

    lf_weight total = total_of(profile, mode, NULL);
    lf_time length = profile->to - profile->from;
    lf_phrase facts = {""};
    if (length > 0) {
        lf_phrase_add(&facts, "%s from %s. ", lf_figure_of_time(length).text,
                      lf_figure_of_date(profile->from).text);
    }
    /* Rounding and a sampler's start leave a little of any window unsampled. */
    if (length > 0 && profile->sampled < length - lf_time_max(length / 20, 2 * LF_SECOND)) {
        length = profile->sampled;
        lf_phrase_add(&facts, "Sampling was on for only %s of that. ",
                      lf_figure_of_time(length).text);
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

static void add_available(lf_phrase *text, lf_filter_kind kind, const lf_filter_values *values) {
    const char *value = lf_filter_values_next(values, NULL);
    if (value) {
        lf_phrase_add(text, "Values of %s that exist:", lf_filter_names[kind]);
    } else {
        lf_phrase_add(text, "No sample has a %s", lf_filter_names[kind]);
    }
    for (; value; value = lf_filter_values_next(values, value)) {
        lf_phrase_add(text, "%s %s", value == values->text ? "" : ",", value);
    }
    lf_phrase_add(text, values->has_more ? ", and more." : ".");
}

static void write_filters(lf_page_writer *page, const lf_profile *profile) {
    lf_filters_phrase filters = lf_filters_text(&profile->filters);
    if (!*filters.text) {
        return;
    }
    lf_phrase text = {""};
    lf_phrase_add(&text, profile->sample_count ? "Filtered: only %s." : "Nothing matches %s.",
                  filters.text);
    lf_page_paragraph(page, 2, text.text);
    for (lf_filter_kind kind = 0; !profile->sample_count && (int)kind < LF_LISTED_FILTERS; kind++) {
        if (*profile->filters.of[kind]) {
            text = (lf_phrase){""};
            add_available(&text, kind, &profile->available[kind]);
            lf_page_paragraph(page, 2, text.text);
        }
    }
}

/* Resident memory is a whole process's. */
static bool is_of_whole_processes(const lf_profile *profile) {
    bool is_whole = true;
    for (lf_filter_kind kind = 0; kind < LF_FILTER_KINDS; kind++) {
        is_whole &= kind == LF_FILTER_PID || !*profile->filters.of[kind];
    }
    return is_whole;
}

static void write_losses(lf_page_writer *page, const lf_whole_profile *saved, lf_mode mode) {
    lf_phrase shares = {""};
    lf_weight total = total_of(saved->profile, mode, NULL);
    static const char *const markers[] = {"[unsampled]", "[overflow]"};
    for (size_t i = 0; i < sizeof markers / sizeof *markers; i++) {
        lf_weight lost = total_of(saved->profile, mode, markers[i]);
        if (lost) {
            lf_phrase_add(&shares, "%s%s of the %s is %s.", *shares.text ? " " : "",
                          lf_figure_of_share(lost, total).text,
                          lf_mode_table[mode].unit == LF_UNIT_BYTES ? "memory" : "time",
                          markers[i]);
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
        write_filters(&page, saved->profile);
        lf_text_findings(&page, saved);
        lf_text_headline(&page, &tally, mode);
        lf_text_lines(&page, &tally, mode);
        bool has_threads = is_whole && lf_mode_table[mode].source == LF_SOURCE_THREADS;
        if (!tally.is_serving) {
            lf_text_imports(&page, &tally, mode);
        }
        if (has_threads) {
            lf_text_cpu_waits(&page, &tally);
            lf_text_holders(&page, &tally);
            lf_text_waits(&page, &tally);
            lf_text_awaits(&page, &tally);
            lf_text_entries(&page, &tally);
        }
        lf_text_operations(&page, saved);
        lf_text_functions(&page, &tally, mode);
        if (tally.is_serving) {
            lf_text_imports(&page, &tally, mode);
        }
        if (has_threads) {
            lf_text_heap(&page, &tally);
        }
        if ((has_threads || lf_mode_table[mode].unit == LF_UNIT_BYTES) &&
            is_of_whole_processes(saved->profile)) {
            lf_text_resident(&page, saved);
        }
        write_losses(&page, saved, mode);
    }
    lf_tally_release(&tally);
    return ok && !out->failed ? LF_OK : LF_NO_MEMORY;
}
