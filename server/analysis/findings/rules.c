#include "analysis/findings/rules.h"

static void (*const rules[])(lf_store *store, const uint32_t *pid) = {
    lf_rule_loop_blocked, lf_rule_gil_held, lf_rule_stuck, lf_rule_deadlock,
    lf_rule_slow_operation};

void lf_rules_apply(lf_store *store, const uint32_t *pid) {
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        rules[i](store, pid);
    }
    lf_findings_end_round(&store->findings, pid);
    lf_stalls_sweep(&store->steps);
    lf_array_release(&store->deadlocks);
}

void lf_rules_report_stalls(lf_store *store, const uint32_t *pid, lf_stall_kind kind,
                            lf_finding_kind as, lf_stall_wording *word) {
    lf_stacks *stacks = &store->stacks;
    for (uint32_t i = 0; i < store->steps.rows.count; i++) {
        const lf_stall *step = lf_stalls_at(&store->steps, i);
        if (step->kind != kind || (pid && step->thread.pid != *pid) ||
            !lf_stall_is_long(store, step)) {
            continue;
        }
        lf_stall_facts facts = {
            .step = step,
            .stacks = stacks,
            .place =
                step->stays.count ? lf_stack_summary_heaviest(&step->stays, stacks) : step->place,
            .thread =
                lf_words_for_thread_in(store, lf_stacks_text(stacks, step->name), step->thread),
            .duration = lf_words_for_duration(step->until - step->start),
        };
        lf_finding finding = {
            .shown = {.start = step->start,
                      .duration = step->until - step->start,
                      .pid = step->thread.pid,
                      .thread = step->thread.id,
                      .stack = facts.place.stack,
                      .ongoing = !step->is_over},
            .kind = as,
            .subject = step->serial,
            .is_minor = kind == LF_STALL_LOOP,
        };
        word(&facts, finding.summary);
        lf_findings_report(store, &finding);
    }
}
