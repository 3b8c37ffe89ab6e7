/* All that the profiler knows of its workers: what they are to do, and how to get their batches.
 * cluster/hub.c fills the table in. On the server thread, or while it is paused. */
#ifndef LF_PROFILER_WORKERS_H
#define LF_PROFILER_WORKERS_H

#include "base/clock.h"
#include "model/sampler_ops.h"

/* What the owner wants of every worker's sampler. */
typedef struct {
    lf_time until; /* of a start: when it ends by itself, or LF_NEVER; otherwise 0 */
    uint32_t hz;
    uint8_t sampling;
    uint8_t native;
    uint8_t is_watched; /* by a stream */
    uint8_t heap;
} lf_desired_state;

static inline lf_sampling lf_desired_sampling(const lf_desired_state *desired) {
    return (lf_sampling){desired->hz, desired->native, desired->heap};
}

struct lf_hub;

typedef struct {
    /* Begins a round of requests, and numbers the workers from 0 until it ends. Returns how many
     * there are. `pid` names one, or is 0 if it cannot be asked. */
    uint32_t (*begin_round)(struct lf_hub *hub);
    uint32_t (*pid)(const struct lf_hub *hub, uint32_t worker);
    void (*end_round)(struct lf_hub *hub);

    /* Asks for a batch of all up to now. The batch goes to `lf_profiler_take` as it comes, unless
     * it has a listing or a dump: that is held, and nothing more is read from the worker. */
    void (*request)(struct lf_hub *hub, uint32_t worker, lf_wanted wanted);

    /* When the last request runs out, or 0 once none is open. `wait` sleeps until then at most. */
    lf_time (*deadline)(const struct lf_hub *hub);
    void (*wait)(struct lf_hub *hub);

    /* Ends the request, and returns its held batch if any, which lasts until the hub next reads.
     * A worker that has not answered counts as silent, and is not asked again until it has. */
    lf_bytes (*finish_request)(struct lf_hub *hub, uint32_t worker);

    /* The sum of the workers' own, as of their last batches. */
    double (*cpu_share)(const struct lf_hub *hub);
} lf_worker_ops;

#endif
