/* What the rules remember between their checks: since when a condition has held, and the trends of
 * levels. It refers to no stack or string, and takes at most a sixteenth of the store.
 * Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_CONDITIONS_H
#define LF_STORE_TABLES_CONDITIONS_H

#include "base/table.h"
#include "store/store.h"
#include "store/tables/trends.h"

/* It identifies the finding that the condition may become. */
typedef struct {
    uint64_t subject;
    uint32_t pid;
    uint32_t kind; /* lf_finding_kind */
} lf_condition_key;

typedef struct {
    lf_row row;
    lf_condition_key key;
    lf_time since;   /* it has held from then on, with no long gap; 0 if it has not been observed */
    lf_time seen;    /* when it was last observed */
    lf_time expires; /* the row is then forgotten */

    /* For a rule that adds up evidence: a rate that decays, and the subject of most of the evidence
     * with its lead over the others. */
    double rate;
    lf_time rate_at;
    uint64_t candidate;
    lf_time lead;

    lf_time limit; /* for a rule that works one out, at `seen` */
} lf_condition;

typedef struct {
    lf_row row;
    lf_condition_key key;
    lf_time seen;
    lf_trend trend;
} lf_trend_row;

typedef struct {
    lf_table rows;
    lf_table trends;
    lf_time checked_at; /* the whole second of the rules' last check */
} lf_conditions;

void lf_conditions_init(lf_conditions *conditions, lf_budget *budget);

/* Forgets all. The tables are then empty, and usable. */
void lf_conditions_release(lf_conditions *conditions);

/* Finds or adds the row, and keeps it until `expires`. NULL without room. */
lf_condition *lf_conditions_keep(lf_store *store, lf_condition_key key, lf_time expires);

/* Adds a reading to the trend of that key. NULL without room. */
const lf_trend *lf_conditions_track(lf_store *store, lf_condition_key key, lf_time now,
                                    double level);

#define LF_TRENDS_LAPSE (2 * LF_SECOND)

/* Forgets the conditions that have expired, and the trends that have had no reading for so long. */
void lf_conditions_sweep(lf_conditions *conditions, lf_time now);

#endif
