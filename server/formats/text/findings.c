/* The section of findings. */
#include "analysis/finding_groups.h"
#include "formats/text/sections.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FINDING_ROWS = 5 };

static bool is_in_window(const lf_finding_row *finding, const lf_profile *profile) {
    /* A process that has died has no samples after its death to keep the window open. */
    bool is_death = !strcmp(finding->kind, lf_finding_kind_name(LF_FINDING_WORKER_DIED));
    return finding->start <= profile->to + (is_death ? 2 * LF_SECOND : 0) &&
           (finding->ongoing || finding->start + finding->duration >= profile->from);
}

static bool has_thread(const lf_profile *profile, const lf_finding_row *finding) {
    for (uint32_t i = 0; finding->thread != LF_NO_THREAD && i < profile->thread_count; i++) {
        if (profile->threads[i].id == finding->thread && profile->threads[i].pid == finding->pid) {
            return true;
        }
    }
    return false;
}

static bool is_of_trace(const lf_whole_profile *saved, uint64_t id, const char *wanted) {
    for (uint32_t i = 0; id && i < saved->operations->count; i++) {
        const lf_operation_row *row = &saved->operations->rows[i];
        for (uint32_t j = 0; j < row->slowest_count; j++) {
            const lf_call_row *call = &row->slowest[j];
            char trace[2 * sizeof call->trace_id + 1];
            lf_hex_of(trace, call->trace_id, sizeof call->trace_id);
            if (call->id == id && !strcmp(trace, wanted)) {
                return true;
            }
        }
    }
    return false;
}

/* A finding has no state, and no label but its operation. The list is of the one process already.
 */
static bool passes_filters(const lf_whole_profile *saved, const lf_finding_row *finding) {
    const lf_filters *filters = &saved->profile->filters;
    const char *label = filters->of[LF_FILTER_LABEL];
    const char *call = filters->of[LF_FILTER_OPERATION_ID];
    const char *trace = filters->of[LF_FILTER_TRACE_ID];
    return !*filters->of[LF_FILTER_STATE] &&
           (!*filters->of[LF_FILTER_THREAD] || has_thread(saved->profile, finding)) &&
           (!*label || (finding->operation &&
                        lf_label_matches((lf_label){"operation", finding->operation}, label))) &&
           (!*call || finding->operation_id == strtoull(call, NULL, 10)) &&
           (!*trace || is_of_trace(saved, finding->operation_id, trace));
}

static void write_group(lf_page_writer *page, const lf_whole_profile *saved,
                        const lf_finding_group *group) {
    const lf_finding_row *finding = group->lead;
    lf_phrase facts =
        lf_phrase_of("%s, %s %s", finding->kind, finding->ongoing ? "ongoing since" : "at",
                     lf_figure_of_date(finding->start).text);
    if (saved->process_count > 1) {
        lf_phrase_add(&facts, ", pid %" PRIu32, finding->pid);
    }
    if (finding->operation_id) {
        lf_phrase_add(&facts, ", operation id %" PRIu64, finding->operation_id);
    }
    if (group->count > 1) {
        lf_phrase_add(&facts, ", the %s of %" PRIu32,
                      finding->duration || finding->ongoing ? "longest" : "latest", group->count);
    }
    lf_page_paragraph(page, 2, facts.text);
    lf_page_paragraph(page, 4, finding->summary);
}

void lf_text_findings(lf_page_writer *page, const lf_whole_profile *saved) {
    lf_array groups = lf_array_of(page->out->budget, sizeof(lf_finding_group));
    uint32_t outside = 0;
    for (uint32_t i = 0; i < saved->findings->finding_count; i++) {
        const lf_finding_row *finding = &saved->findings->findings[i];
        if (!is_in_window(finding, saved->profile)) {
            continue;
        }
        if (passes_filters(saved, finding)) {
            page->out->failed |= !lf_array_append(&groups, &(lf_finding_group){.lead = finding}, 1);
        } else {
            outside++;
        }
    }
    uint32_t left = groups.count;
    if (left || outside) {
        lf_page_heading(page, "Findings");
    }
    lf_group_findings(&groups, true, saved->profile->to);
    for (uint32_t i = 0; i < groups.count && i < FINDING_ROWS; i++) {
        const lf_finding_group *group = lf_array_at(&groups, i);
        write_group(page, saved, group);
        left -= group->count;
    }
    lf_page_more(page, left);
    if (outside) {
        lf_phrase text = lf_phrase_of("Outside the filter: %s.", lf_figure_of_count(outside).text);
        lf_page_paragraph(page, 2, text.text);
    }
    lf_array_release(&groups);
}
