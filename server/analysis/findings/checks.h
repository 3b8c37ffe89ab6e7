/* The rules for conditions that last, which no one batch shows. Server thread only.
 *
 * Once a second of the store's time, each of these rules checks every living process, and calls
 * `lf_rules_observe` for what holds now. Its windows are its own, so neither a client nor the age
 * of the history changes the verdict. */
#ifndef LF_ANALYSIS_FINDINGS_CHECKS_H
#define LF_ANALYSIS_FINDINGS_CHECKS_H

#include "analysis/figure_text.h"
#include "analysis/findings/rules.h"

/* `now` is a whole second, which every process that is in good health has reported on. */
typedef void lf_check(lf_store *store, lf_time now);

typedef struct {
    lf_time after;  /* it is a finding once it has held this long */
    lf_time gap;    /* until then, it may go unobserved for this long */
    lf_time linger; /* the finding ends when it has gone unobserved for this long */
} lf_persistence;

/* Says that the condition of the finding's kind, process and subject holds at `now`; and, if the
 * finding has a start, has held since then. True if it is a finding by now: that then has its
 * times, and the rule words and reports it. */
bool lf_rules_observe(lf_store *store, lf_finding *finding, lf_persistence persistence,
                      lf_time now);

static inline lf_finding lf_finding_of(lf_finding_kind kind, uint32_t pid, uint64_t subject) {
    return (lf_finding){.shown = {.pid = pid, .stack = LF_NONE}, .kind = kind, .subject = subject};
}

static inline lf_condition_key lf_key_of(const lf_finding *finding) {
    return (lf_condition_key){finding->subject, finding->shown.pid, finding->kind};
}

/* Whether a hang goes on in that process: it explains whoever waits there. */
bool lf_rules_know_hang(const lf_store *store, uint32_t pid);

/* Interns it; without room, [overflow]. */
uint32_t lf_rules_string(lf_store *store, lf_bytes text);

/* For the records of model/evidence_record.h. */
void lf_rule_lock_contention(lf_store *store, const lf_evidence *evidence);
void lf_rule_repeated_query(lf_store *store, const lf_evidence *evidence);

/* --- recent.c: what the last seconds of the history say --- */

/* Each is in seconds a second. */
typedef struct {
    double runnable;        /* threads that ran, or were ready to */
    double cpu_wait;        /* the part of that in which they had no CPU */
    double holder_cpu_wait; /* of that, the GIL's holder */
    double gil_wait;
    double gc;
    double throttled;
} lf_load;

static inline double lf_load_starved_share(lf_load load) {
    return load.runnable > 0 ? load.cpu_wait / load.runnable : 0;
}

/* By row of the store's processes, for `lf_free`. NULL without memory. */
lf_load *lf_recent_loads(lf_store *store, lf_time from, lf_time to);

/* The seconds a second that the process's calls have computed, counting only so much of each. */
double lf_recent_computing_in_calls(const lf_store *store, uint32_t pid, lf_time from, lf_time to,
                                    lf_time most_of_each);

/* The share of the window that a thread has lost for want of a CPU: in the run queue, or behind a
 * holder of the GIL that was there. With LF_NO_THREAD, that of all the process's threads, up to 1.
 */
double lf_recent_starved_share(lf_store *store, lf_thread_id thread, lf_time from, lf_time to);

typedef struct {
    uint32_t pid;
    lf_mode mode;
    lf_time from;
    lf_time to;
    const char *operation; /* if not NULL, only the time under it */
    bool in_gc;            /* only the time in the garbage collector */
} lf_recent_query;

typedef struct {
    lf_activity_at place; /* it has no stack if there was no such time */
    lf_weight total;
    lf_weight in_function; /* under the function that is blamed for the place */
} lf_hot_spot;

lf_hot_spot lf_recent_hot_spot(lf_store *store, lf_recent_query query);

#endif
