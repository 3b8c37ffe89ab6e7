/* Reads the records from which the rules make findings: STALL, SLOW_CALL, DEADLOCK, HOLDER and
 * EVIDENCE. Inside the store; server thread only. */
#ifndef LF_STORE_INGEST_EVIDENCE_RECORDS_H
#define LF_STORE_INGEST_EVIDENCE_RECORDS_H

#include "store/ingest/batch_reader.h"

/* False for a record that makes no sense. */
bool lf_evidence_record_read(lf_reader *reader, lf_record_kind kind, lf_bytes content);

#endif
