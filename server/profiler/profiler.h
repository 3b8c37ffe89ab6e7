/* The sampler and the store as one: who wants sampling on, when batches are collected, and how the
 * memory limit is divided. On the server thread, or while it is paused. */
#ifndef LF_PROFILER_PROFILER_H
#define LF_PROFILER_PROFILER_H

#include "base/poll_set.h"
#include "cluster/hub.h"
#include "formats/json/status.h"
#include "model/problem.h"
#include "server.h"
#include "store/operations/operations.h"
#include "store/query/query.h"

enum { LF_MAX_WAITS = 16 };

/* A request for the next so many seconds. */
typedef struct {
    lf_recording *recording; /* NULL in a free slot */
    lf_time until;
    lf_wanted wanted;    /* of the batches at its two ends */
    bool keeps_sampling; /* until someone says stop */
} lf_wait;

typedef struct {
    lf_server_config config;
    lf_budget store_budget;
    lf_budget operations_budget;
    lf_budget answer_budget; /* profiles and streams, which take what they can get */
    lf_budget client_budget; /* connections and small replies, which those must not starve */
    size_t written_off;
    lf_store *store;
    lf_operations *operations;

    lf_process_row self;
    lf_process_table processes;
    lf_hub *hub; /* or NULL, if it has no workers to expect */
    bool afresh; /* the sampler's last batch went to another process */

    /* It samples while it has been started, or a wait keeps it sampling. */
    atomic_bool sampling; /* any thread may read this */
    bool started;
    lf_time started_until; /* or LF_NEVER */
    bool is_stop_noted;
    lf_wait waits[LF_MAX_WAITS];

    unsigned watchers; /* open streams */
    uint64_t edition;  /* grows whenever they are due a message */
    lf_time ticked_at;
    bool is_quiet; /* the sampler, at the last tick */
} lf_profiler;

lf_status lf_profiler_init(lf_profiler *profiler, const lf_server_config *config);

/* Its waits and streams must be gone. */
void lf_profiler_destroy(lf_profiler *profiler);

void lf_profiler_configure(lf_profiler *profiler, lf_server_settings settings);

/* Moves memory that a library will never free off the client budget, and onto the whole. */
void lf_profiler_write_off(lf_profiler *profiler, size_t size);

/* `duration` may be LF_NEVER. */
bool lf_profiler_start(lf_profiler *profiler, unsigned hz, bool native, lf_time duration,
                       lf_problem *problem);
void lf_profiler_stop(lf_profiler *profiler);
void lf_profiler_reset(lf_profiler *profiler);

/* What a profile in that mode needs to be whole. */
lf_wanted lf_wanted_for(lf_mode mode);

/* What keeps a stream's lists current. While sampling, the threads are so anyway. */
#define LF_WANTED_BY_STREAMS ((lf_wanted){.threads = true, .tasks = LF_TASKS_IF_CHEAP})
#define LF_WANTED_NOTHING ((lf_wanted){0})

/* How often a sampler's batch is taken unasked, or LF_NEVER; and what it should then hold. */
lf_time lf_tick_interval(bool sampling, bool is_watched);
lf_wanted lf_tick_wanted(bool sampling, bool is_watched);

/* What the workers are to do. */
lf_orders lf_profiler_orders(const lf_profiler *profiler);

/* Goes on from where a worker's orders left the sampler. */
void lf_profiler_take_over(lf_profiler *profiler, lf_orders orders);

/* False: see `lf_hub_new`. */
bool lf_profiler_open_hub(lf_profiler *profiler, const lf_ticket *ticket,
                          struct lf_call_queue *calls, const atomic_bool *pausing);
void lf_profiler_close_hub(lf_profiler *profiler);

/* --- gather.c: the batches of all processes. A `pid` of 0 is all. --- */

/* Takes one batch, of any process. */
void lf_profiler_take(lf_profiler *profiler, lf_bytes batch);

/* Brings the store up to now: for this process, or for the workers too, as far as they answer.
 * `wanted` has no listing. */
void lf_profiler_collect_own(lf_profiler *profiler, lf_wanted wanted);
void lf_profiler_collect(lf_profiler *profiler, lf_wanted wanted);

/* Does so too, and answers with the tasks that the query picks. NULL without memory. */
lf_task_list *lf_profiler_tasks(lf_profiler *profiler, uint32_t pid, const lf_task_query *query);

/* Likewise with the threads; with `native`, as the samplers dump them. */
lf_thread_list *lf_profiler_threads(lf_profiler *profiler, uint32_t pid, bool native);

/* Oldest first, with the latest that have ended. Valid until the next call of any function here. */
const lf_process_row *lf_profiler_processes(lf_profiler *profiler, size_t *count);

lf_server_status lf_profiler_status(lf_profiler *profiler);

/* True when clients that hold memory and do not read should be dropped early. */
bool lf_profiler_is_short_of_memory(const lf_profiler *profiler);

/* Its owner reads the recording at `until`, and ends it. */
lf_wait *lf_profiler_begin_wait(lf_profiler *profiler, const lf_query *query, lf_time duration,
                                lf_problem *problem);
void lf_profiler_end_wait(lf_profiler *profiler, lf_wait *wait);

/* Makes every wait due now. */
void lf_profiler_cut_waits(lf_profiler *profiler);

void lf_profiler_watch(const lf_profiler *profiler, lf_poll_set *watch);

/* Does what the clock calls for. */
void lf_profiler_turn(lf_profiler *profiler);

#endif
