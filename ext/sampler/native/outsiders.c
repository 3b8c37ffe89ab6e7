/* The threads that have no Python state, which only the kernel lists. */
#include "sampler/native/native.h"

#include "sampler/pace.h"

/* One can take another's place without changing their number. */
#define LIST_INTERVAL LF_SECOND

static void admit(void *context, int tid) {
    lf_watch *watch = context;
    if (tid == watch->own_threads[0]->tid || tid == watch->own_threads[1]->tid ||
        lf_roster_find(&watch->roster, tid)) {
        return;
    }
    int64_t cpu_ns = lf_thread_read_clock(lf_thread_clock(tid));
    lf_watched *thread =
        cpu_ns < 0 ? NULL : lf_watch_add(watch, tid, (lf_py_thread){0}, lf_clock_now(), cpu_ns);
    if (thread && watch->takes_native) {
        lf_pace_arm(watch, thread);
    }
}

void lf_native_admit_outsiders(lf_watch *watch, bool urgent) {
    lf_time now = lf_clock_now();
    if (urgent || now - watch->outsiders_listed > LIST_INTERVAL ||
        lf_task_count() != watch->roster.count + LF_OWN_THREADS) {
        watch->outsiders_listed = now;
        lf_task_list(admit, watch);
    }
}

void lf_native_dismiss_outsiders(lf_watch *watch) {
    lf_roster *roster = &watch->roster;
    for (size_t i = roster->active; i < roster->count; i++) {
        if (!lf_roster_at(roster, i)->python.pthread) {
            lf_watch_wake(watch, lf_roster_at(roster, i));
        }
    }
    for (size_t i = roster->active; i-- > 0;) {
        if (!lf_roster_at(roster, i)->python.pthread) {
            lf_watch_retire(watch, lf_roster_at(roster, i));
        }
    }
}
