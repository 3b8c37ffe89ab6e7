/* What is known of operations: how many calls each name had and how long they took, and the slowest
 * calls with their own samples. It learns all from the batches, of any number of processes.
 * Server thread only. Its "now" is the latest END time. */
#ifndef LF_STORE_OPERATIONS_OPERATIONS_H
#define LF_STORE_OPERATIONS_OPERATIONS_H

#include "model/operation_table.h"
#include "store/query/query.h"

typedef struct lf_operations lf_operations;

/* `budget` is its alone, and outlives it. 256 KiB will do, and 4 MiB is plenty. It obeys a lowered
 * limit at the next batch. NULL without memory. */
lf_operations *lf_operations_new(lf_budget *budget);

/* Accepts NULL. Tables and profiles may outlive it. */
void lf_operations_free(lf_operations *operations);

/* Takes one batch, and trusts nothing in it. Anything but a whole batch is passed over. */
void lf_operations_ingest(lf_operations *operations, lf_bytes batch);

/* With a clock, a batch that is dated in the future is dated now. */
void lf_operations_set_clock(lf_operations *operations, lf_time (*now)(void));

/* Drops the counts, and the calls that are over. */
void lf_operations_reset(lf_operations *operations);

/* The process's calls end at its last END. Its history stays, and the pid may come again. */
void lf_operations_end_process(lf_operations *operations, uint32_t pid);

/* As `lf_store_replay`: passes on the counts, and then the kept calls with their samples, as
 * batches for `lf_operations_ingest` of the process that takes over. A store passes over them. */
lf_status lf_operations_replay(lf_operations *operations, size_t size, lf_budget *budget,
                               lf_batch_taker *take, void *context);

/* Counts and samples that found no room since the last reset: a loss to the memory limit. */
uint64_t lf_operations_lost(const lf_operations *operations);

/* Of the query, only the window counts. A `pid` of 0 is every process. NULL without memory. */
lf_operation_table *lf_operations_table(lf_operations *operations, const lf_query *query,
                                        uint32_t pid, lf_budget *budget);

/* Accepts NULL. */
void lf_operation_table_free(lf_operation_table *table);

/* The profile of one call, from its start to its end: the query's window is ignored.
 * LF_INVALID: no such call is kept. */
lf_status lf_operations_profile(lf_operations *operations, uint64_t id, const lf_query *query,
                                lf_budget *budget, lf_profile **profile);

/* The id of the longest kept call in that OpenTelemetry trace, or 0. */
uint64_t lf_operations_call_of_trace(const lf_operations *operations, const uint8_t trace_id[16]);

#endif
