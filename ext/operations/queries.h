/* Interns the texts of queries on the scoreboard, and adds up each call's queries. For the
 * program's threads, under the scoreboard's lock. `now_ms` is any monotonic clock. */
#ifndef LF_OPERATIONS_QUERIES_H
#define LF_OPERATIONS_QUERIES_H

#include "operations/label_pairs.h"
#include "operations/sql.h"

/* At the cap, a new text takes the entry of one that has been unused this long. */
enum { LF_QUERY_GRACE_MS = 10000 };

/* The number of the query that has been interned with this hash of its statement, or 0. */
uint16_t lf_queries_find(uint64_t statement_hash, int64_t now_ms);

/* LF_OTHER_QUERY without room. */
uint16_t lf_queries_intern(uint64_t statement_hash, const lf_stripped_sql *sql, int64_t now_ms);

/* Shows the sampler that the query runs in this context. The caller zeroes the entry when the run
 * is over. NULL, and a loss, without room: that takes thousands of queries at once. */
_Atomic uint64_t *lf_queries_post_run(uintptr_t context, uint16_t query);

/* Counts one run for each of the calls that still run. Returns the name of the innermost in which
 * the query now counts as repeated, if the sampler has not been given its stack yet; or 0. */
uint16_t lf_queries_count(const lf_labels *labels, int64_t start_ns, int64_t end_ns);

/* The sampler has that stack now. */
void lf_queries_mark_stack_taken(const lf_labels *labels);

/* Adds the call's queries to the scoreboard's totals. */
void lf_queries_end_call(lf_call_ref call);

#endif
