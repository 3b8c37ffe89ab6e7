/* The threads that the sampler knows. For this folder alone, and whoever holds the sampler's lock.
 *
 *   list:  | active: polled every time | idle: asleep for long, and checked in turn |
 *          0                      active_count                               thread_count
 *
 * A move or a removal swaps entries. It is safe within a loop that goes down through the active
 * threads, and activating is safe within one that goes up through the idle threads. */
#ifndef LF_SAMPLER_THREADS_THREAD_TABLE_H
#define LF_SAMPLER_THREADS_THREAD_TABLE_H

#include "os/thread_info.h"
#include "sampler/capture/cpu_timer.h"
#include "sampler/capture/tick_audit.h"
#include "sampler/detectors/contention/contention.h"
#include "sampler/detectors/deadlocks/deadlocks.h"
#include "sampler/detectors/stalls/stalls.h"
#include "sampler/tasks/tasks.h"
#include "sampler/threads/poll_policy.h"

/* Each member is the state of the file or module that it is named for. */
typedef struct lf_sampled_thread {
    lf_shared_thread shared;
    bool has_exited;

    struct {
        size_t index;
        struct lf_sampled_thread *next; /* in its bucket, or among those that have exited */
        struct lf_sampled_thread *older, *newer; /* a ring, which gives the order of turns */
    } table;

    struct {
        bool has_changed; /* its account, since the last batch */
        lf_time time;     /* these three are as of the last settlement */
        int64_t cpu_ns;
        lf_kernel_schedule schedule;
        lf_buffer last_sample;
    } settlement;

    struct {
        bool is_due, is_dump_due;
        bool may_be_renamed, has_fallback_name;
        uint64_t name_hash;
    } positions;

    struct {
        int64_t slept_ns; /* its clock when it was last found asleep */
        lf_timer forced;  /* for a sample that somebody is waiting for */
        lf_time audited;
        lf_audit *audit;       /* or NULL */
        bool has_biased_reads; /* in its audit: they may not be at random places */
    } poll;

    struct {
        uint64_t walk; /* the last that has found it; `found` was its best state then */
        int rank;
        lf_py_thread found;
    } discovery;

    lf_time native_until;
    lf_account account;
    lf_cpu_timer timer;
    lf_thread_history history;
    struct lf_thread_tasks tasks;
    struct lf_thread_stalls stalls;
    struct lf_thread_deadlocks deadlocks;
    struct lf_thread_contention contention;
} lf_sampled_thread;

enum { LF_THREAD_TABLE_BUCKETS = 1024 };

/* Starts as `{shared, .list.budget = budget}`. It updates the observers' list and counts. */
typedef struct {
    lf_shared_state *shared;
    lf_buffer list;
    lf_sampled_thread *turn; /* in the ring; NULL if there is none */
    lf_sampled_thread *buckets[LF_THREAD_TABLE_BUCKETS];
} lf_thread_table;

static inline lf_sampled_thread *lf_thread_table_at(const lf_thread_table *table, size_t index) {
    return ((lf_sampled_thread **)table->list.data)[index];
}

static inline bool lf_thread_table_is_active(const lf_thread_table *table,
                                             const lf_sampled_thread *thread) {
    return thread->table.index < table->shared->active_count;
}

lf_sampled_thread *lf_thread_table_find(const lf_thread_table *table, int tid);

/* A new active thread that is all zeros but for its id; or NULL without memory. */
lf_sampled_thread *lf_thread_table_add(lf_thread_table *table, int tid);

void lf_thread_table_activate(lf_thread_table *table, lf_sampled_thread *thread);
void lf_thread_table_deactivate(lf_thread_table *table, lf_sampled_thread *thread);

/* Each thread in turn, for ever. The table is not empty. */
lf_sampled_thread *lf_thread_table_next(lf_thread_table *table);

/* The caller then frees the thread with `lf_free`. */
void lf_thread_table_remove(lf_thread_table *table, lf_sampled_thread *thread);

#endif
