/* The findings that the rules have made, oldest first. They take at most a sixteenth of the store.
 * Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_FINDINGS_H
#define LF_STORE_TABLES_FINDINGS_H

#include "store/query/time_summary.h"
#include "store/store.h"
#include "store/tables/conditions.h"

enum { LF_MAX_FINDINGS = 1000, LF_SUMMARY_SIZE = 512, LF_FIGURE_SIZE = 56 };

/* As lf_member_row, with the store's ids for its stack and its texts. */
typedef struct {
    uint32_t thread;
    uint32_t name;
    uint32_t stack;
    uint32_t waits_for;
    uint32_t lock;
    uint32_t taken_at;
} lf_finding_member;

typedef struct {
    /* A rule fills in these, but for the row's `id` and text. `start` is on the timeline. */
    lf_finding_row shown;
    lf_finding_kind kind;
    uint32_t operation; /* these two are strings; 0 for none */
    uint32_t detail;
    lf_activity_kind activity; /* at its stack, for a rule that must remember */
    bool is_inherited;         /* it came by a replay */
    uint64_t subject;          /* tells the rule's ongoing findings apart */
    lf_finding_member *cycle;  /* `shown.member_count` of them; the list keeps a copy of a rule's */
    char summary[LF_SUMMARY_SIZE];
    char figure[LF_FIGURE_SIZE];

    /* An ongoing finding ends with the first batch of its process in which no rule reports it; or,
     * if this is not 0, at this time. */
    lf_time expires;

    bool is_announced;     /* or needs no announcement */
    uint64_t announcement; /* its place in the order of `lf_store_next_finding`, or 0 */

    /* Numbers of rounds. A round is one application of the rules. */
    uint64_t reported;
    uint64_t changed;
} lf_finding;

typedef struct {
    lf_array rows;
    uint64_t last_id;
    uint64_t dropped; /* since the last reset */
    uint64_t rounds;  /* that have ended */
    uint64_t made[LF_FINDING_KINDS];
    uint64_t announcements;
    lf_conditions conditions;
    bool slow_after_is_given; /* see lf_rules_set_slow_after_given */
} lf_findings;

static inline bool lf_finding_is_minor(const lf_finding *finding) {
    return finding->is_inherited || lf_finding_table[finding->kind].is_minor;
}

void lf_findings_init(lf_findings *findings, lf_budget *budget);
void lf_findings_release(lf_findings *findings);

static inline lf_finding *lf_findings_at(const lf_findings *findings, uint32_t index) {
    return lf_array_at(&findings->rows, index);
}

/* The rows for a reply. Their text is valid until the next change, and `start` is in Unix time. */
lf_finding_row lf_finding_shown(const lf_stacks *stacks, const lf_finding *finding, lf_time skew);
lf_member_row lf_member_shown(const lf_stacks *stacks, const lf_finding_member *member);

/* When not all fit an answer, they go in in this order, and within it the newest first. */
typedef enum {
    LF_PRIORITY_ONGOING,
    LF_PRIORITY_ONGOING_MINOR,
    LF_PRIORITY_OVER,
    LF_PRIORITIES
} lf_finding_priority;

/* The priority that it had when that many rounds had ended. A finding that is over never changes
 * again. */
static inline lf_finding_priority lf_finding_priority_of(const lf_finding *finding,
                                                         uint64_t rounds) {
    if (!finding->shown.ongoing && finding->changed <= rounds) {
        return LF_PRIORITY_OVER;
    }
    return lf_finding_is_minor(finding) ? LF_PRIORITY_ONGOING_MINOR : LF_PRIORITY_ONGOING;
}

/* The ongoing finding of the same kind, process and subject, or NULL. */
lf_finding *lf_findings_ongoing(const lf_findings *findings, const lf_finding *like);

/* Replaces the ongoing finding that is like this one, or adds a finding. */
void lf_findings_report(lf_store *store, const lf_finding *finding);

/* Whether it is ongoing, of that process, and neither reported in this round nor due to last. With
 * NULL, sampling has stopped, and nothing lasts. */
static inline bool lf_finding_lapses(const lf_findings *findings, const lf_finding *finding,
                                     const uint32_t *pid) {
    return finding->shown.ongoing && finding->reported <= findings->rounds &&
           (!pid || (finding->shown.pid == *pid && !finding->expires));
}

/* Ends the ongoing findings of that process that no rule has reported in this round. */
void lf_findings_end_round(lf_findings *findings, const uint32_t *pid);

/* Ends the ongoing findings that have expired by `now`. */
void lf_findings_expire(lf_findings *findings, lf_time now);

/* Ends all the findings of a process that has gone, in a round of its own. */
void lf_findings_end_process(lf_findings *findings, uint32_t pid);

/* Drops the findings that are over. The feeds must be invalidated. */
void lf_findings_reset(lf_findings *findings);

void lf_findings_each_stack(lf_store *store, lf_table_action *act);
void lf_findings_each_name(lf_store *store, lf_table_action *act);

/* Drops the older half of those that are over; failing that, the others' stacks become [overflow].
 * Collect thoroughly next. */
void lf_findings_thin(lf_store *store);

/* Drops the oldest that a lowered limit has no room for. */
void lf_findings_fit(lf_store *store);

#endif
