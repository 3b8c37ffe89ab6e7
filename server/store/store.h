/* The store: all that was sampled, kept under a budget for as long as the process lives.
 * Server thread only. Its "now" is the watermark, the latest END time of any process. Each
 * process's batches come in order, but may be late by any time, and its open spans last until its
 * own END.
 *
 * To stay under its limit it gives up detail, oldest first, and never time. It uses at most
 * LF_STORE_MAX_BYTES however high the limit is, and that bounds every call here: none has to be
 * run in slices. */
#ifndef LF_STORE_STORE_H
#define LF_STORE_STORE_H

#include "base/status.h"
#include "model/charts.h"
#include "model/evidence_record.h"
#include "model/heap_record.h"
#include "model/lists.h"
#include "model/server_status.h"

enum { LF_STORE_MAX_BYTES = 64 << 20 };

typedef struct lf_store lf_store;

/* `budget` is the store's alone, and outlives it. NULL without memory. */
lf_store *lf_store_new(lf_budget *budget);

/* Free its recordings and streams first; profiles may outlive it. Accepts NULL. */
void lf_store_free(lf_store *store);

/* Takes one batch. A lack of memory is no error: it is counted as a loss. Empty bytes only make
 * the store obey a lowered limit.
 * LF_INVALID: either it was not a whole batch, and nothing changed; or some records made no sense,
 * were counted as LF_LOSS_UNREADABLE, and the others were taken. */
lf_status lf_store_ingest(lf_store *store, lf_bytes batch);

/* The process is gone and its last batch is in. Its spans close at its own last END, its threads
 * exit, its groups go and its findings end. Its history stays, and the pid may come again. */
void lf_store_end_process(lf_store *store, uint32_t pid);

/* With a clock, a batch that is dated in the future is counted as unreadable and dated now. */
void lf_store_set_clock(lf_store *store, lf_time (*now)(void));

typedef struct {
    lf_record_evidence record;
    uint32_t pid;
    lf_time time;
    lf_bytes operation;
    lf_bytes text;
} lf_evidence;

/* What makes findings: see analysis/findings/rules.h. A store without rules has none. */
typedef struct {
    /* After each batch, for its process; with NULL for all, once sampling has stopped. */
    void (*apply)(lf_store *store, const uint32_t *pid);

    /* For each such record that makes sense. Its `stack` is the store's id, or LF_NONE. */
    void (*on_slow_call)(lf_store *store, uint32_t pid, const lf_record_slow_call *call,
                         lf_bytes name);

    /* Likewise, as is its `origin`. */
    void (*on_evidence)(lf_store *store, const lf_evidence *evidence);

    struct lf_operations *operations; /* or NULL */
    lf_origins origins;
} lf_store_rules;

void lf_store_set_rules(lf_store *store, lf_store_rules rules);

/* Drops the data and zeroes the counters. Live threads and their rows stay, and so do the groups of
 * tasks, the heaps of the processes that live, the totals for scrapers, and the ongoing findings.
 * Open spans start again at the watermark, and recordings keep what they have. */
void lf_store_reset(lf_store *store);

/* A stall of an event loop this long is a finding. Until it is set, none is. */
void lf_store_set_blocked_after(lf_store *store, lf_time duration);
lf_time lf_store_blocked_after(const lf_store *store);

/* Sampling has stopped and its last batch is in, so nothing that was found is known to go on.
 * Say so again after a batch that came later than that. */
void lf_store_pause(lf_store *store);

/* Sampling is on again from `time`. A new store takes it to be on. */
void lf_store_resume(lf_store *store, lf_time time);

/* The latest bound of a window before which every process that is still sending has sent all. On
 * the timeline. */
lf_time lf_store_settled(const lf_store *store);

/* On the timeline; 0 before the first batch. */
lf_time lf_store_watermark(const lf_store *store);

lf_counters lf_store_counters(const lf_store *store);

/* How many there have ever been. A reset leaves it, so it never falls. */
uint64_t lf_store_findings_made(const lf_store *store, lf_finding_kind kind);

/* Gives the next finding to announce after `*seen`, which starts as 0, and moves that on. False if
 * there is none. It passes over those that came by a replay or that repeat another process's, and
 * gives a warning only once it has lasted a while. The row has no stack and no members, and its
 * text is valid until the store changes. */
bool lf_store_next_finding(const lf_store *store, uint64_t *seen, lf_finding_row *finding);

/* Whether a Python frame that the store has names exactly this file. */
bool lf_store_names_file(const lf_store *store, const char *file);

/* Passes on the history as batches for `lf_store_ingest` of another store, which may have data of
 * its own, and may take other batches in between. They hold the weights, the timeline, the
 * counters and the findings that are over; and no live state: each process must tell the other
 * store of its threads, spans, groups and findings anew. So end the processes that will not. The
 * newest data goes first, so it may be cut short. A batch has about `size` bytes, and one stack
 * more at most. `take` returns false to stop, and must not call this store. LF_NO_MEMORY: `budget`
 * had no room for a batch. LF_SYSTEM: it was stopped. */
typedef bool lf_batch_taker(void *context, lf_bytes batch);
lf_status lf_store_replay(lf_store *store, size_t size, lf_budget *budget, lf_batch_taker *take,
                          void *context);

#endif
