#include "sampler/threads/discovery.h"

#include "os/thread_info.h"
#include "sampler/capture/cpu_timer.h"

enum { PAUSE_PER_COST = 1000, URGENT_TRIES = 3 };

static void visit(void *context, lf_py_thread python, int rank) {
    lf_sampler_state *watch = context;
    int tid = lf_task_of_pthread(python.pthread);
    /* A state can outlive its thread, whose descriptor one of ours may then have been given. */
    if (tid <= 0 || tid == watch->own_threads[0]->tid || tid == watch->own_threads[1]->tid) {
        return;
    }
    lf_sampled_thread *thread = lf_thread_table_find(&watch->thread_table, tid);
    if (!thread) {
        int64_t cpu_ns = lf_thread_read_clock(lf_thread_clock(tid));
        thread = cpu_ns < 0 ? NULL : lf_sampling_add(watch, tid, python, lf_clock_now(), cpu_ns);
        if (!thread) {
            return;
        }
        lf_cpu_timer_arm(watch, thread);
    }
    if (thread->census != watch->census.number || rank > thread->rank) {
        thread->census = watch->census.number;
        thread->rank = rank;
        thread->found = python;
    }
}

static void follow_moved_threads(lf_sampler_state *watch) {
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        if (thread->census == watch->census.number && thread->found.state != thread->python.state) {
            thread->python = thread->found;
            thread->still_ns = -1;
            lf_sampling_wake(watch, thread);
        }
    }
}

void lf_discover_threads(lf_sampler_state *watch, bool urgent) {
    if (!urgent && lf_clock_now() < watch->census.not_before) {
        return;
    }
    uint64_t stamp = lf_py_census_stamp(&watch->census.several);
    if (stamp == watch->census.stamp && !watch->census.several && !watch->census.due) {
        return;
    }
    int64_t began_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
    /* A state is listed before its thread has signed it, so a change calls for one more walk. */
    watch->census.due = stamp != watch->census.stamp;
    watch->census.stamp = stamp;
    bool whole = false;
    for (int tries = urgent ? URGENT_TRIES : 1; tries > 0 && !whole; tries--) {
        watch->census.number++;
        whole = lf_py_census(visit, watch);
    }
    watch->census.due = watch->census.due || !whole;
    follow_moved_threads(watch);
    lf_time cost = (lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) - began_ns) / 1000;
    lf_time pause = cost * PAUSE_PER_COST;
    watch->census.not_before = lf_clock_now() + (pause < 5 * LF_SECOND ? pause : 5 * LF_SECOND);
}
