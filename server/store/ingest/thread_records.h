/* Reads the records that tell what a process and its threads do, trusting nothing in them.
 * Inside the store; server thread only. */
#ifndef LF_STORE_INGEST_THREAD_RECORDS_H
#define LF_STORE_INGEST_THREAD_RECORDS_H

#include "store/ingest/batch_reader.h"

/* False if the record makes no sense, or is of another kind. */
bool lf_activity_read(lf_reader *reader, lf_record_kind kind, lf_bytes content);

/* When the batch has been through. */
void lf_activity_finish(lf_reader *reader);

/* Adds a row to the history, and tells all that follow it. `thread` and `labels` are as the record
 * has them, and the rest of the key is the store's. */
void lf_reader_book(lf_reader *self, lf_time time, uint32_t thread, uint32_t labels,
                    lf_bucket_entry entry);

#endif
