/* Times the stretches in which a thread keeps something to itself or gets nowhere (lf_stall_kind),
 * for the store to judge. A stall is known to have lasted from the first sample of it to the last
 * poll that found it still going on. For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_DETECTORS_STALLS_STALLS_H
#define LF_SAMPLER_DETECTORS_STALLS_STALLS_H

#include "python/tasks/loop_step.h"
#include "sampler/tasks/tasks.h"

typedef struct lf_stalls lf_stalls;

typedef enum {
    LF_STALL_NONE,
    LF_STALL_SEEN,
    LF_STALL_CONFIRMED, /* the store has been told */
} lf_stall_phase;

/* These two are private to this folder. */
typedef struct {
    lf_stall_phase phase;
    uint32_t serial;
    lf_time first, last, reported;
    uint32_t stack; /* of the last sample, if that is still to be reported */
    uint8_t kind, state, shut_out;
    bool has_native;

    lf_time cpu_wait; /* the part of it in which the thread only waited for a CPU */
    lf_time measured; /* up to then, when the thread's clock read `cpu_ns` */
    int64_t cpu_ns;
    int64_t others_ns; /* the other threads' CPU time then, if it waited for the GIL; or 0 */
    uint8_t measured_state;
} lf_stall_timer;

struct lf_thread_stalls {
    lf_stall_timer loop;
    uint64_t step;          /* of the loop, that it times */
    uint64_t loopless_step; /* one more than a step at which the thread ran no loop; or 0 */
    uint8_t position;       /* lf_loop_position */
    int64_t step_cpu_ns; /* if not 0, the step is known to last only while its clock reads this */
    lf_py_callback callback; /* if it has a mark, the step lasts for as long as that */
    lf_time callback_sought;
    bool holds_hub, runs_reactor;
    bool waits_for_new_thread; /* it sleeps until a new thread has had a CPU and the GIL */
    lf_time queued;            /* its time in the run queue, when that was last read */
    lf_time busy_since;        /* or 0 */
    struct lf_spin *spin;      /* or NULL */
};

/* NULL without memory. It comes from the threads' budget; free it with `lf_free`. */
lf_stalls *lf_stalls_new(const lf_shared_state *shared, const lf_tasks *tasks);

/* `activity` is what the sample will weigh on. */
void lf_stalls_on_thread_sample(lf_stalls *stalls, const lf_shared_thread *thread,
                                lf_record_activity activity, const lf_thread_sample *sample);

/* A thread that waits for the GIL wakes every few milliseconds to ask again, and then seems to
 * run. True if it cannot have got the GIL since it was last seen waiting. */
bool lf_stalls_is_shut_out(const lf_stalls *stalls, const lf_shared_thread *thread);

/* After each poll of the threads. `ends_batch` also tells the store how far the stalls have come.
 */
void lf_stalls_on_poll(lf_stalls *stalls, bool ends_batch);

/* Whether some stall is going on that only polls can time. */
bool lf_stalls_need_polls(const lf_stalls *stalls);

static inline bool lf_stalls_thread_has_loop(const lf_shared_thread *thread) {
    return lf_tasks_thread_has_loop(thread) || thread->stalls->runs_reactor;
}

/* Whether the thread must stay among the active ones, for a step of its loop to be timed. */
static inline bool lf_stalls_is_timing(const lf_shared_thread *thread) {
    return thread->stalls->loop.phase != LF_STALL_NONE;
}

void lf_stalls_on_stop(lf_stalls *stalls);

/* The thread has exited. */
void lf_stalls_forget(lf_stalls *stalls, const lf_shared_thread *thread);

#endif
