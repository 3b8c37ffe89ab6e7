/* Where tasks spend their time. A location is a chain, a thread and labels. It gathers time until
 * that is flushed into a batch. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_LOCATIONS_H
#define LF_SAMPLER_TASKS_LOCATIONS_H

#include "sampler/accounting/chains.h"
#include "sampler/shared/shared_state.h"

typedef enum {
    LF_LOCATION_EXACT,
    LF_LOCATION_RUNNING,   /* somewhere below the chain's last frame: CPU samples say where */
    LF_LOCATION_UNSTARTED, /* a greenlet that has never run, which weighs nothing */
} lf_location_kind;

typedef struct {
    uint32_t chain;
    uint32_t thread;
    uint32_t kind;
    lf_labels labels; /* see `lf_location_labels` */
} lf_location_key;

typedef struct {
    lf_row row; /* its `mark` is scratch */
    lf_location_key key;

    /* How many tasks the last scan left here. The hot ones keep their own time, and are not among
     * the `listed`. `nested_tasks` counts those that are here once their chain is put under their
     * waiters'. `awaiting` counts those whose wait is wall time of their operation. */
    uint32_t listed, omitted, nested_tasks, awaiting;

    lf_time flat, nested, awaits; /* not flushed yet */
} lf_location;

enum { LF_OVERFLOW_LOCATION = 0, LF_RECENT_SAMPLES = 128 };

typedef struct {
    lf_time time;
    uint32_t chain, thread;
    lf_labels labels;
} lf_task_sample;

typedef struct {
    const lf_shared_state *shared;
    lf_table table;
    lf_chains chains;
    lf_task_sample recent[LF_RECENT_SAMPLES]; /* a ring of the CPU samples that were in a task */
    uint64_t recent_count, recent_flushed;
    lf_time counted_from;
    int64_t sample_count; /* since then, kept or not */
    bool has_many_samples;
    size_t compacted_size; /* in locations and nodes */
} lf_locations;

/* False without memory. Release it even then. */
bool lf_locations_init(lf_locations *locations, const lf_shared_state *shared, lf_budget *budget);
void lf_locations_release(lf_locations *locations);

static inline lf_location *lf_location_at(const lf_locations *locations, uint32_t index) {
    return lf_table_at(&locations->table, index);
}

/* Without room, that of `[overflow]`. */
uint32_t lf_location_intern(lf_locations *locations, lf_location_key key);

/* The labels without their calls and trace, so that thousands of calls that wait alike share a
 * location. A request whose route is still to come keeps its call. */
lf_labels lf_location_labels(const lf_labels *labels);

/* Keeps the thread's stack, which may be a task's, to tell where a running task is. */
void lf_locations_on_stack(lf_locations *locations, const lf_shared_thread *thread,
                           const lf_stack *stack, bool is_sample);

/* The whole chain of a running task, whose outermost frame is `root`, if its thread's last stack is
 * of the present step; or LF_NONE. Unless `labels` is NULL, it gets those of that chain. Accepts a
 * NULL thread. */
uint32_t lf_locations_running_chain(lf_locations *locations, const lf_shared_thread *thread,
                                    uint32_t root, lf_labels *labels);

/* Writes the gathered time into the batch, spread evenly between two moments. */
void lf_locations_flush(lf_locations *locations, lf_time from, lf_time to);

/* When there are many, drops the locations and chains that nothing refers to. */
void lf_locations_compact(lf_locations *locations, lf_references *references, void *owner);

#endif
