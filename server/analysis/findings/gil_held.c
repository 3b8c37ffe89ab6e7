/* A thread kept the GIL for long after another had asked for it. */
#include "analysis/findings/rules.h"

#include <stdio.h>

static void word(const lf_stall_facts *facts, char summary[LF_SUMMARY_SIZE]) {
    unsigned count = facts->stall->shut_out;
    char others[32] = "the other threads";
    if (count) {
        snprintf(others, sizeof others, "%u%s other thread%s", count,
                 count == UINT8_MAX ? " or more" : "", count == 1 ? "" : "s");
    }
    snprintf(summary, LF_SUMMARY_SIZE, "%s %s the GIL for %s and shut out %s%s.",
             facts->thread.text, facts->stall->is_over ? "kept" : "has kept", facts->duration.text,
             others, lf_words_for_activity(facts->store, facts->place).text);
}

void lf_rule_gil_held(lf_store *store, const uint32_t *pid) {
    lf_rules_report_stalls(store, pid, LF_STALL_GIL, LF_FINDING_GIL_HELD, word);
}
