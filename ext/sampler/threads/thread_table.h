/* The threads that the sampler knows. For whoever holds the sampler's lock.
 *
 *   threads:  | active: looked at on every tick | idle: parked for long |
 *             0                              active                  count
 *
 * A move or a removal swaps entries. It is safe within a loop that goes down through the active
 * threads, and waking is safe within one that goes up through the idle threads. */
#ifndef LF_SAMPLER_THREADS_THREAD_TABLE_H
#define LF_SAMPLER_THREADS_THREAD_TABLE_H

#include "os/perf.h"
#include "os/thread_info.h"
#include "os/timer.h"
#include "sampler/accounting/ledger.h"
#include "sampler/detectors/deadlocks/deadlocks.h"
#include "sampler/detectors/stalls/stalls.h"

typedef struct lf_sampled_thread {
    union {
        lf_thread_view view;
        struct {
            int tid;
            uint32_t id;
            lf_py_thread python;
            int64_t still_ns;
            lf_record_activity row;
            lf_time row_seen;
        };
    };
    struct lf_sampled_thread *next; /* with the same hash, or among the departed */
    size_t index;
    bool gone;

    lf_account account;
    lf_task_schedule schedule; /* at the last settlement */

    /* Its timer: see pace.h. */
    lf_timer timer;
    lf_timer glimpse_timer;
    bool refused_timer;
    bool young;
    int64_t asleep_ns;    /* its clock when it was last seen asleep */
    int64_t lead_ns;      /* how far its samples' weights are ahead of its clock */
    int64_t unticked_ns;  /* its clock less its ticks, as far as that is accounted for */
    int64_t switching_ns; /* the most that its recent wake-ups can have cost */
    int64_t youth_ends_ns;
    int64_t last_cost_ns;
    int64_t last_cpu_ns, last_ticked_ns; /* its clock and its tick clock at its last sample */
    lf_time period;

    /* Its perf timer: see fine.h. */
    struct {
        int perf;
        unsigned samples; /* since the last draw */
        bool was_refused;
        int64_t offered_ns; /* its clock, from which it earns one */
        int64_t period_ns;
        int64_t next_period_ns, drawn_ns; /* a period that no sample has had yet; or 0 */
        int64_t carried_ns;               /* time in user mode that the next has beyond that */
    } fine;

    /* Its last sample, and its last sleep: see calm.h. */
    struct {
        lf_time sampled, steady_from, awake_from;
        lf_time held_up; /* its longest recent wait for a CPU */
        int64_t cpu_ns;
        uint64_t step;
        uint32_t sleeps;
    } run;
    uint64_t place;

    int64_t idle_owed_ns; /* its part of the watch's, while it is idle */

    /* Its row in the thread list: see rows.h. */
    bool row_due;
    bool has_run; /* since its name was read */
    bool has_stand_in_name;
    uint64_t name_hash;

    lf_time native_until;
    bool dump_due;

    struct lf_thread_tasks tasks;
    struct lf_thread_stalls stalls;
    struct lf_thread_deadlocks deadlocks;

    /* The best state that the current census has found for it. */
    uint64_t census;
    int rank;
    lf_py_thread found;
} lf_sampled_thread;

enum { LF_THREAD_TABLE_BUCKETS = 1024 };

/* Starts as `{.list.budget = budget}`. */
typedef struct {
    lf_sampler_view *view;
    lf_buffer list;
    size_t count;
    size_t active;
    lf_sampled_thread *departed; /* removed, but the store has still to hear of it */
    lf_sampled_thread *buckets[LF_THREAD_TABLE_BUCKETS];
} lf_thread_table;

static inline lf_sampled_thread *lf_thread_table_at(const lf_thread_table *thread_table,
                                                    size_t index) {
    return ((lf_sampled_thread **)thread_table->list.data)[index];
}

lf_sampled_thread *lf_thread_table_find(const lf_thread_table *thread_table, int tid);

/* A new active thread with no timer, or NULL without memory. */
lf_sampled_thread *lf_thread_table_add(lf_thread_table *thread_table, int tid);

void lf_thread_table_wake(lf_thread_table *thread_table, lf_sampled_thread *thread);
void lf_thread_table_idle(lf_thread_table *thread_table, lf_sampled_thread *thread);

/* Takes the thread off the thread table. The caller then frees it with `lf_free`. */
void lf_thread_table_remove(lf_thread_table *thread_table, lf_sampled_thread *thread);

#endif
