/* Interns the keys and values of labels on the scoreboard, as numbered pairs. For the program's
 * threads, under the scoreboard's lock. `now_ms` is any monotonic clock.
 *
 * Their number is capped. At a cap, a new pair takes the entry of the one that has been unused for
 * longest, so a flood of names does not shut out those that come after it. */
#ifndef LF_OPERATIONS_LABEL_PAIRS_H
#define LF_OPERATIONS_LABEL_PAIRS_H

#include "scoreboard/scoreboard.h"

/* An unused pair keeps its entry this long, for the samples that are still on their way. */
enum { LF_PAIR_GRACE_MS = 1250 };

extern lf_scoreboard lf_the_scoreboard;

/* Marks the scoreboard as used, so that the sampler reads labels from now on. Interning does it
 * too. */
void lf_pairs_prepare(void);

/* The pair of this key and value, which may be any bytes; no key at all is `operation`. What is too
 * long is cut, with an ellipsis, and what finds no room is `[other]`. Hold it before unlocking. */
uint16_t lf_pairs_intern(lf_bytes key, lf_bytes value, int64_t now_ms);

/* The same for the name of a job. Each test of a suite has a new one, and that is no flood. */
uint16_t lf_pairs_intern_job(lf_bytes name, int64_t now_ms);

/* A call of this name begins. Once any is no job, the name is no job's. */
void lf_pairs_mark_used(uint16_t name, bool is_job);

/* A pair that is held keeps its entry. Both pass over 0. */
void lf_pairs_hold(uint16_t pair);
void lf_pairs_release(uint16_t pair, int64_t now_ms);

/* Replaces the label with the pair's key, or adds it. There is always room for an operation. */
void lf_pairs_apply(lf_labels *labels, uint16_t pair);

#endif
