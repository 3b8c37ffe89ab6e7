/* The record of a batch (model/record.h) in which a sampler tells the rules what it has seen and
 * the history cannot hold. The rules in analysis/findings judge it. Callable anywhere. */
#ifndef LF_MODEL_EVIDENCE_RECORD_H
#define LF_MODEL_EVIDENCE_RECORD_H

#include "model/finding_kinds.h"
#include "model/record.h"

/* The tail is an operation's name or nothing, a zero byte, and a text.
 *
 *   kind        repeated_query                    lock_contention
 *   one for     a call that ran one query often   a lock and its holder's stack, in each batch
 *   text        the query, without its values     the lock's name
 *   count       how often the call ran it         how many threads waited at once, at most
 *   duration    the time of those runs            the waiters' time, summed
 *   stack       where it was run                  where the holder was
 *   origin      none                              where the holder took the lock
 *   arrivals    0                                 the waits that began since the last batch */
typedef struct {
    lf_time duration;
    uint32_t kind;   /* lf_finding_kind */
    uint32_t thread; /* of `stack`, or LF_NO_THREAD */
    uint32_t stack;  /* these two may be LF_NO_STACK */
    uint32_t origin;
    uint32_t count;
    uint32_t arrivals;
} lf_record_evidence;

#endif
