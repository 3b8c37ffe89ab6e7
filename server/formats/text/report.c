/* A whole profile as a short report for a terminal. The waits and awaits come from other modes than
 * the one that ranks the lines, so it is fullest for a profile of LF_MODE_ALL. Its working memory
 * is about 50 bytes a stack and 80 a frame. */
#include "formats/stages.h"
#include "formats/text/sections.h"
#include "model/enum_names.h"

#include <inttypes.h>

/* The weight of the stacks that end in `*marker`; of all stacks if `marker` is NULL. */
static lf_weight total_of(const lf_profile *profile, lf_mode mode, const lf_marker *marker) {
    lf_weight total = 0;
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        const lf_frame *frame = &profile->tree.frames[profile->tree.stacks[sample.stack].frame];
        if (!marker || lf_frame_is_marker(frame, *marker)) {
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
        lf_phrase text =
            lf_phrase_of("Service %s%s%s.", identity->service,
                         *or_empty(identity->host) ? " on " : "", or_empty(identity->host));
        lf_page_paragraph(page, 2, text.text);
    }
    if (identity->version || identity->tag_count) {
        lf_phrase text = lf_phrase_of("Profiled by liveflame%s%s", identity->version ? " " : "",
                                      or_empty(identity->version));
        for (uint32_t i = 0; i < identity->tag_count; i++) {
            lf_phrase_add(&text, "%s %s=%s", i ? "," : ". Tags:", identity->tags[i].key,
                          identity->tags[i].value);
        }
        lf_phrase_add(&text, ".");
        lf_page_paragraph(page, 2, text.text);
    }
}

static void write_title(lf_page_writer *page, const lf_whole_profile *saved, lf_mode mode) {
    const lf_profile *profile = saved->profile;
    lf_phrase title =
        lf_phrase_of("%s (pid %" PRIu32 ", Python %s)", or_empty(saved->status.command),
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
    if (!saved->status.sampling && !profile->sampled && !profile->sample_count) {
        lf_phrase_add(&facts, "Sampling was stopped, and liveflame start turns it on. ");
    } else if (length > 0 && profile->sampled < length - lf_time_max(length / 20, 2 * LF_SECOND)) {
        /* The margin is for rounding and a sampler's start, which any window has. */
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
    lf_phrase text = lf_phrase_of(
        profile->sample_count ? "Filtered: only %s." : "Nothing matches %s.", filters.text);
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
    static const lf_marker markers[] = {LF_MARKER_UNSAMPLED, LF_MARKER_OVERFLOW};
    for (size_t i = 0; i < sizeof markers / sizeof *markers; i++) {
        lf_weight lost = total_of(saved->profile, mode, &markers[i]);
        if (lost) {
            lf_phrase_add(&shares, "%s%s of the %s is %s.", *shares.text ? " " : "",
                          lf_figure_of_share(lost, total).text,
                          lf_mode_table[mode].unit == LF_UNIT_BYTES ? "memory"
                                                                    : lf_text_unit_title(mode),
                          lf_marker_names[markers[i]]);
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

static void write_report(lf_page_writer *page, lf_tally *tally, lf_mode mode) {
    const lf_whole_profile *saved = tally->saved;
    bool has_threads =
        saved->profile->mode == LF_MODE_ALL && lf_mode_table[mode].source == LF_SOURCE_THREADS;
    write_title(page, saved, mode);
    write_filters(page, saved->profile);
    lf_text_findings(page, saved);
    lf_text_headline(page, tally, mode);
    lf_text_lines(page, tally, mode);
    if (!tally->is_serving) {
        lf_text_imports(page, tally, mode);
    }
    if (has_threads) {
        lf_text_threads_and_tasks(page, tally);
    }
    lf_text_operations(page, saved);
    lf_text_functions(page, tally, mode);
    if (tally->is_serving) {
        lf_text_imports(page, tally, mode);
    }
    if (has_threads) {
        lf_text_heap(page, tally);
    }
    if ((has_threads || lf_mode_table[mode].unit == LF_UNIT_BYTES) &&
        is_of_whole_processes(saved->profile)) {
        lf_text_resident(page, saved);
    }
    write_losses(page, saved, mode);
}

void lf_stages_for_report(lf_stages *stages) {
    lf_page_writer page = lf_page_of(&stages->whole, stages->encoding.width);
    lf_tally tally;
    stages->failed = !lf_tally_init(&tally, stages->saved, stages->budget);
    if (!stages->failed) {
        write_report(&page, &tally, lf_ranking_mode(stages->saved->profile, &stages->encoding));
    }
    lf_tally_release(&tally);
}
