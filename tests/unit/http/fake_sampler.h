/* A sampler with no interpreter. While it runs, thread 7, "worker", spends all its time in
 * main;work, and thread 8, "sleeper", is parked in main;nap. A dump adds thread 9.
 * Tests may use the atomic fields. */
#ifndef LF_TEST_FAKE_SAMPLER_H
#define LF_TEST_FAKE_SAMPLER_H

#include "model/record.h"
#include "model/sampler_ops.h"

enum { FAKE_MEMORY = 100000 };

typedef struct {
    atomic_bool running;
    atomic_uint hz;
    atomic_bool native;
    atomic_uint starts;
    atomic_uint stops;
    atomic_uint collects;
    atomic_uint describes;
    _Atomic(const char *) refusal;

    /* The next batch has this many new functions with long names, each with a weight of 1. */
    atomic_uint new_functions;

    /* It has this many tasks, in main;nap. Their time is held back until it is asked for, and comes
     * to 2 flat and 3 nested for each microsecond of the worker's. */
    atomic_uint tasks;
    _Atomic(lf_task_urgency) urgency; /* of the last collect */
    atomic_uint cheap_counts;

    /* While it runs, the worker's loop has been stalled for this long; or 0. */
    _Atomic(lf_time) stall_length;

    /* The next collect calls this, on the server's thread. */
    _Atomic(void (*)(void)) meanwhile;

    lf_budget budget;
    lf_buffer batch;
    lf_time sampled_until; /* 0 unless the worker has time to account for */
    bool parked;
    unsigned functions_made;
    lf_time task_time;
    lf_time stall_start;
} fake_sampler;

lf_sampler_ops fake_sampler_init(fake_sampler *fake);
void fake_sampler_destroy(fake_sampler *fake);

#endif
