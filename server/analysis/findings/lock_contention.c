/* Threads keep queueing for one lock. */
#include "analysis/findings/checks.h"
#include "base/hash.h"
#include "base/utf8.h"

#include <math.h>
#include <stdio.h>

/* The mean number of waiters is over about this long. */
#define MEMORY (5 * LF_SECOND)
#define WAITERS_FROM 0.5

static const lf_persistence persistence = {3 * LF_SECOND, 10 * LF_SECOND, 10 * LF_SECOND};

/* True if the holder is at the line that has caused most of the recent waiting. */
static bool add_evidence(lf_condition *condition, const lf_evidence *evidence, uint64_t line) {
    lf_time waited = evidence->record.duration;
    double decay = exp((double)lf_time_min(condition->rate_at - evidence->time, 0) / MEMORY);
    condition->rate = condition->rate * decay + (double)waited / MEMORY;
    condition->rate_at = evidence->time;
    condition->lead = (lf_time)((double)lf_time_min(condition->lead, LF_FOREVER) * decay);
    condition->lead += line == condition->candidate ? waited : -waited;
    if (condition->lead < 0) {
        condition->candidate = line;
        condition->lead = -condition->lead;
    }
    return line == condition->candidate;
}

static void word(const lf_store *store, const lf_evidence *evidence, double waiters,
                 lf_finding *finding) {
    const lf_record_evidence *record = &evidence->record;
    char lock[64];
    lf_utf8_clean(lock, sizeof lock, evidence->text);
    lf_thread_id holder = {evidence->pid, record->thread};
    uint32_t known = lf_store_find_thread(store, holder);
    lf_frame_words taken = lf_words_for_frame(store, record->origin);
    lf_figure count = lf_figure_of_tenths(waiters);
    snprintf(finding->figure, sizeof finding->figure, "%s threads wait", count.text);
    snprintf(finding->summary, sizeof finding->summary,
             "On average %.9s threads wait for %s, which %s holds%s%s%s.", count.text,
             *lock && strncmp(lock, "0x", 2) != 0 ? lock : "a lock", /* an address is no name */
             lf_words_for_thread_in(
                 store, known == LF_NONE ? "" : lf_store_thread_name(store, known), holder)
                 .text,
             lf_words_for_blamed(store, record->stack).text, *taken.text ? ". It took it" : "",
             taken.text);
}

void lf_rule_lock_contention(lf_store *store, const lf_evidence *evidence) {
    const lf_record_evidence *record = &evidence->record;
    uint64_t line = lf_hash_blamed(store, record->stack);
    uint64_t subject = record->origin == LF_NONE
                           ? lf_hash_bytes(0, evidence->text.data, evidence->text.size)
                           : lf_hash_frame(store, record->origin);
    lf_finding finding = lf_finding_of(LF_FINDING_LOCK_CONTENTION, evidence->pid, subject);
    lf_condition *condition =
        lf_conditions_keep(store, lf_key_of(&finding), evidence->time + persistence.gap);
    if (!condition) {
        return;
    }
    bool is_main_cause = add_evidence(condition, evidence, line);
    double waiters = condition->rate;
    /* Threads that sit behind a long poll for ever are idle. In a convoy more keep coming. */
    bool is_wanted = record->arrivals || evidence->operation.size;
    if (is_main_cause && is_wanted && waiters >= WAITERS_FROM &&
        !lf_rules_know_hang(store, evidence->pid) &&
        lf_rules_observe(store, &finding, persistence, evidence->time)) {
        finding.shown.thread = record->thread;
        finding.shown.stack = record->stack;
        finding.detail = lf_rules_string(store, evidence->text);
        word(store, evidence, waiters, &finding);
        lf_rules_report(store, &finding);
    }
}
