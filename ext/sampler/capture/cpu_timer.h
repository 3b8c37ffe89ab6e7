/* When each thread samples itself, and what a sample then weighs.
 *
 * A thread is young for its first 100 ms of watched CPU time. It is sampled on every kernel tick,
 * and a sample weighs about one tick: that is right on average even for threads far shorter than
 * one. After that it is sampled at the user's rate, and a sample weighs the ticks since the last,
 * with a correction that keeps the sum near its exact clock.
 *
 * Timer and weights both count ticks. On the exact clock, more time has passed at a tick late in a
 * burst of work than at an early one, so the end of each burst would be sampled more often and
 * weigh more. A thread with no timer is read from outside instead. */
#ifndef LF_SAMPLER_CAPTURE_CPU_TIMER_H
#define LF_SAMPLER_CAPTURE_CPU_TIMER_H

#include "sampler/capture/capture.h"
#include "sampler/state.h"

/* Gives the thread a timer, unless it has one or cannot be signalled. */
void lf_cpu_timer_arm(lf_sampler_state *watch, lf_sampled_thread *thread);

/* Takes over the timer that a thread made for itself at birth. */
void lf_cpu_timer_adopt(lf_sampled_thread *thread, lf_timer timer);

void lf_cpu_timer_disarm(lf_sampled_thread *thread);

/* Ends the youth of a thread that has a timer. */
void lf_cpu_timer_mature(const lf_sampler_state *watch, lf_sampled_thread *thread);

/* Follows a change of the user's rate. */
void lf_cpu_timer_adjust(const lf_sampler_state *watch, lf_sampled_thread *thread);

int64_t lf_cpu_timer_weigh(const lf_sampler_state *watch, lf_sampled_thread *thread,
                           const lf_event *sample);

/* The kernel charges a thread for part of each wake-up before it runs, where no tick can find it.
 * In a virtual machine that is tens of microseconds. This gives the CPU time that the ticks have
 * missed, up to what `turns` more wake-ups can have cost, and takes it off the next samples. */
int64_t lf_cpu_timer_take_switching(const lf_sampler_state *watch, lf_sampled_thread *thread,
                                    int64_t turns);

/* The longest that its samples are apart while it keeps running. */
lf_time lf_cpu_timer_patience(const lf_sampler_state *watch, const lf_sampled_thread *thread);

/* Whether the thread has used much more CPU time than there should be between its samples. */
bool lf_cpu_timer_is_overdue(const lf_sampler_state *watch, const lf_sampled_thread *thread,
                             int64_t cpu_ns);

#endif
