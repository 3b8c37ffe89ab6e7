/* A thread spun for long with no sign of progress, or was that long in one regular expression. */
#include "analysis/findings/rules.h"

#include <stdio.h>

static void word_spin(const lf_stall_facts *facts, char summary[LF_SUMMARY_SIZE]) {
    snprintf(summary, LF_SUMMARY_SIZE, "%s %s for %s with no sign of progress%s.",
             facts->thread.text, facts->stall->is_over ? "spun" : "has been spinning",
             facts->duration.text, lf_words_for_call(facts->store, facts->place).text);
}

static void word_regex(const lf_stall_facts *facts, char summary[LF_SUMMARY_SIZE]) {
    snprintf(
        summary, LF_SUMMARY_SIZE,
        "%s %s %s on one regular expression%s. The pattern may backtrack too much on this input.",
        facts->thread.text, facts->stall->is_over ? "spent" : "has spent", facts->duration.text,
        lf_words_for_line(facts->store, facts->place.stack).text);
}

void lf_rule_stuck(lf_store *store, const uint32_t *pid) {
    lf_rules_report_stalls(store, pid, LF_STALL_SPIN, LF_FINDING_STUCK, word_spin);
    lf_rules_report_stalls(store, pid, LF_STALL_REGEX, LF_FINDING_STUCK, word_regex);
}
