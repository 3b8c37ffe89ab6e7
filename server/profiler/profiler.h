/* The sampler and the store as one: who wants sampling on, when batches are collected, and how the
 * memory limit is divided. On the server thread, or while it is paused. */
#ifndef LF_PROFILER_PROFILER_H
#define LF_PROFILER_PROFILER_H

#include "base/poll_set.h"
#include "formats/json/status.h"
#include "model/config.h"
#include "model/problem.h"
#include "profiler/identity.h"
#include "profiler/process_table.h"
#include "profiler/workers.h"
#include "store/operations/operations.h"
#include "store/query/query.h"

enum { LF_MAX_WAITS = 16 };

/* A request for the next so many seconds. */
typedef struct {
    bool is_used;
    bool keeps_sampling;     /* until someone says stop */
    lf_recording *recording; /* NULL until every process has sent what came before */
    lf_time until;           /* LF_NEVER until then */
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

    /* The host waits for the server thread to end, so long work is to give way. Any thread. */
    atomic_bool pausing;

    /* Closes the clients that hold answers and have stopped reading. Returns when one that is
     * blocked now would count as stopped, or 0. NULL if there are no clients. */
    lf_time (*evict_stalled)(void *clients);
    void *clients;

    lf_own_identity own_identity;
    lf_process_row self;
    lf_process_table processes;
    struct lf_hub *hub; /* or NULL, if it has no workers to expect */
    const lf_worker_ops *workers;
    struct lf_collection *collections; /* the one under way, and then those that wait for it */
    bool afresh;                       /* the sampler's last batch went to another process */

    /* It samples while it has been started, or a wait keeps it sampling. */
    atomic_bool sampling; /* any thread may read this */
    bool started;
    lf_time started_until; /* or LF_NEVER */
    lf_time resumed_at;    /* when sampling last began */
    lf_time stopped_at;
    bool is_stopped_in_store; /* which is to be said again after each late batch */
    lf_wait waits[LF_MAX_WAITS];

    /* The pusher's part of the status. */
    bool is_pushing;
    uint64_t pushes, pushes_lost;
    char push_note[560];

    bool is_detaching;
    lf_time detach_at; /* when to call the config's `detach`, or 0 */

    unsigned watchers;   /* open streams */
    uint64_t generation; /* grows whenever they are due a message */
    lf_time published_at;
    bool is_quiet; /* the sampler, at `published_at` */
} lf_profiler;

lf_status lf_profiler_init(lf_profiler *profiler, const lf_server_config *config);

/* Its waits and streams must be gone. */
void lf_profiler_destroy(lf_profiler *profiler);

void lf_profiler_configure(lf_profiler *profiler, lf_options settings);

/* Moves memory that a library will never free off the client budget, and onto the whole. */
void lf_profiler_write_off(lf_profiler *profiler, size_t size);

/* `duration` may be LF_NEVER. */
bool lf_profiler_start(lf_profiler *profiler, lf_sampling sampling, lf_time duration,
                       lf_problem *problem);
void lf_profiler_stop(lf_profiler *profiler);

/* Has the process end its profiler after `delay`. */
void lf_profiler_detach(lf_profiler *profiler, lf_time delay);

/* Collect with LF_TASKS_NOW first, or task time that a sampler holds back outlives the reset. */
void lf_profiler_reset(lf_profiler *profiler);

/* What a profile in that mode needs to be whole. */
lf_wanted lf_wanted_for(lf_mode mode);

/* What keeps a stream's lists current. While sampling, the threads are so anyway. */
#define LF_WANTED_BY_STREAMS ((lf_wanted){.threads = true, .tasks = LF_TASKS_IF_CHEAP})
#define LF_WANTED_NOTHING ((lf_wanted){0})
#define LF_WANTED_LISTING(query)                                                                   \
    ((lf_wanted){.threads = true, .tasks = LF_TASKS_NOW, .listing = (query)})

/* When a sampler's next batch is taken unasked, or LF_NEVER; and what it should then hold. */
lf_time lf_next_batch_at(lf_time last, bool sampling, bool is_watched, bool is_quiet);
lf_wanted lf_wanted_unasked(bool sampling, bool is_watched);

lf_desired_state lf_profiler_desired_state(const lf_profiler *profiler);

/* For a worker that becomes the owner: goes on sampling as the last owner wanted. */
void lf_profiler_take_over(lf_profiler *profiler, lf_desired_state desired);

/* Takes one batch, of any process or of a replay. */
void lf_profiler_take(lf_profiler *profiler, lf_bytes batch);

/* After a process's last batch. */
void lf_profiler_end_process(lf_profiler *profiler, uint32_t pid);

/* This process's batch, which the caller must pass on; and the same, taken at once. */
lf_bytes lf_profiler_own_batch(lf_profiler *profiler, lf_wanted wanted);
void lf_profiler_collect_own(lf_profiler *profiler, lf_wanted wanted);

/* Ends this process in the store, and passes on all history as `lf_store_replay` does. */
lf_status lf_profiler_replay(lf_profiler *profiler, lf_batch_taker *take, void *context);

/* Oldest first, with the latest that have ended. Valid until the next call of any function here. */
const lf_process_row *lf_profiler_processes(lf_profiler *profiler, size_t *count);

lf_server_status lf_profiler_status(lf_profiler *profiler);

/* True when clients hold so much memory that the next answer could lose detail to them. */
bool lf_profiler_is_short_of_memory(const lf_profiler *profiler);

/* Before an answer. Returns 0, or a time until which waiting could free more memory. */
lf_time lf_profiler_make_room(lf_profiler *profiler);

/* Samples until the wait is ended. Its owner collects, begins the recording, collects again at
 * `until`, and reads it. */
lf_wait *lf_profiler_begin_wait(lf_profiler *profiler, lf_problem *problem);
bool lf_profiler_begin_recording(lf_profiler *profiler, lf_wait *wait, const lf_query *query,
                                 lf_time duration);
void lf_profiler_end_wait(lf_profiler *profiler, lf_wait *wait);

/* Makes every wait due now. */
void lf_profiler_cut_waits(lf_profiler *profiler);

void lf_profiler_watch(const lf_profiler *profiler, lf_poll_set *poll_set);

/* Does what the clock calls for. */
void lf_profiler_turn(lf_profiler *profiler);

#endif
