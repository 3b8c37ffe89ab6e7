/* The calls that the sampler follows, shared by the files of this folder.
 *
 * Scans of all tasks are too rare for one call of a fifth of a second. So a followed call's own
 * tasks are polled apart from them, and weigh in that call's profile alone. */
#ifndef LF_SAMPLER_CALLS_STATE_H
#define LF_SAMPLER_CALLS_STATE_H

#include "python/context_labels.h"
#include "sampler/calls/calls.h"
#include "sampler/tasks/observer.h"
#include "sampler/tasks/pacer.h"
#include "scoreboard/label_text.h"

enum { LF_CALL_TASKS = 8, LF_CALL_WAITS = 16 };

typedef struct {
    lf_address address;
    uint32_t fingerprint; /* at the last poll */
    uint32_t location;    /* where it waited then; LF_NONE if it ran, or could not be read */
    uint8_t kind;
    uint8_t delegate;  /* lf_delegate */
    bool is_delegated; /* another task or a thread was seen doing its waiting */
} lf_call_task;

typedef struct {
    uint32_t location;
    lf_time elapsed, undelegated;
} lf_call_wait;

typedef struct {
    lf_call_ref ref;
    lf_time start;
    lf_time accounted; /* its waits are added up until then */
    lf_time next_poll;
    lf_time vanished;     /* when it was first found to be over with no ending; or 0 */
    uint64_t polled_runs; /* one more than the threads' count of runs at the last poll; or 0 */
    bool is_new;          /* no poll has read its tasks */
    bool is_reported;     /* a record has said that it runs */
    uint8_t task_count, wait_count;
    uint8_t trace_id[16];
    uintptr_t posted[2]; /* the slot's tasks, as far as they have been added */
    lf_call_task tasks[LF_CALL_TASKS];
    lf_call_wait waits[LF_CALL_WAITS];

    /* Once it is slow. */
    bool is_slow;
    bool has_thread_sample;           /* in this batch */
    lf_record_activity thread_sample; /* the last of any of its threads */
    int reported_tid; /* these two: of the sleeping thread whose stack the store has */
    int64_t reported_cpu_ns;
    uint64_t shown_wait; /* stands for the wait that the finding shows; 0 if it shows none */
    lf_time shown_since, shown_until;
} lf_followed_call;

struct lf_calls {
    const lf_shared_state *shared;
    lf_tasks *tasks;
    lf_locations *locations;
    lf_budget *scoreboard_budget;
    size_t charged; /* to `scoreboard_budget` */

    lf_array followed;
    lf_pacer polls;
    int64_t offset_ns; /* from the scoreboard's clock to the timeline */
    lf_time polled;
    uint32_t last_ended;
    uint64_t reported_tail; /* of the scoreboard's endings */

    /* As of the last report. */
    bool is_busy; /* some call ran, or had ended */
    bool has_slow;
    uint64_t ended, posted; /* calls; and the endings that the scoreboard has carried */
    lf_time duration;       /* in which those came */
    uint32_t least_age[LF_MAX_OPERATIONS + 1]; /* by counter: of a call that is followed */
};

static inline lf_followed_call *lf_followed_at(const lf_calls *calls, uint32_t index) {
    return lf_array_at(&calls->followed, index);
}

static inline lf_time lf_calls_time(const lf_calls *calls, int64_t scoreboard_ns) {
    return (scoreboard_ns + calls->offset_ns) / 1000;
}

static inline const lf_location_key *lf_calls_location(const lf_calls *calls, uint32_t index) {
    return &lf_location_at(calls->locations, index)->key;
}

/* --- follow.c --- */

/* NULL if it is not followed. */
lf_followed_call *lf_followed_find(const lf_calls *calls, uint32_t serial);

/* Moves another call to its index. */
void lf_followed_remove(lf_calls *calls, lf_followed_call *call);

/* The thread that has the call's labels now, or NULL. One that it has handed work to comes first.
 */
const lf_shared_thread *lf_followed_thread(const lf_calls *calls, const lf_followed_call *call,
                                           bool or_its_own);

/* --- waits.c --- */

/* Reads the tasks of the calls that are due, and adds up their waits. */
void lf_waits_poll(lf_calls *calls, lf_time now);

/* What the last poll found lasted until then. */
void lf_waits_extend(lf_calls *calls, lf_followed_call *call, lf_time until);

/* The location that best says what it waits for, or LF_NONE. */
uint32_t lf_waits_location(const lf_calls *calls, const lf_followed_call *call);

/* --- report.c --- */

/* Writes a CALL record with the waits so far, and forgets those. */
void lf_report_followed(lf_calls *calls, lf_followed_call *call, lf_call_phase phase,
                        lf_time until);

/* Takes the endings off the scoreboard. */
void lf_report_endings(lf_calls *calls, lf_time now);

#endif
