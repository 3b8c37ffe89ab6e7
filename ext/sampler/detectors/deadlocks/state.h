/* What the parts of this folder share.
 *
 *   stands still -> examined: a waiter -> searched from -> searched from again, with guesses
 *
 * A waiter lasts until its thread runs. So what it holds cannot change, and a new cycle must pass
 * through a new waiter. */
#ifndef LF_SAMPLER_DETECTORS_DEADLOCKS_STATE_H
#define LF_SAMPLER_DETECTORS_DEADLOCKS_STATE_H

#include "python/locks/locks.h"
#include "sampler/state.h"

#define LF_SUSPECT_AFTER (2 * LF_SECOND)
#define LF_GUESS_AFTER (5 * LF_SECOND)

typedef enum { LF_SEARCH_NONE, LF_SEARCH_KNOWN, LF_SEARCH_GUESSED } lf_search;

typedef struct lf_waiter {
    int64_t cpu_ns; /* its thread's clock */
    lf_time since;
    lf_py_wait wait;
    lf_address mutex; /* the native one that it waits for instead, or 0 */
    bool holds_gil;
    bool is_in_cycle;
    lf_search searched; /* the widest so far */
    uint64_t visit;     /* the last search that came by */
    size_t claim_count;
    lf_py_claim claims[];
} lf_waiter;

typedef struct lf_cycle {
    struct lf_cycle *next;
    lf_record_deadlock record;
    size_t count;
    struct {
        lf_sampled_thread *thread; /* it has a waiter, unless it waits for the GIL */
        lf_bond bond;
    } members[LF_MAX_MEMBERS];
} lf_cycle;

typedef struct lf_deadlocks {
    lf_cycle *cycles;
    uint64_t last_id, searches;
    size_t turn; /* where on the thread table the work goes on */
    lf_time checked;
    lf_time due;     /* no thread needs any work before then */
    uint64_t notice; /* a line at which a thread was found to wait for a notice, and no lock */
} lf_deadlocks;

/* Whether some other thread could be what it waits for. */
static inline bool lf_waiter_is_blocked(const lf_waiter *waiter) {
    return waiter->wait.kind || waiter->mutex;
}

/* --- waiters.c --- */

/* Gives a still thread its waiter, unless it has run meanwhile. False without memory. */
bool lf_waiter_examine(lf_sampler_state *watch, lf_sampled_thread *thread,
                       lf_py_lock_reader *reader);

bool lf_waiter_has_run(const lf_sampled_thread *thread);

/* The thread that its mutex, RLock or join names at this moment, or NULL. */
lf_sampled_thread *lf_waiter_owner(const lf_sampler_state *watch, const lf_waiter *waiter);

/* --- cycles.c --- */

/* Fills in the members of a cycle through `start`, and when it began. False if there is none. */
bool lf_cycle_find(lf_sampler_state *watch, lf_sampled_thread *start, lf_search kind,
                   lf_cycle *cycle);

#endif
