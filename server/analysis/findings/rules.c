#include "analysis/findings/rules.h"

lf_rule lf_rule_loop_blocked, lf_rule_gil_held, lf_rule_stuck, lf_rule_deadlock,
    lf_rule_slow_operation;

/* Their order is that of the findings which one batch brings. */
static lf_rule *const rules[LF_FINDING_KINDS] = {lf_rule_loop_blocked, lf_rule_gil_held,
                                                 lf_rule_stuck, lf_rule_deadlock,
                                                 lf_rule_slow_operation};

static void apply(lf_store *store, const uint32_t *pid) {
    for (size_t i = 0; i < LF_FINDING_KINDS; i++) {
        rules[i](store, pid);
    }
}

void lf_rules_attach(lf_store *store, const char *const *roots) {
    lf_store_set_rules(store, (lf_store_rules){apply, lf_rule_slow_call, {.roots = roots}});
}

void lf_rules_report_stalls(lf_store *store, const uint32_t *pid, lf_stall_kind kind,
                            lf_finding_kind as, lf_stall_wording *word) {
    lf_stacks *stacks = &store->stacks;
    for (uint32_t i = 0; i < store->stalls.rows.count; i++) {
        const lf_stall *stall = lf_stalls_at(&store->stalls, i);
        if (stall->kind != kind || (pid && stall->thread.pid != *pid) ||
            !lf_stall_is_long(store, stall)) {
            continue;
        }
        lf_stall_facts facts = {
            .stall = stall,
            .store = store,
            .place = stall->summary.count ? lf_stack_summary_heaviest(&stall->summary, stacks)
                                          : stall->place,
            .thread =
                lf_words_for_thread_in(store, lf_stacks_text(stacks, stall->name), stall->thread),
            .duration = lf_words_for_duration(stall->until - stall->start),
        };
        lf_finding finding = {
            .shown = {.start = stall->start,
                      .duration = stall->until - stall->start,
                      .pid = stall->thread.pid,
                      .thread = stall->thread.id,
                      .stack = facts.place.stack,
                      .ongoing = !stall->is_over},
            .kind = as,
            .subject = stall->serial,
        };
        word(&facts, finding.summary);
        lf_findings_report(store, &finding);
    }
}
