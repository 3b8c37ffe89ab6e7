/* Decides when the threads are polled. It reads no clock and no thread itself.
 *
 * The clocks tell exactly how long each thread was off the CPU; polls only tell where. So they come
 * at the user's rate while they keep finding threads asleep in new places, and ever more rarely
 * while they do not. Each stands for the time around it, so that costs detail and adds no bias.
 *
 *   Busy thread    has hardly slept lately. Its own samples tell nearly all, and the watchdog wakes
 *                  the sampler when they stop.
 *   Interval       between polls at the full rate: the period, or more if they have much to read.
 *   Stretch        how many intervals lie between two polls.
 *
 * For one caller at a time. */
#ifndef LF_SAMPLER_THREADS_POLL_POLICY_H
#define LF_SAMPLER_THREADS_POLL_POLICY_H

#include "sampler/capture/watchdog.h"

/* What the policy remembers of a thread. Starts as zeros. */
typedef struct {
    uint64_t place; /* where it was last found asleep */
    bool is_busy;
    bool runs_often;      /* it wants a CPU for a tenth of its time or more */
    bool runs_rarely;     /* for less than a hundredth */
    bool is_often_queued; /* it has lately waited for a CPU for a good part of its time */
    lf_time sampled;
    int64_t sampled_cpu_ns;
    lf_time recent_gap;           /* the longest lately between two samples, less its running */
    lf_time elapsed, ran, queued; /* since it was last judged */
} lf_thread_history;

/* Starts as zeros. */
typedef struct {
    lf_time period, interval;
    lf_time polled;         /* at a random moment */
    lf_time changed, work;  /* the last change that brought back the full rate; the last sample */
    lf_time call_began;     /* the last call that has woken the sampler */
    int64_t cost_ns, reads; /* of a poll, smoothed; the reads are in 256ths */
    uint64_t random;
} lf_poll_policy;

void lf_poll_policy_start(lf_poll_policy *self, lf_time now, lf_time period);

/* What a poll has cost, by a CPU clock that moves in steps of `step`. A coarse clock charges a
 * short poll either nothing or a whole step, so the elapsed time counts, as far as the clock allows
 * it. */
int64_t lf_poll_cost_ns(int64_t cpu_ns, lf_time elapsed, lf_time step);

/* A poll at a random moment has cost this much, and read the stacks of so many threads. */
void lf_poll_policy_on_poll(lf_poll_policy *self, lf_time now, int64_t cost_ns, size_t reads,
                            bool has_loop);

/* A thread has begun or sleeps in a new place, or the like: this brings back the full rate. */
void lf_poll_policy_on_change(lf_poll_policy *self, lf_time now);

/* An operation's call has begun. Its waits are polled at the full rate, while it lasts. */
void lf_poll_policy_on_call(lf_poll_policy *self, lf_time now);

void lf_poll_policy_on_sample(lf_poll_policy *self, lf_thread_history *thread, lf_time time,
                              int64_t cpu_ns);

/* The thread has run, and is now asleep. `has_stopped` if that sleep has made its samples overdue.
 */
void lf_poll_policy_on_sleep(lf_poll_policy *self, lf_thread_history *thread, lf_time now,
                             uint64_t place, bool has_stopped);

/* At the end of a batch: how the thread has spent the time since the last call. */
void lf_poll_policy_on_times(lf_thread_history *thread, lf_time elapsed, lf_time ran,
                             lf_time queued);

typedef struct {
    const lf_thread_history *history;
    int tid;
    lf_time longest_gap; /* between its samples while it runs; 0 if it takes none */
    bool is_asleep;
    bool runs_loop;
    bool had_gil_last;
} lf_thread_reading;

typedef struct {
    const lf_thread_reading *threads; /* the active ones */
    size_t count;
    bool needs_full_rate;
    bool has_tasks;
    bool has_calls; /* a call runs, or the gaps between calls are too short to sleep through */
    bool has_idle_threads;
    uint64_t gil_version; /* since which no idle thread can have run Python; or 0 */
} lf_poll_readings;

/* Returns the stretch. At 1, the plan has only its `until`. */
unsigned lf_poll_policy_plan(const lf_poll_policy *self, lf_time now, lf_poll_readings readings,
                             lf_sleep_plan *plan);

#endif
