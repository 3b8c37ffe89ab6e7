/* The store: all that was sampled, kept under a budget for as long as the process lives.
 * Server thread only. It reads no clock: its "now" is the watermark, the latest END time.
 *
 * To stay under its limit it gives up detail, oldest first, and never time. It uses at most
 * LF_STORE_MAX_BYTES however high the limit is, and that bounds every call here: none has to be
 * run in slices. */
#ifndef LF_STORE_STORE_H
#define LF_STORE_STORE_H

#include "base/status.h"
#include "store/record.h"

enum { LF_STORE_MAX_BYTES = 64 << 20 };

typedef struct lf_store lf_store;

/* Since the last reset. */
typedef struct {
    uint64_t samples;
    uint64_t lost[LF_LOSS_COUNT];
} lf_counters;

/* `budget` is the store's alone, and outlives it. NULL without memory. */
lf_store *lf_store_new(lf_budget *budget);

/* Free its recordings and streams first; profiles may outlive it. Accepts NULL. */
void lf_store_free(lf_store *store);

/* Takes one batch. A lack of memory is no error: it is counted as a loss. Empty bytes only make
 * the store obey a lowered limit.
 * LF_INVALID: either it was not a whole batch, and nothing changed; or some records made no sense,
 * were counted as LF_LOSS_UNREADABLE, and the others were taken. */
lf_status lf_store_ingest(lf_store *store, lf_bytes batch);

/* Drops the data and zeroes the counters. Live threads and their rows stay, and so do the groups of
 * tasks and the ongoing findings. Open spans start again at the watermark, and recordings keep what
 * they have. */
void lf_store_reset(lf_store *store);

/* A step that holds a loop this long is a finding. 0 sets the default. */
void lf_store_set_blocked_after(lf_store *store, lf_time duration);
lf_time lf_store_blocked_after(const lf_store *store);

/* Sampling has stopped and its last batch is in, so no step or deadlock is known to go on. */
void lf_store_note_stop(lf_store *store);

/* On the timeline; 0 before the first batch. */
lf_time lf_store_watermark(const lf_store *store);

lf_counters lf_store_counters(const lf_store *store);

#endif
