/* If a thread's CPU clock is the same before and after its stack is read, that stack is exact; and
 * for as long as the clock stays so, so does the stack. */
#include "sampler/threads/state.h"

#include "base/hash.h"
#include "python/gil.h"

/* A running thread's position counts as the present for this long. */
#define RECENT (25 * LF_MILLISECOND)

enum {
    FORCED_SAMPLE_TICKS = 6,
    /* A thread that has been still for this many times the gap between two polls is taken to have
     * stayed so until its work began. */
    LONG_STILL = 2,
};

static uint64_t place_of(const lf_stack *stack) {
    uint64_t place = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        const lf_stack_frame *frame = &stack->frames[i];
        place = lf_hash_word(place, (uint64_t)frame->line << 32 | (uint32_t)frame->first_line);
    }
    if (stack->depth) {
        place = lf_hash_bytes(place, stack->frames[0].name.data, stack->frames[0].name.size);
    }
    return place;
}

/* `cpu_ns` has just been read. False, with only the state filled in, if the thread is on a CPU; or
 * with `only_asleep`, if it waits for one. */
static bool read_off_cpu(lf_threads *self, lf_sampled_thread *thread, int64_t cpu_ns,
                         bool only_asleep, lf_thread_sample *sample) {
    const lf_shared_thread *shared = &thread->shared;
    sample->state = LF_STATE_RUNNING;
    sample->cpu_ns = cpu_ns;
    if (lf_cpu_ns_of(thread->shared.tid) != cpu_ns) {
        return false;
    }
    lf_kernel_wait wait = lf_kernel_read_wait(shared->tid);
    if ((only_asleep || self->has_coarse_clocks) && wait.state == LF_STATE_RUNNING) {
        return false;
    }
    lf_thread_motion motion = self->has_coarse_clocks          ? LF_THREAD_MOVING
                              : wait.state == LF_STATE_RUNNING ? LF_THREAD_INTERRUPTED
                                                               : LF_THREAD_ASLEEP;
    sample->result = lf_read_thread_stack(self, thread, motion, &sample->stack);
    /* The kernel does not say where a thread is that waits for a CPU. */
    sample->is_mixed = wait.instruction && sample->result != LF_STACK_UNREADABLE &&
                       lf_threads_want_native(self, thread);
    if (sample->is_mixed) {
        lf_snapshot snapshot = lf_snapshot_of_parked(wait.stack_pointer, wait.instruction);
        sample->lacks_native =
            !lf_native_mix(self->observers->native, &snapshot, &sample->stack, &sample->mixed);
    }
    if (lf_cpu_ns_of(thread->shared.tid) != cpu_ns) {
        return false;
    }
    sample->state = wait.state;
    sample->in_epoll = wait.in_epoll;
    lf_deadlocks_on_wait(shared, &wait, &sample->stack);
    if ((wait.futex && lf_py_is_in_gil(shared->python, wait.futex)) ||
        (wait.state == LF_STATE_RUNNING &&
         lf_stalls_is_shut_out(self->observers->stalls, shared))) {
        sample->state = LF_STATE_GIL_WAIT;
        sample->stack.holds_gil = false;
    } else if (wait.futex && sample->result != LF_STACK_UNREADABLE) {
        lf_contention_on_futex(self->observers->contention, shared, wait.futex, cpu_ns,
                               &sample->stack);
    }
    /* A thread with no frames may have moved to another PyThreadState. */
    if (sample->result != LF_STACK_UNREADABLE && !sample->stack.depth && shared->python.state) {
        self->discovery.is_due = true;
    }
    return true;
}

bool lf_poll_read_sleeper(lf_threads *self, lf_sampled_thread *thread, lf_thread_sample *sample) {
    *sample = (lf_thread_sample){.time = lf_clock_now()};
    int64_t cpu_ns = thread->shared.asleep_cpu_ns;
    return cpu_ns >= 0 && read_off_cpu(self, thread, cpu_ns, false, sample);
}

bool lf_poll_has_run(lf_threads *self, lf_sampled_thread *thread, int64_t cpu_ns) {
    if (cpu_ns < 0 || cpu_ns != thread->shared.asleep_cpu_ns) {
        return true;
    }
    if (!self->has_coarse_clocks) {
        return false;
    }
    lf_stack stack;
    self->poll.reads++;
    /* One walk will do: a torn stack differs too. */
    lf_read_thread_stack(self, thread, LF_THREAD_INTERRUPTED, &stack);
    return place_of(&stack) != thread->history.place;
}

/* The thread has left its rest since a poll that was long ago. If it had long been still, and has
 * been sampled since, it woke when that work began. Otherwise what this poll finds gets half of the
 * time beyond one interval, and that half is returned. */
static lf_time bridge_gap(lf_threads *self, lf_sampled_thread *thread, lf_time now,
                          int64_t cpu_ns) {
    lf_account *account = &thread->account;
    lf_time ran = (cpu_ns - account->cpu_ns) / 1000;
    /* If a call has woken the sampler, the thread slept until then. A poll at the full rate would
     * have last seen that half an interval before, on average. */
    lf_time call_began = self->policy.call_began;
    if (account->rest != LF_AWAKE &&
        call_began > lf_time_max(self->policy.polled, account->confirmed)) {
        lf_time woke = lf_time_min(call_began, now - ran);
        lf_ledger_unmoved(&self->ledger, account,
                          lf_time_max(account->confirmed, woke - self->ledger.poll_interval / 2));
        return 0;
    }
    lf_time extra = now - account->confirmed - ran - self->ledger.poll_interval;
    if (account->rest == LF_AWAKE || extra <= self->ledger.poll_interval) {
        return 0;
    }
    bool woke_to_work = thread->history.sampled > account->confirmed &&
                        account->confirmed - account->resting.time > LONG_STILL * extra;
    lf_ledger_unmoved(&self->ledger, account, account->confirmed + (woke_to_work ? extra : 0));
    return woke_to_work ? 0 : extra / 2;
}

/* How long a busy thread has been off the CPU since anything was last known of it. */
static lf_time time_stopped(const lf_sampled_thread *thread, lf_time now, int64_t cpu_ns) {
    const lf_thread_history *history = &thread->history;
    lf_time since = lf_time_max(history->sampled, thread->account.advanced_to);
    int64_t since_ns = lf_time_max(history->sampled_cpu_ns, thread->account.cpu_ns);
    return now - since - (cpu_ns - since_ns) / 1000;
}

bool lf_poll_thread(lf_threads *self, lf_sampled_thread *thread, lf_poll_kind kind) {
    lf_shared_thread *shared = &thread->shared;
    lf_account *account = &thread->account;
    int64_t cpu_ns = lf_cpu_ns_of(thread->shared.tid);
    lf_time now = lf_clock_now();
    /* A clock that has gone back is another thread's, with the same id. */
    if (cpu_ns < account->cpu_ns) {
        thread->has_exited = true;
        return true;
    }
    bool has_run = lf_poll_has_run(self, thread, cpu_ns);
    self->shared.runs += has_run;
    shared->runs += has_run;
    if (has_run) {
        lf_contention_on_wake(self->observers->contention, shared);
        lf_deadlocks_on_run(self->observers->deadlocks, shared, cpu_ns);
    }
    if (!has_run && (account->rest != LF_AWAKE || kind == LF_POLL_REFRESH)) {
        if (account->rest != LF_AWAKE) {
            lf_ledger_unmoved(&self->ledger, account, now);
        }
        return false;
    }
    bool has_stopped = thread->history.is_busy &&
                       now - thread->history.sampled > lf_cpu_timer_longest_gap(&thread->timer);
    lf_time own_share = bridge_gap(self, thread, now, cpu_ns);
    unsigned weight = own_share ? 1 : self->poll.stretch;
    if (has_stopped && kind == LF_POLL_PROMPTED && !own_share) {
        own_share = time_stopped(thread, now, cpu_ns);
    }
    thread->settlement.has_changed = true;
    if (self->shared.is_sampling && !lf_ledger_advance(&self->ledger, account, now, cpu_ns)) {
        return true;
    }
    lf_thread_sample sample = {.time = now};
    /* A busy thread's own samples tell where it is. */
    bool only_asleep =
        thread->history.is_busy && kind != LF_POLL_RANDOM && lf_cpu_timer_is_armed(&thread->timer);
    bool is_off_cpu = read_off_cpu(self, thread, cpu_ns, only_asleep, &sample);
    bool is_asleep = sample.state != LF_STATE_RUNNING;
    shared->asleep_cpu_ns = is_asleep && sample.result != LF_STACK_UNREADABLE ? cpu_ns : -1;
    lf_record_activity activity = {0};
    if (is_off_cpu) {
        lf_time since = shared->position.time;
        activity = lf_positions_update(self, thread, &sample);
        shared->position.time = !has_run && is_asleep ? since : shared->position.time;
        self->poll.reads++;
        uint64_t place = place_of(&sample.stack);
        sample.has_just_woken = place == thread->history.place;
        if (is_asleep) {
            thread->poll.slept_ns = cpu_ns;
            lf_poll_policy_on_sleep(&self->policy, &thread->history, now, place, has_stopped);
        }
    }
    if (!self->shared.is_sampling) {
        return true;
    }
    if (is_asleep) {
        lf_ledger_credit(&self->ledger, account, activity, own_share);
    }
    if (kind == LF_POLL_REFRESH && !is_asleep) {
        return true;
    }
    if (is_off_cpu) {
        if (kind == LF_POLL_RANDOM && !is_asleep) {
            sample.preemption = lf_cpu_time_find_preemption(self, thread);
        }
        /* A thread whose CPU this poll has taken was not waiting for one. */
        bool claims = kind == LF_POLL_RANDOM && sample.preemption != LF_PREEMPTED_BY_POLL &&
                      sample.preemption != LF_PREEMPTED_AFTER_POLL;
        lf_ledger_off_cpu(&self->ledger, account, activity, claims ? weight : 0);
    }
    if (kind != LF_POLL_REFRESH) {
        if (is_off_cpu) {
            lf_batch_count_sample(self->shared.batch);
        }
        lf_cpu_time_on_poll(self, thread, kind, is_off_cpu ? &sample : NULL, activity);
    }
    return true;
}

void lf_poll_active(lf_threads *self, lf_poll_kind kind) {
    bool any_exited = false;
    for (size_t i = self->shared.active_count; i-- > 0;) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        lf_poll_thread(self, thread, kind);
        any_exited = any_exited || thread->has_exited;
        lf_idle_consider(self, thread);
    }
    if (any_exited) {
        lf_events_drain(self); /* their last samples */
        for (size_t i = self->shared.active_count; i-- > 0;) {
            if (lf_thread_at(self, i)->has_exited) {
                lf_threads_remove(self, lf_thread_at(self, i));
                self->discovery.is_due = true;
            }
        }
    }
}

static bool needs_forced_sample(const lf_sampled_thread *thread, lf_time asked) {
    const lf_shared_thread *shared = &thread->shared;
    bool was_running =
        shared->position.state == LF_STATE_RUNNING && shared->position_seen > asked - RECENT;
    return thread->positions.is_dump_due ||
           (!lf_thread_was_asleep(shared) && shared->position_seen < asked && !was_running);
}

/* True if the thread will take its own stack at the next kernel tick that finds it running. */
static bool force_sample(const lf_threads *self, lf_sampled_thread *thread) {
    if (self->has_timers && thread->poll.forced == LF_NO_TIMER &&
        !lf_kernel_thread_blocks_signal(thread->shared.tid, LF_SIGNAL)) {
        thread->poll.forced = lf_capture_new_timer(thread->shared.tid, LF_TIMER_FOR_FORCED_SAMPLES);
        if (thread->poll.forced != LF_NO_TIMER) {
            lf_timer_arm(thread->poll.forced, LF_EVERY_TICK, 0);
        }
    }
    return thread->poll.forced != LF_NO_TIMER;
}

void lf_poll_running(lf_threads *self) {
    lf_time asked = lf_clock_now();
    lf_time give_up = asked + FORCED_SAMPLE_TICKS * self->timer_settings.tick;
    for (bool is_waiting = true; is_waiting;) {
        is_waiting = false;
        bool may_wait = lf_clock_now() < give_up;
        for (size_t i = 0; i < self->shared.active_count; i++) {
            lf_sampled_thread *thread = lf_thread_at(self, i);
            if (needs_forced_sample(thread, asked) && (!may_wait || !force_sample(self, thread))) {
                lf_thread_sample sample = {.time = lf_clock_now()};
                lf_cpu_time_read_running(self, thread, &sample);
                if (thread->positions.is_dump_due) {
                    lf_positions_dump(self, thread, &sample);
                }
            }
            is_waiting = is_waiting || (may_wait && needs_forced_sample(thread, asked));
        }
        if (is_waiting) {
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
            lf_events_drain(self);
            lf_poll_active(self, LF_POLL_REFRESH);
        }
    }
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        lf_timer_free(thread->poll.forced);
        thread->poll.forced = LF_NO_TIMER;
    }
}
