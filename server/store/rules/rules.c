#include "store/rules/rules.h"

static void (*const rules[])(lf_store *store) = {lf_rule_loop_blocked};

void lf_rules_apply(lf_store *store) {
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        rules[i](store);
    }
    lf_findings_end_round(&store->findings);
    lf_steps_sweep(&store->steps);
}
