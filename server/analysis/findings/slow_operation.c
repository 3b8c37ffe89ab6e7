/* One call of an operation has lasted `--slow-after` or more. */
#include "analysis/findings/checks.h"
#include "base/utf8.h"

#include <stdio.h>

typedef struct {
    char text[2 * sizeof(lf_frame_words) + 48];
} place_clause;

/* The user's line leads, since that is the one that they can change. */
static place_clause describe_place(const lf_store *store, lf_activity_at place, bool is_over) {
    lf_blame blame = lf_blame_stack(store, place.stack);
    lf_frame_words inner = lf_words_for_frame(store, blame.innermost);
    lf_frame_words own = lf_words_for_frame(store, blame.own);
    bool both = *own.text && strcmp(own.text, inner.text) != 0;
    place_clause words = {""};
    if (*inner.text) {
        snprintf(words.text, sizeof words.text, ", and %s %.19s%s%s%s",
                 is_over ? "was last seen" : "is", lf_word_for_activity(place.activity),
                 both ? own.text : inner.text, both ? ", inside" : "",
                 both ? inner.text + strlen(" in") : "");
    }
    return words;
}

/* The words before and after the duration. */
static void report(lf_store *store, lf_finding *finding, const char *before, const char *after) {
    const lf_finding_row *row = &finding->shown;
    char name[68];
    lf_utf8_clean(name, sizeof name,
                  lf_bytes_of(lf_stacks_text(&store->stacks, finding->operation)));
    snprintf(
        finding->summary, sizeof finding->summary, "Operation \"%s\"%s %.19s %s%.7s%s.", name,
        lf_words_for_process(store, row->pid).text, before,
        lf_words_for_duration(row->duration).text, after,
        describe_place(store, (lf_activity_at){row->stack, finding->activity}, !row->ongoing).text);
    lf_rules_report(store, finding);
}

void lf_rule_slow_call(lf_store *store, uint32_t pid, const lf_record_slow_call *call,
                       lf_bytes name) {
    lf_finding finding = {
        .shown = {.start = call->start,
                  .duration = call->until - call->start,
                  .pid = pid,
                  .thread = call->thread,
                  .stack = call->stack,
                  .ongoing = !call->is_over,
                  .operation_id = call->call},
        .kind = LF_FINDING_SLOW_OPERATION,
        .subject = call->call,
        .activity = lf_activity_kind_of(call->state),
        .operation = lf_rules_string(store, name),
    };
    const lf_finding *before =
        call->stack == LF_NONE ? lf_findings_ongoing(&store->findings, &finding) : NULL;
    if (before) {
        finding.shown.stack = before->shown.stack;
        finding.shown.thread = call->thread == LF_NO_THREAD ? before->shown.thread : call->thread;
        finding.activity = before->activity;
    }
    report(store, &finding, call->is_over ? "took" : "has taken", call->is_over ? "" : " so far");
}

/* If a batch has no record of a call, its process has gone or sampling has stopped. */
void lf_rule_slow_operation(lf_store *store, const uint32_t *pid) {
    for (uint32_t i = 0; i < store->findings.rows.count; i++) {
        const lf_finding *kept = lf_findings_at(&store->findings, i);
        if (kept->kind == LF_FINDING_SLOW_OPERATION &&
            lf_finding_lapses(&store->findings, kept, pid)) {
            lf_finding finding = *kept;
            finding.shown.ongoing = false;
            report(store, &finding, "had not ended after", "");
        }
    }
}
