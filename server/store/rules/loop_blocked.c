/* One step held an event loop for `blocked_after` or more, whether it computed or waited. */
#include "store/rules/rules.h"

#include <stdio.h>

static void word(const lf_step_facts *facts, char summary[LF_SUMMARY_SIZE]) {
    snprintf(summary, LF_SUMMARY_SIZE, "One step %s the event loop on %s for %s%s.",
             facts->step->is_over ? "held" : "has held", facts->thread.text, facts->duration.text,
             lf_words_for_doing(facts->stacks, facts->place).text);
}

void lf_rule_loop_blocked(lf_store *store, const uint32_t *pid) {
    lf_rules_report_steps(store, pid, LF_STEP_LOOP, LF_FINDING_LOOP_BLOCKED, word);
}
