/* Reads the CENSUS, GROUP and TASK records of a batch. They are checked as they come, and used once
 * the whole batch has been read: only then is it known which groups are the largest.
 * Inside the store; server thread only. */
#ifndef LF_STORE_INGEST_TASK_RECORDS_H
#define LF_STORE_INGEST_TASK_RECORDS_H

#include "store/ingest/batch_reader.h"

/* Before any of a batch's records is read: a full store may cost groups their stacks, but should
 * not cost them their counts. */
void lf_census_prepare(lf_reader *reader);

/* Both are false for a record that makes no sense. `rest` is the records after the CENSUS. */
bool lf_census_begin(lf_reader *reader, lf_bytes content, lf_bytes rest);
bool lf_census_check(lf_reader *reader, lf_record_kind kind, lf_bytes content);

/* Makes the batch's live census, if it has one, the store's. */
void lf_census_keep(lf_reader *reader);

/* Goes through about the `most` largest groups of a census. Stacks are the store's ids. */
typedef struct {
    const lf_reader *reader;
    lf_bytes rest;
    lf_cull cull;
    size_t left_out;
} lf_group_walk;
lf_group_walk lf_census_groups(const lf_reader *reader, const lf_census *census, size_t most);
bool lf_census_next_group(lf_group_walk *walk, lf_group_row *group);

/* A TASK record as a row, with its tail as it is in the batch. */
typedef struct {
    lf_task_row row; /* without `name` and `first_waiter`; its `id` is 0 if it made no sense */
    lf_bytes waiters;
    lf_bytes name;
} lf_parsed_task;

/* Takes the next task off the front of `rest`, which starts as a census's `records`. */
bool lf_census_next_task(const lf_reader *reader, lf_bytes *rest, lf_parsed_task *task);

#endif
