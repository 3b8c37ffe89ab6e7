/* Samples tasks and greenlets from outside, so that a switch between two costs nothing.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_TASKS_H
#define LF_SAMPLER_TASKS_TASKS_H

#include "model/sampler_ops.h"
#include "sampler/shared/shared_state.h"

typedef struct lf_tasks lf_tasks;

/* Private to this folder. */
struct lf_thread_tasks {
    lf_address loop;                   /* the asyncio loop that it runs, or 0 */
    lf_address runner;                 /* likewise Trio's */
    uint64_t runs;                     /* the thread's count of runs when those two were read */
    uint64_t step;                     /* the loop step of its last sample */
    uint32_t chain;                    /* the stack of that sample, if `has_chain` */
    lf_call_ref calls[LF_MAX_NESTING]; /* those of its last labels */
    bool has_chain, runs_trio, has_hub, has_waiting_greenlet;
};

/* NULL without memory. */
lf_tasks *lf_tasks_new(const lf_shared_state *shared, lf_budget *budget);
void lf_tasks_free(lf_tasks *tasks);

/* Before the first poll of the threads, which must know whether there may be loops. */
void lf_tasks_prepare(lf_tasks *tasks);

/* Each of these follows a poll of the threads. */
void lf_tasks_start(lf_tasks *tasks);
void lf_tasks_on_poll(lf_tasks *tasks);
void lf_tasks_stop(lf_tasks *tasks);
void lf_tasks_collect(lf_tasks *tasks, lf_wanted wanted);

/* After a long sleep with no tasks: none can have begun before `time`. */
void lf_tasks_skip_to(lf_tasks *tasks, lf_time time);

/* A thread's stack has been read; with `is_sample`, at a random moment of its running. */
void lf_tasks_on_stack(lf_tasks *tasks, const lf_shared_thread *thread, const lf_stack *stack,
                       bool is_sample);

/* As of the last scan, with those that there is no room to list. */
size_t lf_tasks_count(const lf_tasks *tasks);

/* Whether there is any task, or any greenlet that no scan has found yet. */
bool lf_tasks_exist(const lf_tasks *tasks);

bool lf_tasks_have_asyncio(const lf_tasks *tasks);
bool lf_tasks_have_other_loops(const lf_tasks *tasks); /* as in lf_py_task_sources */

static inline bool lf_tasks_thread_has_loop(const lf_shared_thread *thread) {
    return thread->tasks->loop || thread->tasks->runner;
}

/* Whether the thread has gevent's hub, and another greenlet that waits for the hub to run. */
static inline bool lf_tasks_thread_has_hub(const lf_shared_thread *thread) {
    return thread->tasks->has_hub && thread->tasks->has_waiting_greenlet;
}

/* As `tasks_note` in sampler_ops.h. */
const char *lf_tasks_note(const lf_tasks *tasks);

#endif
