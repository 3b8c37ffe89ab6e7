#include "analysis/findings/checks.h"
#include "base/hash.h"

lf_rule lf_rule_loop_blocked, lf_rule_gil_held, lf_rule_stuck, lf_rule_deadlock,
    lf_rule_slow_operation;

/* Their order is that of the findings which one batch brings. */
static lf_rule *const rules[] = {lf_rule_loop_blocked, lf_rule_gil_held, lf_rule_stuck,
                                 lf_rule_deadlock, lf_rule_slow_operation};

lf_check lf_check_load, lf_check_turned_slow, lf_check_task_leak, lf_check_memory_growth;

static lf_check *const checks[] = {lf_check_load, lf_check_turned_slow, lf_check_task_leak,
                                   lf_check_memory_growth};

static void run_checks(lf_store *store) {
    lf_conditions *conditions = &store->findings.conditions;
    /* A worker's batch may be a second behind the newest. */
    lf_time now = store->watermark - store->watermark % LF_SECOND - LF_SECOND;
    if (now <= conditions->checked_at) {
        return;
    }
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        checks[i](store, now);
    }
    conditions->checked_at = now;
    lf_conditions_sweep(conditions, now);
    lf_findings_expire(&store->findings, now);
}

static void apply(lf_store *store, const uint32_t *pid) {
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        rules[i](store, pid);
    }
    if (!pid) {
        lf_conditions_release(&store->findings.conditions);
    } else if (!store->is_stopped) {
        run_checks(store);
    }
}

static void judge_evidence(lf_store *store, const lf_evidence *evidence) {
    if (evidence->record.kind == LF_FINDING_LOCK_CONTENTION) {
        lf_rule_lock_contention(store, evidence);
    } else if (evidence->record.kind == LF_FINDING_REPEATED_QUERY) {
        lf_rule_repeated_query(store, evidence);
    }
}

void lf_rules_attach(lf_store *store, const char *const *roots) {
    lf_store_set_rules(store, (lf_store_rules){apply, lf_rule_slow_call, judge_evidence,
                                               .origins = {.roots = roots}});
}

void lf_rules_attach_operations(lf_store *store, struct lf_operations *operations) {
    store->rules.operations = operations;
}

/* One blamed line is one fault, in whichever worker and wherever inside a library it was caught. A
 * cycle is known by the lines of all its members, and a lasting condition by its subject. The
 * garbage collector is one fault, whichever line happens to set it off. */
static uint64_t group_of(const lf_store *store, const lf_finding *finding) {
    const lf_finding_row *row = &finding->shown;
    const char *operation = lf_stacks_text(&store->stacks, finding->operation);
    uint64_t place = finding->expires    ? finding->subject
                     : row->member_count ? row->certain
                     : lf_stacks_is_in_gc(&store->stacks, row->stack)
                         ? LF_MARKER_GC
                         : lf_hash_blamed(store, row->stack);
    for (uint32_t i = 0; i < row->member_count; i++) {
        place += lf_hash_blamed(store, finding->cycle[i].stack);
    }
    return lf_hash_text(lf_hash_word(place, finding->kind), operation);
}

void lf_rules_report(lf_store *store, lf_finding *finding) {
    finding->shown.group = group_of(store, finding);
    lf_findings_report(store, finding);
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
            .place = stall->summary.count ? lf_time_summary_typical(&stall->summary, stacks)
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
        lf_rules_report(store, &finding);
    }
}
