/* For each stack, what it has allocated and waited for locks in all, as Go's profiles count. A
 * scraper subtracts one answer from the next, so these only ever rise. The history will not do: as
 * it gives up detail, weights move from one stack to another.
 * Inside the store; server thread only.
 *
 * They cost nothing until they are first asked for, and then start from the history. When they
 * outgrow their share, the stacks that have been still for longest are left out. */
#ifndef LF_STORE_TABLES_TOTALS_H
#define LF_STORE_TABLES_TOTALS_H

#include "base/table.h"
#include "store/store.h"
#include "store/tables/history.h"

typedef struct {
    lf_table rows;
    bool is_kept;
} lf_total_table;

void lf_totals_init(lf_total_table *totals, lf_budget *budget);

/* Does nothing after the first time. */
void lf_totals_begin(lf_store *store);

/* Takes any row of the history, and picks what it counts. */
void lf_totals_add(lf_store *store, const lf_bucket_entry *entry);

/* Between batches. The first keeps them within their share; the second gives up half, and is false
 * if there are none. */
void lf_totals_fit(lf_store *store);
bool lf_totals_thin(lf_store *store);

void lf_totals_each_stack(lf_store *store, lf_table_action *act);

/* The wall time is that of the state lock_wait. */
void lf_totals_visit(const lf_total_table *totals, lf_sink sink);

#endif
