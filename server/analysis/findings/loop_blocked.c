/* One step held an event loop for `blocked_after` or more, whether it computed or waited. */
#include "analysis/findings/rules.h"

#include <stdio.h>

static void word(const lf_stall_facts *facts, char summary[LF_SUMMARY_SIZE]) {
    snprintf(summary, LF_SUMMARY_SIZE, "One step %s the event loop on %s for %s%s.",
             facts->stall->is_over ? "held" : "has held", facts->thread.text, facts->duration.text,
             lf_words_for_activity(facts->store, facts->place).text);
}

void lf_rule_loop_blocked(lf_store *store, const uint32_t *pid) {
    lf_rules_report_stalls(store, pid, LF_STALL_LOOP, LF_FINDING_LOOP_BLOCKED, word);
}
