/* Reads the records of model/heap_record.h. Inside the store; server thread only. */
#ifndef LF_STORE_INGEST_HEAP_RECORDS_H
#define LF_STORE_INGEST_HEAP_RECORDS_H

#include "store/ingest/batch_reader.h"

/* False for a record that makes no sense. */
bool lf_heap_record_read(lf_reader *reader, lf_record_kind kind, lf_bytes content);

#endif
