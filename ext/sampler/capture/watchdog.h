/* Lets the sampler's thread sleep through polls that would tell nothing new, and wakes it when that
 * stops being so. Each sample of a busy thread puts off an alarm, which therefore goes off when the
 * thread stops. There is one watchdog in a process. For the sampler's thread, except where noted.
 */
#ifndef LF_SAMPLER_CAPTURE_WATCHDOG_H
#define LF_SAMPLER_CAPTURE_WATCHDOG_H

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>

enum { LF_MAX_BUSY_THREADS = 8 };

typedef struct {
    int tid;
    lf_time longest_gap; /* between its samples */
    lf_time due;         /* its next sample */
} lf_busy_thread;

typedef struct {
    lf_time until;
    bool ends_on_sample;  /* of any thread but the busy ones */
    bool covers_all;      /* no thread but the busy ones can run Python unnoticed */
    uint64_t gil_version; /* a sample that finds a different one ends the sleep; or 0 */
    size_t busy_count;
    lf_busy_thread busy[LF_MAX_BUSY_THREADS];
} lf_sleep_plan;

typedef struct {
    lf_time due;       /* when the sleep was to end, after the samples had moved the alarm */
    lf_time confirmed; /* the last sample that found `gil_version` unchanged; or 0 */
    bool expects_work;
} lf_sleep_outcome;

/* Both are false if there can be no alarm. */
bool lf_watchdog_prepare(void);
bool lf_watchdog_arm(const lf_sleep_plan *plan);

/* Until the alarm, or `lf_alarm_ring`; or perhaps less. Without the sampler's lock. */
void lf_watchdog_sleep(void);

lf_sleep_outcome lf_watchdog_disarm(void);

/* Gives back the alarm, which is the calling thread's. */
void lf_watchdog_release(void);

/* For a forked child, before it has a second thread. */
void lf_watchdog_forget(void);

/* These three are for any thread, and the signal handler. They may change errno. */
void lf_watchdog_on_sample(int tid, lf_time time);
void lf_watchdog_wake(void);
void lf_watchdog_expect_work(void); /* the caller begins work whose waits must be polled in full */

#endif
