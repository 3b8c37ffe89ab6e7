/* The threads that have no Python state, which only the kernel lists. */
#include "sampler/native/native.h"

#include "sampler/capture/cpu_timer.h"

/* One can take another's place without changing their number. */
#define LIST_INTERVAL LF_SECOND

static void admit(void *context, int tid) {
    lf_sampler_state *watch = context;
    if (tid == watch->own_threads[0]->tid || tid == watch->own_threads[1]->tid ||
        lf_thread_table_find(&watch->thread_table, tid)) {
        return;
    }
    int64_t cpu_ns = lf_thread_read_clock(lf_thread_clock(tid));
    lf_sampled_thread *thread =
        cpu_ns < 0 ? NULL : lf_sampling_add(watch, tid, (lf_py_thread){0}, lf_clock_now(), cpu_ns);
    if (thread && watch->takes_native) {
        lf_cpu_timer_arm(watch, thread);
    }
}

void lf_native_admit_outsiders(lf_sampler_state *watch, bool urgent) {
    lf_time now = lf_clock_now();
    if (urgent || now - watch->outsiders_listed > LIST_INTERVAL ||
        lf_task_count() != watch->thread_table.count + LF_OWN_THREADS) {
        watch->outsiders_listed = now;
        lf_task_list(admit, watch);
    }
}

void lf_native_dismiss_outsiders(lf_sampler_state *watch) {
    lf_thread_table *thread_table = &watch->thread_table;
    for (size_t i = thread_table->active; i < thread_table->count; i++) {
        if (!lf_thread_table_at(thread_table, i)->python.pthread) {
            lf_sampling_wake(watch, lf_thread_table_at(thread_table, i));
        }
    }
    for (size_t i = thread_table->active; i-- > 0;) {
        if (!lf_thread_table_at(thread_table, i)->python.pthread) {
            lf_sampling_retire(watch, lf_thread_table_at(thread_table, i));
        }
    }
}
