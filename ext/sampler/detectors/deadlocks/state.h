/* What the parts of this folder share.
 *
 *   long asleep -> examined: a waiter -> searched from -> searched from again, with guesses
 *
 * A waiter lasts until its thread runs. So what it holds cannot change, and a new cycle must pass
 * through a new waiter. */
#ifndef LF_SAMPLER_DETECTORS_DEADLOCKS_STATE_H
#define LF_SAMPLER_DETECTORS_DEADLOCKS_STATE_H

#include "python/locks/locks.h"
#include "sampler/detectors/deadlocks/deadlocks.h"

#define LF_SUSPECT_AFTER (2 * LF_SECOND)
#define LF_GUESS_AFTER (5 * LF_SECOND)

typedef enum { LF_SEARCH_NONE, LF_SEARCH_KNOWN, LF_SEARCH_GUESSED } lf_search_depth;

typedef struct lf_lock_waiter {
    int64_t cpu_ns; /* its thread's clock */
    lf_time since;
    lf_py_wait wait; /* as for `lf_lock_owner`; zeros if no thread can be what it waits for */
    bool holds_gil;
    bool is_in_cycle;
    lf_search_depth searched; /* the widest so far */
    uint64_t visit;           /* the last search that came by */
    size_t held_count;
    lf_py_held_lock held[];
} lf_lock_waiter;

typedef struct lf_cycle {
    struct lf_cycle *next;
    lf_record_deadlock record;
    size_t count;
    struct {
        const lf_shared_thread *thread; /* it has a waiter, unless it waits for the GIL */
        lf_deadlock_wait waits_for;
        char lock[LF_LOCK_NAME_SIZE]; /* empty until the first report, and for what is no lock */
    } members[LF_MAX_MEMBERS];
} lf_cycle;

struct lf_deadlocks {
    const lf_shared_state *shared;
    lf_cycle *cycles;
    uint64_t last_id, searches;
    size_t next_thread; /* with which the work goes on */
    lf_time checked;
    lf_time due;            /* no thread needs any work before then */
    uint64_t harmless_line; /* a `condition_line` at which a thread was found to wait for no lock */
};

/* --- report.c --- */

/* Writes its DEADLOCK record. */
void lf_cycle_report(lf_deadlocks *deadlocks, lf_cycle *cycle);

/* --- examine.c --- */

/* Gives a sleeping thread its waiter, unless it has run meanwhile. False without memory. */
bool lf_waiter_examine(lf_deadlocks *deadlocks, const lf_shared_thread *thread,
                       lf_py_lock_reader *reader);

bool lf_waiter_has_run(const lf_shared_thread *thread);

/* --- cycles.c --- */

/* Fills in the members of a cycle through `start`, and when it began. False if there is none. */
bool lf_cycle_find(lf_deadlocks *deadlocks, const lf_shared_thread *start, lf_search_depth kind,
                   lf_cycle *cycle);

#endif
