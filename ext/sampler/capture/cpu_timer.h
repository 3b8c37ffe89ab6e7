/* When a thread samples itself, and what a sample then weighs. For whoever holds the sampler's
 * lock.
 *
 * A thread is young for its first 100 ms of watched CPU time. It is sampled on every kernel tick,
 * and a sample weighs about one tick: that is right on average even for threads far shorter than
 * one. After that it is sampled at the user's rate, and a sample weighs a period, with a correction
 * that keeps the sum near its exact clock.
 *
 * Timer and weights both count ticks. On the exact clock, more time has passed at a tick late in a
 * burst of work than at an early one, so the end of each burst would be sampled more often and
 * weigh more. */
#ifndef LF_SAMPLER_CAPTURE_CPU_TIMER_H
#define LF_SAMPLER_CAPTURE_CPU_TIMER_H

#include "sampler/accounting/ledger.h"
#include "sampler/capture/capture.h"
#include "sampler/capture/perf_timer.h"

/* What all the threads' timers share. */
typedef struct {
    lf_time period;  /* that the user asked for */
    lf_time tick;    /* the kernel's */
    int64_t wake_ns; /* the CPU time that one sleep and wake-up cost our own thread */
} lf_timer_settings;

typedef struct {
    const lf_timer_settings *settings;
    const lf_account *account;
    int tid;
    lf_timer timer;
    lf_perf_timer perf;
    bool was_refused;
    bool is_young;
    lf_time period;
    int64_t lead_ns;      /* how far its samples' weights are ahead of its clock */
    int64_t unticked_ns;  /* its clock less its ticks, as far as that is accounted for */
    int64_t switching_ns; /* the most that its recent wake-ups can have cost */
    int64_t youth_ends_ns;
    int64_t last_cost_ns, last_cpu_ns; /* at its last sample */
} lf_cpu_timer;

/* It is not armed. */
lf_cpu_timer lf_cpu_timer_of(int tid, const lf_timer_settings *settings, const lf_account *account);

static inline bool lf_cpu_timer_is_armed(const lf_cpu_timer *self) {
    return self->timer != LF_NO_TIMER;
}

/* Unless it is armed, or the thread blocks our signal. False the first time the kernel refuses. */
bool lf_cpu_timer_arm(lf_cpu_timer *self);

/* Takes over the timer that a thread made for itself at birth. */
void lf_cpu_timer_adopt(lf_cpu_timer *self, lf_timer timer);

void lf_cpu_timer_disarm(lf_cpu_timer *self);

/* The thread's account has been opened afresh. */
void lf_cpu_timer_restart(lf_cpu_timer *self);

/* Follows a change of the user's rate. */
void lf_cpu_timer_adjust(lf_cpu_timer *self);

/* Whether a perf timer would be worth its descriptor by now. */
bool lf_cpu_timer_has_earned_perf(const lf_cpu_timer *self, bool is_overdue);

/* From then on the ordinary timer samples only returns from system calls. False if it is refused.
 */
bool lf_cpu_timer_add_perf(lf_cpu_timer *self);
void lf_cpu_timer_remove_perf(lf_cpu_timer *self);

/* These give the weight of a sample, which the caller then books. A read from outside is one that a
 * poll has made; polls come `interval` apart. */
int64_t lf_cpu_timer_weigh(lf_cpu_timer *self, const lf_event *sample);
int64_t lf_cpu_timer_weigh_read(lf_cpu_timer *self, lf_time interval);

/* The CPU time that no sample has been given; negative if they have been given too much. */
int64_t lf_cpu_timer_deficit_ns(const lf_cpu_timer *self);

/* The CPU time that the thread's next samples will take, if it has any more. */
int64_t lf_cpu_timer_owed_ns(const lf_cpu_timer *self);

/* The kernel charges a thread for part of each wake-up before it runs, where no tick can find it.
 * In a virtual machine that is tens of microseconds. This gives the CPU time that the ticks have
 * missed, up to what `wake_ups` more can have cost, and takes it off the next samples. */
int64_t lf_cpu_timer_take_switching(lf_cpu_timer *self, int64_t wake_ups);

/* The longest that its samples are apart while it keeps running. */
lf_time lf_cpu_timer_longest_gap(const lf_cpu_timer *self);

/* Whether the thread has used much more CPU time than there should be between its samples. Those of
 * the last `unread` may still be in the ring. */
bool lf_cpu_timer_is_overdue(const lf_cpu_timer *self, lf_time unread);

#endif
