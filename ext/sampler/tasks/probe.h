/* Finds where some tasks are now. A task can move while it is read, so a result counts only if a
 * second read agrees, if it is the same as the last time, or if the task's thread slept throughout.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_PROBE_H
#define LF_SAMPLER_TASKS_PROBE_H

#include "python/tasks/tasks.h"
#include "sampler/tasks/locations.h"

typedef struct {
    lf_py_task task; /* its address and kind are given */

    /* These two are given as the last probe of the task left them, or as 0 and LF_NONE. */
    uint32_t fingerprint;
    uint32_t location; /* LF_NONE if it has ended */

    bool is_consistent; /* if not, its location is `[unsampled]` */
    lf_labels labels;
} lf_task_probe;

enum { LF_CACHED_CHAINS = 128, LF_CACHED_OWNERS = 16 };

/* Its caches are valid only briefly, so make a new prober for each poll or scan. */
typedef struct {
    lf_locations *locations;
    lf_py_task_reader *reader;

    struct {
        uint64_t hash;
        uint32_t chain;
    } chains[LF_CACHED_CHAINS];
    struct {
        lf_address owner;
        const lf_shared_thread *thread;
    } owners[LF_CACHED_OWNERS];
    lf_location_key last_key;
    uint32_t last_location;              /* plus one */
    const lf_shared_thread *last_thread; /* whose clock was read after the last read of tasks */
    bool last_thread_slept;
} lf_task_prober;

/* At most LF_PY_TASK_BLOCK of them. */
void lf_task_prober_run(lf_task_prober *prober, lf_task_probe *probes, size_t count);

#endif
