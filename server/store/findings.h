/* The findings that the rules have made, oldest first. They take at most a sixteenth of the store.
 * Inside the store; server thread only. */
#ifndef LF_STORE_FINDINGS_H
#define LF_STORE_FINDINGS_H

#include "base/table.h"
#include "store/profile.h"
#include "store/store.h"

enum { LF_MAX_FINDINGS = 1000, LF_SUMMARY_SIZE = 320 };

typedef struct {
    /* A rule fills in these, but for the row's `id` and `summary`. `start` is on the timeline. */
    lf_finding_row shown;
    uint64_t subject; /* tells the rule's ongoing findings apart */
    char summary[LF_SUMMARY_SIZE];

    /* Numbers of rounds. */
    uint64_t reported;
    uint64_t changed;
} lf_finding;

typedef struct {
    lf_array rows;
    uint64_t last_id;
    uint64_t dropped; /* since the last reset */
    uint64_t rounds;  /* that have ended */
} lf_findings;

void lf_findings_init(lf_findings *findings, lf_budget *budget);
void lf_findings_release(lf_findings *findings);

static inline lf_finding *lf_findings_at(const lf_findings *findings, uint32_t index) {
    return lf_array_at(&findings->rows, index);
}

/* Its summary is valid until the next change, and `start` is in Unix time. */
lf_finding_row lf_findings_row(const lf_findings *findings, uint32_t index, lf_time skew);

/* Replaces the ongoing finding of that kind and subject, or adds one. */
void lf_findings_report(lf_store *store, const lf_finding *finding);

/* An ongoing finding that was not reported in this round is over. */
void lf_findings_end_round(lf_findings *findings);

/* Drops those that are over. The views must be spoiled. */
void lf_findings_reset(lf_findings *findings);

void lf_findings_each_stack(lf_store *store, lf_table_action *act);

/* Drops the older half of those that are over; failing that, the others' stacks become [overflow].
 * Collect thoroughly next. */
void lf_findings_thin(lf_store *store);

/* Drops the oldest that a lowered limit has no room for. */
void lf_findings_fit(lf_store *store);

#endif
