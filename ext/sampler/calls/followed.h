/* The calls that the sampler follows, shared by the files of this folder.
 *
 * Rounds of tasks are too rare for one call of a fifth of a second. So a followed call's own tasks
 * are read apart from them, and weigh in that call's profile alone. */
#ifndef LF_SAMPLER_CALLS_FOLLOWED_H
#define LF_SAMPLER_CALLS_FOLLOWED_H

#include "operations/describe.h"
#include "python/context.h"
#include "sampler/calls/calls.h"
#include "sampler/tasks/state.h"

enum { LF_CALL_TASKS = 8, LF_CALL_WAITS = 16 };

typedef struct {
    lf_address address;
    uint64_t mark;  /* as in lf_py_task, at the last look */
    uint32_t place; /* where it waited then; LF_NONE if it ran, or could not be read */
    uint8_t kind;
    uint8_t relies_on; /* see waits.c */
    bool is_delegated; /* another task or a thread was seen doing its waiting */
} lf_call_task;

typedef struct {
    uint32_t place;
    lf_time elapsed, undelegated;
} lf_call_wait;

typedef struct {
    lf_call_ref ref;
    lf_time start;
    lf_time looked; /* its waits are booked until then */
    lf_time due;
    lf_time missed; /* when it was first found to be over with no ending; or 0 */
    uint64_t stirs; /* one more than the watch's count at the last look; or 0 */
    bool is_new;    /* no look has read its tasks */
    bool is_told;   /* a record has said that it runs */
    uint8_t task_count, wait_count;
    uintptr_t posted[2]; /* the slot's tasks, as far as they have been added */
    lf_call_task tasks[LF_CALL_TASKS];
    lf_call_wait waits[LF_CALL_WAITS];

    /* Once it is slow. */
    bool is_slow;
    bool has_thread_sample;           /* in this batch */
    lf_record_activity thread_sample; /* the last of any of its threads */
    int reported_tid; /* these two: of the parked thread whose stack the store has */
    int64_t reported_ns;
    uint64_t spot; /* stands for the wait that the finding shows; 0 if it shows none */
    lf_time spot_since, spot_until;
} lf_followed;

struct lf_calls {
    lf_array followed;
    int64_t offset_ns; /* from the board's clock to the timeline */
    lf_time looked;
    uint32_t last_ended;
    size_t charged;                        /* of the board's memory */
    uint32_t gates[LF_MAX_OPERATIONS + 1]; /* by counter: how old a call must be to be followed */
};

static inline lf_followed *lf_followed_at(const lf_calls *calls, uint32_t index) {
    return lf_array_at(&calls->followed, index);
}

static inline lf_time lf_calls_time(const lf_calls *calls, int64_t board_ns) {
    return (board_ns + calls->offset_ns) / 1000;
}

/* --- follow.c --- */

/* Made once a label has been used. NULL before, or without memory. */
lf_calls *lf_calls_of(lf_sampler_state *watch);

/* NULL if it is not followed. */
lf_followed *lf_followed_find(const lf_calls *calls, uint32_t serial);

/* Moves another call into its place. */
void lf_followed_remove(lf_calls *calls, lf_followed *call);

/* The thread that has the call's labels now, or NULL. One that it has handed work to comes first.
 */
lf_sampled_thread *lf_followed_thread(lf_sampler_state *watch, const lf_followed *call,
                                      bool or_its_own);

/* --- waits.c --- */

/* Reads the tasks of the calls that are due, and books their waits. */
void lf_waits_poll(lf_sampler_state *watch, lf_time now);

/* The last look holds until then. */
void lf_waits_extend(lf_sampler_state *watch, lf_followed *call, lf_time until);

/* The place that best says what it waits for, or LF_NONE. */
uint32_t lf_waits_place(const lf_tasks *tasks, const lf_followed *call);

/* --- report.c --- */

/* Writes a CALL record with the waits so far, and forgets those. */
void lf_report_followed(lf_sampler_state *watch, lf_followed *call, lf_call_phase phase,
                        lf_time until);

/* Takes the endings off the board. */
void lf_report_endings(lf_sampler_state *watch, lf_time now);

#endif
