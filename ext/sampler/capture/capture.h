/* The part of the sampler that runs on the host's own threads: the signal handler, and the notices
 * of a thread's birth and death. They take no lock and allocate nothing, and only leave events in
 * a ring. There is one signal handler in a process, so this state is global.
 * Except where noted, these functions are for whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_CAPTURE_CAPTURE_H
#define LF_SAMPLER_CAPTURE_CAPTURE_H

#include "os/native/snapshot.h"
#include "os/timer.h"
#include "sampler/shared/thread_sample.h"

typedef enum {
    LF_EVENT_BIRTH,
    LF_EVENT_DEATH,
    LF_EVENT_SAMPLE,
    LF_EVENT_FORCED_SAMPLE, /* a stack that was asked for, and so must not be weighed */
} lf_event_kind;

typedef enum {
    LF_TIMER_FOR_SAMPLES,
    LF_TIMER_FOR_FORCED_SAMPLES,
    LF_TIMER_FOR_SYSTEM_CALLS, /* samples, but only on the way back from a system call */
    LF_TIMER_OF_PERF,
} lf_timer_use;

typedef struct {
    lf_event_kind kind;
    int tid;
    lf_py_thread python;
    lf_time time;
    int64_t cpu_ns; /* the thread's clock, before the handler's work */

    lf_timer timer; /* of a birth: armed for every tick, and now the sampler's; or LF_NO_TIMER */

    lf_time queued; /* of a death: the thread's whole wait for a CPU, or 0 */

    /* Of a sample, forced or not. */
    lf_timer_use source;
    int64_t overruns; /* periods of its timer that gave no signal */
    int64_t cost_ns;
    lf_stack_result result;
    lf_captured_stack stack;
    lf_bytes name; /* only of a thread so new that it may be gone before it is polled */
    lf_registers registers;
    const lf_snapshot *snapshot; /* or NULL */
} lf_event;

/* A thread with less CPU time than this is new: it gets a timer at birth, tells its name, and may
 * not have told `threading` of itself yet. */
#define LF_NEW_THREAD_NS ((int64_t)20000000)

/* A timer interval that has always run out by the next tick. */
#define LF_EVERY_TICK ((lf_time)1)

/* False without memory. */
bool lf_capture_prepare(lf_budget *budget);

/* Forgets the parent's state. For a forked child, before it has a second thread. */
void lf_capture_forget(void);

/* Installs the handler, again if need be. False if the host has a handler of its own there, which
 * is then left alone: so there is never a signal that would have to be passed on. */
bool lf_capture_claim_signal(void);

lf_timer lf_capture_new_timer(int tid, lf_timer_use use);

typedef enum {
    LF_BIRTHS_IGNORED,
    LF_BIRTHS_REPORTED,
    LF_BIRTHS_ARMED, /* reported, with a timer */
} lf_births;

void lf_capture_set_births(lf_births births);

/* Makes room for the copies of native stacks. False without memory. */
bool lf_capture_prepare_snapshots(lf_budget *budget);

/* Whether samples bring such a snapshot, when there is room. */
void lf_capture_set_snapshots(bool wanted);

/* For `lf_py_hook_thread_starts`: any thread, at any time. */
void lf_capture_notice_thread(void);

/* For an allocator's hook: any thread, with or without the GIL. Calls `take` once, with the calling
 * thread's stack, which has no frames if it cannot be had, and lasts until `take` returns. */
typedef void lf_capture_taker(void *context, const lf_captured_stack *stack);
void lf_capture_here(lf_capture_taker *take, void *context);

/* Once heap sampling has started. Its stacks point into the copies of known code too, and
 * `is_drained` says whether its ring has none left. The signal handler calls `on_sample` after each
 * sample of a thread that holds the GIL. */
void lf_capture_add_heap(bool (*is_drained)(void), void (*on_sample)(void));

/* The oldest event, valid until it is dropped, or NULL. */
const lf_event *lf_capture_peek(void);
void lf_capture_drop(void);

/* Whether a handler is at work now; and whether every event, published or not, has been dropped. */
bool lf_capture_is_under_way(void);
bool lf_capture_is_drained(void);

/* How many events found no room since the last call. */
uint64_t lf_capture_take_refused(void);

#endif
