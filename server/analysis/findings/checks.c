#include "analysis/findings/checks.h"

bool lf_rules_observe(lf_store *store, lf_finding *finding, lf_persistence persistence,
                      lf_time now) {
    lf_finding_row *row = &finding->shown;
    const lf_finding *ongoing = lf_findings_ongoing(&store->findings, finding);
    if (ongoing) {
        row->start = ongoing->shown.start;
    } else if (persistence.after) {
        lf_condition *condition =
            lf_conditions_keep(store, lf_key_of(finding), now + persistence.gap);
        if (!condition) {
            return false;
        }
        if (!condition->since || now - condition->seen > persistence.gap) {
            condition->since = now;
        }
        condition->seen = now;
        if (now - condition->since < persistence.after) {
            return false;
        }
        row->start = row->start ? row->start : condition->since;
    }
    row->start = row->start ? lf_time_min(row->start, now) : now;
    row->duration = now - row->start;
    row->ongoing = true;
    finding->expires = now + persistence.linger;
    return true;
}

bool lf_rules_know_hang(const lf_store *store, uint32_t pid) {
    for (uint32_t i = 0; i < store->findings.rows.count; i++) {
        const lf_finding *each = lf_findings_at(&store->findings, i);
        if (each->shown.ongoing && each->shown.pid == pid &&
            lf_finding_table[each->kind].hang_rank) {
            return true;
        }
    }
    return false;
}

uint32_t lf_rules_string(lf_store *store, lf_bytes text) {
    uint32_t string = lf_stacks_string(&store->stacks, text);
    store->counters.lost[LF_LOSS_MEMORY_LIMIT] += string == LF_NONE;
    return string == LF_NONE ? LF_OVERFLOW_TEXT : string;
}
