/* One call of an operation has lasted `--slow-after` or more. */
#include "base/utf8.h"
#include "store/rules/rules.h"

#include <stdio.h>

typedef struct {
    char text[2 * sizeof(lf_frame_words) + 48];
} where;

/* The user's line leads, since that is the one that they can change. */
static where tell_where(const lf_store *store, lf_place place, bool is_over) {
    const lf_stacks *stacks = &store->stacks;
    lf_frame_words inner = lf_words_for_line(stacks, place.stack, NULL);
    lf_frame_words own = lf_words_for_own_line(store, place.stack);
    bool both = *own.text && strcmp(own.text, inner.text) != 0;
    where words = {""};
    if (*inner.text) {
        snprintf(words.text, sizeof words.text, ", and %s %.19s%s%s%s",
                 is_over ? "was last seen" : "is", lf_word_for_doing(place.doing),
                 both ? own.text : inner.text, both ? ", inside" : "",
                 both ? inner.text + strlen(" in") : "");
    }
    return words;
}

void lf_rule_slow_operation(lf_store *store, uint32_t pid, const lf_record_slow_call *call,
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
        .is_minor = true,
        .doing = lf_doing_of(call->state),
        .operation = lf_stacks_string(&store->stacks, name),
    };
    if (finding.operation == LF_NONE) {
        finding.operation = LF_OVERFLOW_TEXT;
        store->counters.lost[LF_LOSS_MEMORY_LIMIT]++;
    }
    const lf_finding *before = lf_findings_ongoing(&store->findings, &finding);
    if (before && call->stack == LF_NONE) {
        finding.shown.stack = before->shown.stack;
        finding.shown.thread = call->thread == LF_NO_THREAD ? before->shown.thread : call->thread;
        finding.doing = before->doing;
    }
    char cut[72];
    lf_utf8_clean(cut, sizeof cut, name);
    snprintf(finding.summary, sizeof finding.summary, "Operation \"%s\"%s %s %s%s%s.", cut,
             lf_words_for_process(store, pid).text, call->is_over ? "took" : "has taken",
             lf_words_for_duration(finding.shown.duration).text, call->is_over ? "" : " so far",
             tell_where(store, (lf_place){finding.shown.stack, finding.doing}, call->is_over).text);
    lf_findings_report(store, &finding);
}
