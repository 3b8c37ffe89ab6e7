/* Lets the sampler's thread sleep through looks that would find nothing: a wake-up costs more than
 * all that it does. Each sample of a thread that runs flat out puts off the alarm, so that goes off
 * when the thread stops. Anything unforeseen sets it off at once. See calm.h for when to doze.
 * For the sampler's thread, except where noted. There is one doze in a process. */
#ifndef LF_SAMPLER_THREADS_TICKLESS_H
#define LF_SAMPLER_THREADS_TICKLESS_H

#include "base/clock.h"

#include <stdbool.h>
#include <stddef.h>

enum { LF_MAX_RUNNERS = 8 };

typedef struct {
    int tid;
    uint64_t step;    /* as in lf_stack: it must stay in this one */
    lf_time patience; /* the longest that its samples can be apart */
    lf_time due;      /* the next of them */
} lf_runner;

typedef struct {
    lf_time limit;
    bool is_calm;   /* there are sleepers that nothing vouches for */
    uint64_t turns; /* a stamp of python/turns.h that must hold; or 0 */
    size_t runner_count;
    lf_runner runners[LF_MAX_RUNNERS];
} lf_tickless_plan;

typedef struct {
    lf_time due;       /* when the next look is, or was */
    lf_time confirmed; /* the last sample that found all as planned; or 0 */
    bool was_roused;
    bool expects_work;
} lf_tickless_outcome;

/* Both are false if there can be no alarm. */
bool lf_tickless_prepare(void);
bool lf_tickless_begin(const lf_tickless_plan *plan);

/* Until the look is due, or `lf_alarm_ring`; or perhaps less. Without the sampler's lock. */
void lf_tickless_sleep(void);

lf_tickless_outcome lf_tickless_end(void);

/* Gives back the alarm, which is the calling thread's. */
void lf_tickless_release(void);

/* For a forked child, before it has a second thread. */
void lf_tickless_forget(void);

/* These three are for any thread, and the signal handler. They may change errno. */
void lf_tickless_on_sample(int tid, lf_time time, const uint64_t *step); /* NULL if unknown */
void lf_tickless_rouse(void);

/* The calling thread is about to do something that should be seen in full. */
void lf_tickless_expect_work(void);

#endif
