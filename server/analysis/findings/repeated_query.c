/* One call of an operation runs the same query many times, as for each row of another's result. */
#include "analysis/findings/checks.h"
#include "analysis/query_text.h"
#include "base/hash.h"

#include <stdio.h>
#include <strings.h>

enum { SHOWN_QUERY = 150 };

/* A route that is seldom called stays one finding. */
static const lf_persistence persistence = {.linger = 300 * LF_SECOND};

/* A batch job or a fixture is meant to write many rows. It is worth telling only if it costs. */
#define WRITES_FROM (100 * LF_MILLISECOND)

static bool is_read(lf_bytes query) {
    return query.size >= strlen("SELECT") &&
           (!strncasecmp(query.data, "SELECT", strlen("SELECT")) ||
            !strncasecmp(query.data, "WITH", strlen("WITH")));
}

static void word(const lf_store *store, const lf_evidence *evidence, lf_finding *finding) {
    const lf_record_evidence *record = &evidence->record;
    lf_operation_words name = lf_words_for_operation(evidence->operation);
    lf_figure count = lf_figure_of_count(record->count);
    lf_frame_words cause = lf_words_for_blamed(store, record->stack);
    snprintf(finding->figure, sizeof finding->figure, "%s times a call", count.text);
    int size =
        snprintf(finding->summary, sizeof finding->summary,
                 "Operation \"%s\"%s runs one query %.13s times a call, for %.12s%s%s: ", name.text,
                 lf_words_for_process(store, evidence->pid).text, count.text,
                 lf_figure_of_time(record->duration).text, *cause.text ? "," : "", cause.text);
    lf_shorten_query(finding->summary + size, SHOWN_QUERY,
                     lf_stacks_text(&store->stacks, finding->detail));
}

void lf_rule_repeated_query(lf_store *store, const lf_evidence *evidence) {
    const lf_record_evidence *record = &evidence->record;
    uint64_t subject = lf_hash_bytes(0, evidence->operation.data, evidence->operation.size);
    subject = lf_hash_bytes(subject, evidence->text.data, evidence->text.size);
    lf_finding finding = lf_finding_of(LF_FINDING_REPEATED_QUERY, evidence->pid, subject);
    if ((!is_read(evidence->text) && record->duration < WRITES_FROM) ||
        !lf_rules_observe(store, &finding, persistence, evidence->time)) {
        return;
    }
    finding.shown.thread = record->thread;
    finding.shown.stack = record->stack;
    finding.shown.amount = record->count;
    finding.operation = lf_rules_string(store, evidence->operation);
    finding.detail = lf_rules_string(store, evidence->text);
    word(store, evidence, &finding);
    lf_rules_report(store, &finding);
}
