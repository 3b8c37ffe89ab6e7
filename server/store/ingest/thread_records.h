/* Reads the records that tell what a process and its threads do, trusting nothing in them.
 * Inside the store; server thread only. */
#ifndef LF_STORE_INGEST_THREAD_RECORDS_H
#define LF_STORE_INGEST_THREAD_RECORDS_H

#include "store/ingest/batch_reader.h"

/* False if the record makes no sense, or is of another kind. */
bool lf_thread_record_read(lf_reader *reader, lf_record_kind kind, lf_bytes content);

/* After the batch's last record. */
void lf_thread_records_finish(lf_reader *reader);

/* Adds weights to the history, and to every table and subscription that follows the history. The
 * key is as the record has it. False if that has a wrong number; the weights are still added. */
bool lf_reader_book(lf_reader *self, lf_time time, lf_bucket_entry entry);

#endif
