/* One call of an operation has lasted `--slow-after` or more. */
#include "analysis/findings/checks.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "store/operations/state.h"

#include <stdio.h>

/* A job is slow at JOB_FACTOR times the 99th percentile of its name; or at NEW_JOB_FACTOR times,
 * while fewer than LONG_HISTORY calls have ended. */
enum { LONG_HISTORY = 5, JOB_FACTOR = 3, NEW_JOB_FACTOR = 10 };
#define JOB_LIMIT_LASTS (5 * LF_SECOND)

/* A call that has lost this share of its time for want of a CPU is slow only once the rest is as
 * long as the default of `--slow-after`; or, since it may hang too, at the longest. */
#define STARVED_SHARE_FROM 0.25
#define STARVED_REST_FROM (5 * LF_SECOND)
#define STARVED_LONGEST (60 * LF_SECOND)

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
                 is_over ? "was last seen" : "is", lf_word_for_activity(store, place),
                 both ? own.text : inner.text, both ? ", inside" : "",
                 both ? inner.text + strlen(" in") : "");
    }
    return words;
}

/* The words before and after the duration. */
static void report(lf_store *store, lf_finding *finding, const char *before, const char *after) {
    const lf_finding_row *row = &finding->shown;
    lf_operation_words name =
        lf_words_for_operation(lf_bytes_of(lf_stacks_text(&store->stacks, finding->operation)));
    snprintf(
        finding->summary, sizeof finding->summary, "Operation \"%s\"%s %.19s %s%.7s%s.", name.text,
        lf_words_for_process(store, row->pid).text, before,
        lf_words_for_duration(row->duration).text, after,
        describe_place(store, (lf_activity_at){row->stack, finding->activity}, !row->ongoing).text);
    lf_rules_report(store, finding);
}

void lf_rules_set_slow_after_given(lf_store *store, bool slow_after_is_given) {
    store->findings.slow_after_is_given = slow_after_is_given;
}

/* LF_FOREVER if no call of that name has ended. */
static lf_time limit_from_history(const lf_operations *operations, const char *name) {
    uint32_t index = 0;
    while (index < operations->names.rows.count &&
           strcmp(lf_name_at(operations, index)->text, name) != 0) {
        index++;
    }
    uint64_t bins[LF_BINS] = {0};
    uint64_t calls = 0;
    for (uint32_t i = 0; index != LF_OTHER_NAME && i < operations->counts.count; i++) {
        const lf_operation_counts *entry = lf_array_at(&operations->counts, i);
        if (entry->name == index && entry->bin < LF_BINS) {
            bins[entry->bin] += entry->value;
            calls += entry->value;
        }
    }
    int factor = calls >= LONG_HISTORY ? JOB_FACTOR : NEW_JOB_FACTOR;
    return calls ? lf_bins_percentile(bins, calls, 99) * factor : LF_FOREVER;
}

/* Every batch tells of every long job, so the limit of its name is remembered for a while. */
static bool is_slow_for_a_job(lf_store *store, const lf_record_slow_call *call, lf_bytes name) {
    lf_condition_key key = {lf_hash_bytes(0, name.data, name.size), 0, LF_FINDING_SLOW_OPERATION};
    lf_condition *known = store->rules.operations
                              ? lf_conditions_keep(store, key, call->until + JOB_LIMIT_LASTS)
                              : NULL;
    if (known && call->until - known->seen > JOB_LIMIT_LASTS && !(call->is_over && known->seen)) {
        char text[LF_MAX_LABEL_SIZE + 1];
        lf_utf8_clean(text, sizeof text, name);
        known->limit = limit_from_history(store->rules.operations, text);
        known->seen = call->until;
    }
    return known && call->until - call->start >= known->limit;
}

/* The calls of one event loop are slow together, so what their thread has lost is remembered. */
static bool starvation_explains(lf_store *store, uint32_t pid, const lf_record_slow_call *call) {
    lf_time duration = call->until - call->start;
    lf_condition_key key = {lf_hash_word(call->thread, (uint64_t)(call->start / LF_SECOND)), pid,
                            LF_FINDING_SLOW_OPERATION};
    lf_condition *known =
        duration < STARVED_LONGEST ? lf_conditions_keep(store, key, call->until) : NULL;
    if (known && call->until - known->seen > LF_SECOND / 2) {
        known->rate = lf_recent_starved_share(store, (lf_thread_id){pid, call->thread}, call->start,
                                              call->until);
        known->seen = call->until;
    }
    return known && known->rate >= STARVED_SHARE_FROM &&
           (double)duration * (1 - known->rate) < STARVED_REST_FROM;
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
    };
    const lf_finding *before = lf_findings_ongoing(&store->findings, &finding);
    if (!before && !store->findings.slow_after_is_given &&
        ((call->is_job && !is_slow_for_a_job(store, call, name)) ||
         starvation_explains(store, pid, call))) {
        return;
    }
    finding.operation = lf_rules_string(store, name);
    if (before && call->stack == LF_NONE) {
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
