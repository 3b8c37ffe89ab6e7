/* An idle thread has an open span, and is checked only in its turn, at a rate that does not grow
 * with the number of threads. One that has run becomes active again. If many are active already, it
 * is read and stays idle, and what was found holds until its next turn. Turns do not depend on what
 * a thread does, so that is right on average, and every window has all of each thread's time.
 *
 * No thread can run Python without the GIL. While its version stays the same, turns are rare. */
#include "sampler/threads/state.h"

#define IDLE_AFTER (100 * LF_MILLISECOND)

/* A thread that stays outside Python can still change its kind of wait, or end. */
#define PAUSE_BETWEEN_ROUNDS LF_SECOND
#define PAUSE_PER_THREAD LF_MILLISECOND

enum {
    MANY_ACTIVE = 32,
    TOO_MANY_ACTIVE = 64,
    CLOCKS_PER_PERIOD = 32,
    READS_PER_PERIOD = 3,
    MAX_PERIODS = 25, /* that one check makes up for */
};

void lf_idle_activate(lf_threads *self, lf_sampled_thread *thread) {
    if (!lf_thread_table_is_active(&self->table, thread)) {
        thread->account.confirmed = lf_time_max(thread->account.confirmed, self->idle.still_until);
        lf_thread_table_activate(&self->table, thread);
    }
}

/* Makes the thread idle, and opens its span if it is only resting. Some threads are never idle: the
 * main one, which is worth more than a turn; the GIL's last holder, which can take that again with
 * no trace; and one whose stall is being timed. */
static void deactivate(lf_threads *self, lf_sampled_thread *thread) {
    lf_account *account = &thread->account;
    lf_address state = thread->shared.python.state;
    if (thread->shared.tid == self->events.pid || account->rest == LF_AWAKE || thread->has_exited ||
        !lf_thread_was_asleep(&thread->shared) || thread->positions.is_dump_due ||
        thread->shared.position.state == LF_STATE_GIL_WAIT ||
        lf_stalls_is_timing(&thread->shared) || (state && state == self->idle.gil.last_holder)) {
        return;
    }
    lf_ledger_unmoved(&self->ledger, account, account->confirmed);
    if (account->rest == LF_PARKED) {
        lf_thread_table_deactivate(&self->table, thread);
    }
}

void lf_idle_consider(lf_threads *self, lf_sampled_thread *thread) {
    const lf_account *account = &thread->account;
    if (self->shared.active_count > TOO_MANY_ACTIVE ||
        (account->rest == LF_PARKED && account->confirmed - account->resting.time > IDLE_AFTER)) {
        deactivate(self, thread);
    }
}

static void take_turn(lf_threads *self, lf_sampled_thread *thread, lf_time now) {
    bool has_many = self->shared.active_count >= MANY_ACTIVE;
    if (lf_thread_table_is_active(&self->table, thread)) {
        if (self->shared.active_count > MANY_ACTIVE) {
            deactivate(self, thread);
        }
        return;
    }
    int64_t cpu_ns = lf_cpu_ns_of(thread->shared.tid);
    if (!lf_poll_has_run(self, thread, cpu_ns)) {
        thread->account.confirmed = now;
        return;
    }
    lf_idle_activate(self, thread);
    if (has_many && self->shared.is_sampling) {
        lf_time ran = lf_time_max(cpu_ns - thread->account.cpu_ns, 0) / 1000;
        thread->account.confirmed = lf_time_max(thread->account.confirmed, lf_clock_now() - ran);
        lf_poll_thread(self, thread, LF_POLL_PROMPTED);
        deactivate(self, thread);
    }
}

/* The GIL's last holder, if it is among these threads of the table; or NULL. */
static lf_sampled_thread *last_holder(const lf_threads *self, size_t first, size_t end) {
    for (size_t i = first; i < end && self->idle.gil.last_holder; i++) {
        if (lf_thread_at(self, i)->shared.python.state == self->idle.gil.last_holder) {
            return lf_thread_at(self, i);
        }
    }
    return NULL;
}

uint64_t lf_idle_version(const lf_threads *self) {
    uint64_t version = self->idle.gil.version;
    bool has_idle = self->shared.active_count < self->shared.thread_count;
    bool is_sure = (version == self->idle.clean_version || !has_idle) &&
                   !self->discovery.has_subinterpreters &&
                   !lf_native_is_on(self->observers->native) &&
                   last_holder(self, 0, self->shared.active_count);
    return is_sure ? version : 0;
}

/* Most often, a thread that has woken is the one that has had the GIL since. */
static void follow_gil(lf_threads *self) {
    size_t active = self->shared.active_count;
    self->idle.gil = lf_py_read_gil_version();
    if (active < MANY_ACTIVE && !last_holder(self, 0, active) &&
        self->idle.gil.version != self->idle.clean_version) {
        lf_sampled_thread *holder = last_holder(self, active, self->shared.thread_count);
        if (holder) {
            lf_idle_activate(self, holder);
        }
    }
}

void lf_idle_check(lf_threads *self, bool all) {
    lf_time now = lf_clock_now();
    size_t count = self->shared.thread_count;
    lf_time elapsed = lf_time_min(now - self->idle.checked, MAX_PERIODS * self->shared.period);
    self->idle.checked = now;
    follow_gil(self);
    if (lf_idle_version(self)) {
        self->idle.still_until = now;
        lf_time pause = PAUSE_BETWEEN_ROUNDS + (lf_time)count * PAUSE_PER_THREAD;
        if (!all && !self->idle.left && now - self->idle.round_ended < pause) {
            return;
        }
    }
    if (all || !self->idle.left || count <= CLOCKS_PER_PERIOD) {
        self->idle.left = count;
        self->idle.round_version = self->idle.gil.version;
    }
    lf_time period = lf_time_max(self->shared.period, 1);
    size_t clocks = CLOCKS_PER_PERIOD * (size_t)(1 + elapsed / period);
    size_t reads_before = self->poll.reads;
    size_t last_read = reads_before + 1 + (size_t)(READS_PER_PERIOD * elapsed / period);
    for (; count && self->idle.left && (all || (clocks-- && self->poll.reads < last_read));
         self->idle.left--) {
        take_turn(self, lf_thread_table_next(&self->table), now);
    }
    self->poll.reads = reads_before;
    if (!self->idle.left) {
        self->idle.clean_version = self->idle.round_version;
        self->idle.round_ended = now;
    }
}
