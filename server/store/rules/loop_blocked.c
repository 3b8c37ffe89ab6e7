/* One step held an event loop for `blocked_after` or more, whether it computed or waited. */
#include "store/rules/rules.h"

#include <inttypes.h>
#include <stdio.h>

static void report(lf_store *store, const lf_step *step) {
    lf_stacks *stacks = &store->stacks;
    lf_place place = step->stays.count ? lf_stays_heaviest(&step->stays, stacks) : step->place;
    lf_finding finding = {
        .shown = {.kind = "loop_blocked",
                  .start = step->start,
                  .duration = step->until - step->start,
                  .pid = step->thread.pid,
                  .thread = step->thread.id,
                  .stack = place.stack,
                  .ongoing = !step->is_over},
        .subject = step->serial,
    };
    /* In integers, since "%f" follows the locale. Under 0.1 s, two decimals say too little. */
    bool is_brief = finding.shown.duration < 100 * LF_MILLISECOND;
    lf_time parts = is_brief ? 1000 : 100;
    lf_time rounded = (finding.shown.duration * parts + LF_SECOND / 2) / LF_SECOND;
    snprintf(finding.summary, sizeof finding.summary,
             "One step %s the event loop on %s for %" PRId64 ".%0*" PRId64 " s%s.",
             step->is_over ? "held" : "has held",
             lf_words_for_thread(lf_stacks_text(stacks, step->name), step->thread.id).text,
             rounded / parts, is_brief ? 3 : 2, rounded % parts,
             lf_words_for_place(stacks, place).text);
    lf_findings_report(store, &finding);
}

void lf_rule_loop_blocked(lf_store *store) {
    for (uint32_t i = 0; i < store->steps.rows.count; i++) {
        const lf_step *step = lf_steps_at(&store->steps, i);
        if (step->until - step->start >= store->blocked_after) {
            report(store, step);
        }
    }
}
