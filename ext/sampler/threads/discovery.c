#include "sampler/threads/state.h"

enum { PAUSE_PER_COST = 1000, URGENT_TRIES = 3 };
#define LONGEST_PAUSE (5 * LF_SECOND)

/* One native thread can take another's place without changing their number. */
#define LIST_INTERVAL LF_SECOND

/* NULL if the thread is one of ours, or gone, or there is no room. */
static lf_sampled_thread *find_or_add(lf_threads *self, int tid, lf_py_thread python, bool arms) {
    if (tid <= 0 || lf_is_own_thread(self->shared.own, tid)) {
        return NULL;
    }
    lf_sampled_thread *thread = lf_thread_table_find(&self->table, tid);
    if (!thread) {
        int64_t cpu_ns = lf_cpu_ns_of(tid);
        thread = cpu_ns < 0 ? NULL : lf_threads_add(self, tid, python, lf_clock_now(), cpu_ns);
        if (thread && arms) {
            lf_threads_arm(self, thread);
        }
    }
    return thread;
}

static void visit_state(void *context, lf_py_thread python, int rank) {
    lf_threads *self = context;
    /* A state can outlive its thread, whose descriptor one of ours may then have been given. */
    lf_sampled_thread *thread =
        find_or_add(self, lf_kernel_tid_of_pthread(python.pthread), python, true);
    if (thread &&
        (thread->discovery.walk != self->discovery.walk || rank > thread->discovery.rank)) {
        thread->discovery.walk = self->discovery.walk;
        thread->discovery.rank = rank;
        thread->discovery.found = python;
    }
}

static void follow_changes_of_state(lf_threads *self) {
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        if (thread->discovery.walk == self->discovery.walk &&
            thread->discovery.found.state != thread->shared.python.state) {
            thread->shared.python = thread->discovery.found;
            thread->shared.asleep_cpu_ns = -1;
            lf_idle_activate(self, thread);
        }
    }
}

void lf_discover_threads(lf_threads *self, bool urgent) {
    if (!urgent && lf_clock_now() < self->discovery.not_before) {
        return;
    }
    uint64_t version = lf_py_states_version(&self->discovery.has_subinterpreters);
    bool has_changed = version != self->discovery.version;
    if (!has_changed && !self->discovery.has_subinterpreters && !self->discovery.is_due) {
        return;
    }
    int64_t began_ns = lf_this_thread_cpu_ns();
    /* A state is listed before its thread has stored its id in it, so a change calls for one more
     * walk. */
    self->discovery.is_due = has_changed;
    self->discovery.version = version;
    bool is_whole = false;
    for (int tries = urgent ? URGENT_TRIES : 1; tries > 0 && !is_whole; tries--) {
        self->discovery.walk++;
        is_whole = lf_py_list_states(visit_state, self);
    }
    self->discovery.is_due = self->discovery.is_due || !is_whole;
    follow_changes_of_state(self);
    lf_time cost = (lf_this_thread_cpu_ns() - began_ns) / 1000;
    self->discovery.not_before = lf_clock_now() + lf_time_min(cost * PAUSE_PER_COST, LONGEST_PAUSE);
}

static lf_py_thread state_on_stack(const lf_threads *self, const lf_sampled_thread *thread) {
    /* A thread's descriptor lies just above its C stack; the first thread's stack is above all. */
    lf_address top =
        thread->shared.tid == self->events.pid ? UINTPTR_MAX : thread->shared.python.pthread;
    lf_address bottom = 0;
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_address descriptor = self->shared.threads[i]->python.pthread;
        bottom = descriptor < top && descriptor > bottom ? descriptor : bottom;
    }
    return lf_py_state_on_stack(thread->shared.python, bottom, top);
}

lf_stack_result lf_read_thread_stack(const lf_threads *self, const lf_sampled_thread *thread,
                                     lf_thread_motion motion, lf_stack *stack) {
    lf_py_thread python =
        self->discovery.has_subinterpreters ? state_on_stack(self, thread) : thread->shared.python;
    return lf_stack_read(self->shared.reader, python, motion, stack);
}

static void visit_tid(void *context, int tid) {
    lf_threads *self = context;
    find_or_add(self, tid, (lf_py_thread){0}, lf_native_is_on(self->observers->native));
}

void lf_discover_native_threads(lf_threads *self, bool urgent) {
    lf_time now = lf_clock_now();
    if (urgent || now - self->discovery.all_listed > LIST_INTERVAL ||
        lf_kernel_count_threads() != self->shared.thread_count + LF_OWN_THREADS) {
        self->discovery.all_listed = now;
        lf_kernel_list_threads(visit_tid, self);
    }
}

void lf_forget_native_threads(lf_threads *self) {
    for (size_t i = self->shared.active_count; i < self->shared.thread_count; i++) {
        if (!lf_thread_at(self, i)->shared.python.pthread) {
            lf_idle_activate(self, lf_thread_at(self, i));
        }
    }
    for (size_t i = self->shared.active_count; i-- > 0;) {
        if (!lf_thread_at(self, i)->shared.python.pthread) {
            lf_threads_remove(self, lf_thread_at(self, i));
        }
    }
}
