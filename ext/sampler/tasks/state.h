/* What the sampler knows of tasks, shared by the files of this folder.
 *
 *   task --place--> place (chain, thread) --> the time that is owed to it
 *     \--parent--> the task that awaits it
 *
 * A task is known by its address, and a look at it holds for half of the time to the look before,
 * and half of the time to the next. That is right on average however rare the looks are, also for
 * tasks that live for less than the time between two. */
#ifndef LF_SAMPLER_TASKS_STATE_H
#define LF_SAMPLER_TASKS_STATE_H

#include "python/tasks/tasks.h"
#include "sampler/tasks/chains.h"
#include "sampler/tasks/tasks.h"

typedef struct {
    lf_row row; /* its `mark` is anybody's scratch */
    lf_address address;
    lf_time since;
    lf_time seen;
    lf_address lead;
    uint32_t mark, callbacks, waiter; /* the low halves of those of lf_py_task */
    uint32_t place;                   /* LF_NONE while there is no task at the address */
    uint32_t nested; /* its place under its waiters at the last round, or LF_NONE */
    uint32_t parent; /* or LF_NONE */
    uint8_t kind, state;
    uint8_t heat; /* rises in each round that finds it changed, and falls in the others */

    bool is_new : 1; /* these three: since the last round */
    bool has_changed : 1;
    bool has_new_callbacks : 1;
    bool is_called : 1; /* by this round's roll of greenlets */
    bool is_hub : 1;
    bool is_hot : 1;
    bool is_promoted : 1; /* to hot, and not looked at since */
    bool parent_waits : 1;
    bool has_more_waiters : 1;
    bool is_in_doubt : 1; /* it or its waiter moved on while they were linked */
    bool is_replaced : 1; /* by the tasks that it waits for */
} lf_task;

typedef enum {
    LF_PLACE_PLAIN,
    LF_PLACE_RUNNING, /* somewhere below its chain's last frame: its thread's samples say where */
    LF_PLACE_UNSTARTED,
} lf_place_use;

typedef struct {
    uint32_t chain;
    uint32_t thread;
    uint32_t use;
    uint32_t reserved;
    lf_labels labels; /* with no calls, unless the name of one is still to come */
} lf_place_key;

typedef struct {
    lf_row row;
    lf_place_key key;
    lf_time flat, nested;
} lf_place;

/* How often something dear may be done. */
typedef struct {
    int64_t cost_ns; /* smoothed */
    lf_time pause;
    lf_time not_before;
} lf_cadence;

enum { LF_HOT_TASKS = LF_PY_TASK_BLOCK, LF_RECENT_SAMPLES = 128 };

typedef struct lf_calls lf_calls;

struct lf_tasks {
    lf_budget *budget;
    lf_py_task_sources sources;
    lf_py_task_reader *reader; /* made when there is first something to read */
    lf_table tasks;            /* in the order of their discovery */
    lf_table places;
    lf_stacks chains;
    size_t omitted;
    size_t ended; /* since the hot ones were chosen, of those that a look had seen */

    /* A round reads every task. Between rounds, those that change the most are read. */
    lf_time began, last_round;
    lf_cadence rounds, hot_looks, censuses, call_looks;
    uint64_t round_stirs, hot_stirs, searched_stirs; /* the watch's count at the last of each */
    uint32_t hot[LF_HOT_TASKS];
    size_t hot_count;
    uint32_t next_refresh;
    uint8_t stillness; /* rises in each round that finds only hot tasks changed, and falls else */

    /* What running threads have lately said of themselves. */
    struct {
        uint32_t chain, thread;
        lf_labels labels;
    } recent[LF_RECENT_SAMPLES];
    uint64_t recent_count, recent_paid;

    lf_calls *calls; /* see operations/sampling/; or NULL */
    bool is_sought;  /* the next round must read them, for the calls */
    bool is_urgent;  /* and must come soon */

    bool census_due;
    size_t tidied, tidy_at; /* numbers of nodes and places */
};

static inline lf_task *lf_task_at(const lf_tasks *tasks, uint32_t index) {
    return lf_table_at(&tasks->tasks, index);
}

static inline lf_place *lf_place_at(const lf_tasks *tasks, uint32_t index) {
    return lf_table_at(&tasks->places, index);
}

/* --- places.c --- */

/* False without memory. */
bool lf_places_init(lf_tasks *tasks);

/* Without room, that of `[overflow]`. */
uint32_t lf_place_of(lf_tasks *tasks, lf_place_key key);

/* As a place has them: thousands of calls that wait alike are in one. */
lf_labels lf_place_labels(const lf_labels *labels);

/* Books the time of the tasks that there is no room to follow. */
void lf_places_add_omitted(lf_tasks *tasks, lf_time elapsed);

/* Writes the time that is owed into the batch, as that of the stretch from `from` to `now`. */
void lf_places_pay(lf_sampler_state *watch, lf_time from, lf_time now);

/* Now and then, drops the places and chains that nothing refers to. */
void lf_places_tidy(lf_sampler_state *watch);

/* --- survey.c --- */

/* Reads the tasks with these indexes, and books their time. Only a round meets new ones. */
void lf_survey(lf_sampler_state *watch, const uint32_t *indexes, size_t count, lf_time now);
void lf_survey_all(lf_sampler_state *watch, lf_time now);

/* Books the time of a task that cannot have changed. */
void lf_survey_still(lf_sampler_state *watch, lf_task *task, lf_time now);

/* The whole stack of a running task, if the thread's last is of the present step; or LF_NONE.
 * `labels`, unless it is NULL, gets those that go with it. */
uint32_t lf_survey_running(lf_tasks *tasks, const lf_sampled_thread *thread, uint32_t root,
                           lf_labels *labels);

/* A look at a task that need not be known, and that books nothing. */
typedef struct {
    lf_address address;
    lf_task_kind kind;
    uint64_t mark;  /* these two are given as the last look left them, or as 0 and LF_NONE */
    uint32_t place; /* where it waits; LF_NONE if it runs, or is not sure */

    bool is_alive, is_sure, runs;
    lf_labels labels;
} lf_peek;

/* At most a block of them. */
void lf_survey_peek(lf_sampler_state *watch, lf_peek *peeks, size_t count);

/* --- tasks.c --- */

/* False if there is nothing to read, or no memory. */
bool lf_tasks_have_reader(lf_tasks *tasks);

/* --- family.c --- */

/* After a survey of all: drops the tasks that have ended, finds who awaits the others, and books
 * `elapsed` to the nested chains, half to those of the last round and half to these. */
void lf_parents_update(lf_sampler_state *watch, lf_time elapsed);

enum { LF_MAX_WAITERS = 64 };

/* The indexes of all who await the task. */
size_t lf_parents_waiters(lf_tasks *tasks, const lf_task *task, uint32_t waiters[LF_MAX_WAITERS]);

/* --- listing.c --- */

/* Writes a listing; or with no query, the live census. */
void lf_listing_write(lf_sampler_state *watch, const lf_task_query *query);

#endif
