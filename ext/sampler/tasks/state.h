/* The table of tasks, shared by the files of this folder.
 *
 *   task --location--> (chain, thread, labels) and the time spent there
 *     \--parent--> the task that awaits it
 *
 * A scan reads every task. Between scans, polls read the hot tasks: those that change the most.
 * A task is known by its address, and a reading of it stands for half of the time to the reading
 * before, and half of the time to the next. That is right on average however rare the readings
 * are, also for tasks that live for less than the time between two. */
#ifndef LF_SAMPLER_TASKS_STATE_H
#define LF_SAMPLER_TASKS_STATE_H

#include "sampler/tasks/observer.h"
#include "sampler/tasks/pacer.h"

/* There can be hundreds of thousands, so it is kept to 56 bytes. */
typedef struct {
    lf_row row; /* its `mark` is scratch */
    lf_address address;
    lf_time since;
    lf_address target;                             /* of its first callback that has one */
    uint32_t fingerprint, callbacks_hash, awaited; /* the low halves of those of lf_py_task */
    uint32_t location; /* LF_NONE until it is read, and once it has ended */
    uint32_t parent;   /* or LF_NONE */
    uint8_t hot_slot;  /* from 1; 0 unless it is hot */
    uint8_t heat : 3;  /* rises in each scan that finds it changed, and falls in the others */
    uint8_t kind : 2;
    uint8_t state : 2;

    bool is_new : 1; /* these three: since the last scan */
    bool has_changed : 1;
    bool has_new_callbacks : 1;
    bool is_rediscovered : 1; /* a greenlet, by this scan */
    bool is_hub : 1;
    bool is_inherited : 1; /* from the parent process, and not run here: it is left out */
    bool parent_waits : 1;
    bool has_more_waiters : 1;
    bool is_link_stale : 1;       /* it or its waiter moved on while they were being linked */
    bool awaits_others : 1;       /* in nested time, those tasks stand in for it */
    bool awaits_operation : 1;    /* one of those works for an operation */
    bool works_for_operation : 1; /* as in lf_py_task */
    bool waits_for_call : 1; /* it is suspended in a call, and no thread does the waiting for it */
    uint8_t delegate : 2;    /* lf_delegate, if it is in a call */
} lf_task;

enum { LF_HOT_TASKS = LF_PY_TASK_BLOCK };

typedef struct {
    uint32_t index;
    lf_time read_at;
    bool is_new; /* no poll has read it */
} lf_hot_task;

struct lf_tasks {
    const lf_shared_state *shared;
    lf_budget *budget;
    lf_py_task_sources sources;
    bool has_trio;
    lf_py_task_reader *reader; /* made when there is first something to read */
    lf_task_observer observer;

    lf_table table; /* in the order of their discovery */
    lf_locations locations;
    size_t omitted;   /* tasks that have no row, for lack of memory */
    size_t inherited; /* rows that are left out */
    size_t ended;     /* since the last scan */

    lf_hot_task hot[LF_HOT_TASKS];
    size_t hot_count;

    lf_time started, scanned, searched;
    lf_pacer scans, hot_polls, summaries;
    uint64_t scanned_runs, polled_runs, searched_runs, deactivations; /* the threads' counts then */
    bool is_scan_requested, is_scan_urgent, is_summary_due;
    uint32_t next_to_resolve;

    /* In a forked child. */
    lf_table inherited_loops; /* that had tasks at the first scan, and have not run since */
    bool has_scanned, has_hub_run;
};

static inline lf_task *lf_task_at(const lf_tasks *tasks, uint32_t index) {
    return lf_table_at(&tasks->table, index);
}

static inline lf_location *lf_location_of(const lf_tasks *tasks, const lf_task *task) {
    return lf_location_at(&tasks->locations, task->location);
}

static inline bool lf_task_is_shown(const lf_task *task) {
    return task->location != LF_NONE && !task->is_inherited;
}

/* The time since `time` during which sampling was on. */
static inline lf_time lf_tasks_elapsed(const lf_tasks *tasks, lf_time time, lf_time now) {
    return tasks->shared->is_sampling ? now - lf_time_max(time, tasks->started) : 0;
}

/* --- scan.c --- */

/* Finds the new tasks, reads them all, and adds their flat time to their locations. */
void lf_scan_all(lf_tasks *tasks, lf_time now);

/* Reads up to LF_HOT_TASKS known ones likewise. */
void lf_scan_some(lf_tasks *tasks, const uint32_t *indexes, size_t count, lf_time now);

/* --- parents.c --- */

/* After a scan: drops the tasks that have ended, finds who awaits the others, and counts them as
 * the `nested_tasks` of their locations. */
void lf_parents_update(lf_tasks *tasks);

enum { LF_MAX_WAITERS = 64 };

/* The indexes of all who await the task. */
size_t lf_parents_waiters(lf_tasks *tasks, const lf_task *task, uint32_t waiters[LF_MAX_WAITERS]);

/* --- hot_tasks.c --- */

/* After `lf_parents_update`: chooses the hot tasks, and counts the others as the `listed` of their
 * locations. */
void lf_hot_choose(lf_tasks *tasks, bool has_only_grown, lf_time now);

/* Reads the hot tasks. False if there was no need to. */
bool lf_hot_poll(lf_tasks *tasks, lf_time now);

/* Adds the time of the hot tasks, which cannot have moved. */
void lf_hot_extend(lf_tasks *tasks, lf_time now);

/* --- listing.c --- */

/* Writes a listing into the batch; or with no query, the summary for live streams. */
void lf_listing_write(lf_tasks *tasks, const lf_task_query *query);

#endif
