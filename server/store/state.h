/* The store's own state, shared by its parts. Inside the store; server thread only. */
#ifndef LF_STORE_STATE_H
#define LF_STORE_STATE_H

#include "model/stacks.h"
#include "store/retention/cull.h"
#include "store/store.h"
#include "store/tables/deadlocks.h"
#include "store/tables/findings.h"
#include "store/tables/heaps.h"
#include "store/tables/history.h"
#include "store/tables/holders.h"
#include "store/tables/labels.h"
#include "store/tables/pauses.h"
#include "store/tables/processes.h"
#include "store/tables/stalls.h"
#include "store/tables/task_groups.h"
#include "store/tables/timeline.h"
#include "store/tables/totals.h"
#include "store/tables/traces.h"

/* One thread from its first record on. It stays after its exit while weights refer to it.
 * A process's [other] is the thread with the id LF_NO_THREAD. It never exits, so a pid that comes
 * again has the same one. */
typedef struct {
    lf_row row;
    lf_thread_id id;
    uint64_t exit_number; /* 0 until the exit; being in the key, it frees the id for another */
    uint32_t name;
    bool parked;
    bool is_in_gc;          /* its open span is in the garbage collector */
    bool forgotten;         /* its weights have gone to [other] */
    lf_span span;           /* while parked; it ends at its process's last END */
    lf_trace_context trace; /* of that span */
    lf_key position;
    lf_holder holder;      /* of what it waits for */
    uint64_t holder_batch; /* the last batch that named the holder */
    lf_time since;
    lf_time first; /* no weight is dated earlier */
    lf_time last;  /* after its exit, or its process's end: none is dated later */

    /* Numbers of batches; 0 until its first POSITION. */
    uint64_t listed;
    uint64_t changed;

    lf_time busy; /* a query's scratch, so that any number of threads can be ranked */
} lf_thread_entry;

typedef struct {
    uint32_t index;
    uint32_t pid;
} lf_live_thread;

struct lf_store {
    lf_budget *budget;
    lf_stacks stacks;
    lf_label_table labels;
    lf_table processes;
    lf_table threads;
    lf_array live; /* lf_live_thread: those that have not exited, but for [other], oldest first */
    lf_groups groups;
    lf_stall_table stalls;
    lf_array deadlocks; /* lf_deadlock; empty between batches */
    lf_findings findings;
    lf_time blocked_after;
    struct lf_subscription *subscriptions;
    lf_counters counters;
    uint64_t batches;
    uint64_t exits;
    unsigned sources;     /* a bit for each lf_weight_source that has ever had weights */
    bool has_gc;          /* it has ever seen a [gc] frame */
    bool has_had_process; /* the store has had data of some process */
    uint32_t sole_pid;    /* of the only process so far; 0 once there have been two */

    lf_time (*clock)(void);
    lf_store_rules rules;

    lf_time watermark;
    lf_time origin;   /* the earliest time that is kept */
    lf_time reset_at; /* or 0 */
    lf_time next_ageing;
    lf_time next_compaction; /* holds off a compaction that has just been tried in vain */
    lf_time next_label_eviction;
    lf_time pruned_until[LF_PRUNINGS];
    bool is_stopped;
    lf_array pauses;          /* lf_pause, in order */
    lf_array heaps;           /* lf_heap */
    lf_weight heap_threshold; /* see tables/heaps.h */
    lf_time heap_thinned_at;
    lf_traces traces;
    lf_total_table totals;
    lf_timeline timeline;
    lf_history history;
};

/* Lets the rules see that process (NULL: all), and ends the findings that they do not renew. */
void lf_store_apply_rules(lf_store *store, const uint32_t *pid);

/* The bytes in that many sixteenths of what the store may use. */
static inline size_t lf_store_sixteenths(const lf_store *store, size_t count) {
    size_t limit = store->budget->limit;
    return (limit < LF_STORE_MAX_BYTES ? limit : LF_STORE_MAX_BYTES) / 16 * count;
}

static inline lf_thread_entry *lf_store_thread(const lf_store *store, uint32_t index) {
    return lf_table_at(&store->threads, index);
}

static inline uint32_t lf_store_live(const lf_store *store, uint32_t position) {
    return ((lf_live_thread *)lf_array_at(&store->live, position))->index;
}

static inline lf_thread_entry *lf_store_live_thread(const lf_store *store, uint32_t position) {
    return lf_store_thread(store, lf_store_live(store, position));
}

/* While there has been only one process, even LF_OTHER_THREAD is known to be its. */
static inline uint32_t lf_store_pid_of(const lf_store *store, uint32_t thread) {
    return thread == LF_OTHER_THREAD ? store->sole_pid : lf_store_thread(store, thread)->id.pid;
}

/* `wanted` is 0 for any. */
static inline bool lf_pid_passes(uint32_t wanted, uint32_t pid) {
    return !wanted || pid == wanted;
}

/* The thread has a weight dated `time`, so its past and the store's reach back that far. */
static inline void lf_store_extend_past(lf_store *store, uint32_t thread, lf_time time) {
    lf_thread_entry *entry = lf_store_thread(store, thread);
    entry->first = lf_time_min(entry->first, time);
    store->origin = lf_time_min(store->origin, time);
}

/* Caps a sample in the mean weight: one long system call says nothing of the sampling rate. */
#define LF_HEAVIEST_SAMPLE (50 * LF_MILLISECOND)

/* Updates the mean weight of a sample with some that weigh `each`, and `cpu` in all (positive). */
static inline void lf_store_update_mean_weight(lf_store *store, double cpu, double each) {
    lf_counters *counters = &store->counters;
    counters->sampled_cpu += cpu;
    counters->cpu_per_sample += (each - counters->cpu_per_sample) * cpu / counters->sampled_cpu;
}

/* Counts the history's spills since there were `before` as losses, and invalidates the feeds if
 * any. */
void lf_store_count_spills(lf_store *store, uint64_t before);

/* The index of a thread that has not exited, or LF_NONE if there is none, or no room for one. */
uint32_t lf_store_find_thread(const lf_store *store, lf_thread_id id);
uint32_t lf_store_intern_thread(lf_store *store, lf_thread_id id);
uint32_t lf_store_intern_exited(lf_store *store, lf_thread_id id, uint64_t exit_number);

/* The [other] of that process, or failing that LF_OTHER_THREAD. */
uint32_t lf_store_other(const lf_store *store, uint32_t pid);

/* Its name is valid until the next change, and `since` is in Unix time. */
lf_thread_row lf_store_thread_row(const lf_store *store, uint32_t index, lf_time skew);
const char *lf_store_thread_name(const lf_store *store, uint32_t index);

/* The parts of the open spans in a window. */
void lf_store_visit_open(const lf_store *store, lf_time from, lf_time to, lf_sink sink);

#endif
