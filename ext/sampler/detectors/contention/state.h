/* What the files of this folder share. */
#ifndef LF_SAMPLER_DETECTORS_CONTENTION_STATE_H
#define LF_SAMPLER_DETECTORS_CONTENTION_STATE_H

#include "base/table.h"
#include "sampler/detectors/contention/contention.h"

/* Where a holder was. Its numbers are those of the present batch. */
typedef struct {
    lf_record_activity activity;
    uint32_t origin;
} lf_holder_place;

/* A lock that threads wait for, or have lately. */
typedef struct {
    lf_row row;
    lf_address address; /* the key */
    lf_py_wait wait;

    uint32_t waiters;
    uint32_t newcomers;              /* the waiters that have come since the last weighing */
    uint32_t arrivals, most_waiters; /* in this batch */
    uint16_t operation;              /* the name of one that a waiter is in, as a pair; or 0 */
    lf_time changed;                 /* when a waiter last came or left */
    lf_time next_search;             /* after one that has found no holder */

    int holder;            /* at the last weighing; or 0 */
    int64_t holder_cpu_ns; /* its clock then, if it slept; or -1 */
    bool has_place;
    lf_holder_place place;
    lf_time waited; /* for the holder at `place`, and not yet written */
    lf_time owed;   /* while the lock changed hands: it goes to the next holder */

    bool is_named;
    char name[LF_LOCK_NAME_SIZE];
} lf_contended_lock;

enum { LF_KNOWN_WAITS = 256 };

struct lf_contention {
    const lf_shared_state *shared;
    lf_table locks;
    uint32_t next_lock; /* where a weighing that ran out of time goes on */
    bool has_holders;
    lf_py_lock_reader *reader; /* made when it is first needed */

    uint64_t lockless_waits[LF_KNOWN_WAITS]; /* hashes of waits that were for no lock */
    lf_time forgotten;                       /* when those were last cleared */

    lf_time accounted, next_weighing;
    int64_t cost_ns;     /* of a weighing, smoothed */
    int64_t deadline_ns; /* of the present one, on our CPU clock */
};

static inline lf_contended_lock *lf_contended_lock_at(const lf_contention *self, uint32_t index) {
    return lf_table_at(&self->locks, index);
}

/* --- holders.c --- */

bool lf_contention_is_out_of_time(const lf_contention *self);

/* The thread that holds it now, or NULL. `place` is where that is. */
const lf_shared_thread *lf_holder_find(lf_contention *self, lf_contended_lock *lock,
                                       lf_holder_place *place);

/* Reads where the thread is. */
lf_record_activity lf_holder_activity(const lf_contention *self, const lf_shared_thread *thread);

#endif
