#include "sampler/threads/state.h"

#include <unistd.h>

enum { MAX_PLANNED_THREADS = 16 };

/* --- Coming and going --- */

lf_sampled_thread *lf_threads_add(lf_threads *self, int tid, lf_py_thread python, lf_time now,
                                  int64_t cpu_ns) {
    /* A quarter of the budget is for the batches, with what they have taken already. */
    lf_budget *budget = self->shared.budget;
    size_t batches = lf_batch_memory(self->shared.batch) + self->ledger.claims.capacity;
    bool has_room = budget->used - batches < budget->limit / 4 * 3;
    lf_sampled_thread *thread = has_room ? lf_thread_table_add(&self->table, tid) : NULL;
    if (!thread) {
        lf_batch_count_loss(self->shared.batch, LF_LOSS_MEMORY_LIMIT, 1);
        self->discovery.is_due = true;
        return NULL;
    }
    thread->shared = (lf_shared_thread){
        .tid = tid,
        .python = python,
        .asleep_cpu_ns = -1,
        .runs = 1,
        .tasks = &thread->tasks,
        .stalls = &thread->stalls,
        .deadlocks = &thread->deadlocks,
        .contention = &thread->contention,
    };
    thread->timer = lf_cpu_timer_of(tid, &self->timer_settings, &thread->account);
    thread->poll.forced = LF_NO_TIMER;
    thread->settlement.last_sample.budget = budget;
    lf_settlement_open(thread, now, cpu_ns);
    lf_poll_policy_on_change(&self->policy, now);
    return thread;
}

void lf_threads_arm(lf_threads *self, lf_sampled_thread *thread) {
    if (self->shared.is_sampling && self->has_timers && !lf_cpu_timer_arm(&thread->timer)) {
        lf_batch_count_loss(self->shared.batch, LF_LOSS_NO_TIMER, 1);
    }
}

static void disarm(lf_threads *self, lf_sampled_thread *thread) {
    lf_cpu_timer_disarm(&thread->timer);
    lf_timer_free(thread->poll.forced);
    thread->poll.forced = LF_NO_TIMER;
    lf_free(self->shared.budget, thread->poll.audit);
    thread->poll.audit = NULL;
    thread->poll.has_biased_reads = false;
}

void lf_threads_remove(lf_threads *self, lf_sampled_thread *thread) {
    lf_account *account = &thread->account;
    self->shared.runs++;
    lf_stalls_forget(self->observers->stalls, &thread->shared);
    lf_deadlocks_forget(self->observers->deadlocks, &thread->shared);
    lf_contention_on_wake(self->observers->contention, &thread->shared);
    lf_idle_activate(self, thread);
    if (self->shared.is_sampling) {
        if (account->rest == LF_PARKED) {
            lf_ledger_advance(&self->ledger, account, lf_clock_now(), account->cpu_ns);
        }
        lf_settlement_book_tail(self, thread);
        lf_ledger_settle(&self->ledger, account, account->advanced_to, 0, true);
    }
    disarm(self, thread);
    lf_buffer_release(&thread->settlement.last_sample);
    lf_thread_table_remove(&self->table, thread);
    if (account->thread == LF_NO_THREAD && !lf_account_has_claims(account)) {
        lf_free(self->shared.budget, thread);
    } else {
        thread->table.next = self->exited;
        self->exited = thread;
    }
}

bool lf_threads_want_native(const lf_threads *self, const lf_sampled_thread *thread) {
    const lf_native *native = self->observers->native;
    return lf_native_is_ready(native) &&
           ((lf_native_is_on(native) && self->shared.is_sampling) ||
            thread->positions.is_dump_due ||
            (thread->native_until && lf_clock_now() < thread->native_until));
}

/* --- The observers' callbacks. What they are shown is the first member of its owner. --- */

static const lf_shared_thread *find_thread(const lf_shared_state *shared, int tid) {
    return (const lf_shared_thread *)lf_thread_table_find(&((const lf_threads *)shared)->table,
                                                          tid);
}

static bool read_sleeper(const lf_shared_state *shared, const lf_shared_thread *thread,
                         lf_thread_sample *sample) {
    return lf_poll_read_sleeper((lf_threads *)shared, (lf_sampled_thread *)thread, sample);
}

static void want_native(const lf_shared_state *shared, const lf_shared_thread *thread) {
    lf_native *native = ((const lf_threads *)shared)->observers->native;
    ((lf_sampled_thread *)thread)->native_until = lf_native_ask(native, shared->period);
}

lf_threads *lf_threads_new(lf_budget *budget, const lf_observers *observers,
                           const lf_own_threads *own) {
    lf_threads *self = lf_alloc(budget, sizeof *self);
    lf_batch *batch = self ? lf_batch_new(budget) : NULL;
    lf_stack_reader *reader = batch ? lf_stack_reader_new(budget) : NULL;
    if (!reader) {
        lf_batch_free(batch);
        lf_free(budget, self);
        return NULL;
    }
    self->shared = (lf_shared_state){
        .budget = budget,
        .batch = batch,
        .reader = reader,
        .own = own,
        .find_thread = find_thread,
        .read_sleeper = read_sleeper,
        .want_native = want_native,
    };
    self->observers = observers;
    self->has_coarse_clocks = lf_timer_has_coarse_clocks();
    self->timer_settings.tick = lf_timer_tick();
    self->ledger = (lf_ledger){.batch = batch, .claims.budget = budget};
    self->events.pid = getpid();
    self->discovery.is_due = true;
    self->pools.members.rows.budget = budget;
    self->table.shared = &self->shared;
    self->table.list.budget = budget;
    return self;
}

void lf_threads_free(lf_threads *self) {
    lf_batch_free(self->shared.batch);
    lf_free(self->shared.budget, self->shared.reader);
    lf_free(self->shared.budget, self);
}

const lf_shared_state *lf_threads_shared_state(const lf_threads *self) {
    return &self->shared;
}

/* --- Settings --- */

static void adjust_timers(lf_threads *self) {
    if (!self->shared.is_sampling) {
        return;
    }
    lf_capture_set_births(self->has_timers ? LF_BIRTHS_ARMED : LF_BIRTHS_REPORTED);
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        if (self->has_timers) {
            lf_threads_arm(self, thread);
            lf_cpu_timer_adjust(&thread->timer);
        } else {
            disarm(self, thread);
        }
    }
}

void lf_threads_set_period(lf_threads *self, lf_time period) {
    self->shared.period = self->timer_settings.period = period;
    self->ledger.poll_interval = self->ledger.longest_interval = period;
    lf_poll_policy_start(&self->policy, lf_clock_now(), period);
    adjust_timers(self);
}

void lf_threads_allow_timers(lf_threads *self, bool is_allowed) {
    if (is_allowed != self->has_timers) {
        self->has_timers = is_allowed;
        adjust_timers(self);
    }
}

void lf_threads_allow_perf(lf_threads *self, lf_perf_use use) {
    if (use == self->perf_use) {
        return;
    }
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_cpu_timer_remove_perf(&lf_thread_at(self, i)->timer);
    }
    self->perf_use = use;
    self->perf_support = use == LF_PERF_ALWAYS ? lf_perf_try() : LF_PERF_WORKS;
}

void lf_threads_refresh(lf_threads *self, bool all) {
    lf_events_drain(self);
    lf_discover_threads(self, all);
    lf_idle_check(self, all);
    lf_poll_active(self, LF_POLL_REFRESH);
}

void lf_threads_close_span(lf_threads *self, lf_sampled_thread *thread) {
    lf_account *account = &thread->account;
    lf_idle_activate(self, thread);
    if (account->rest == LF_PARKED) {
        lf_ledger_unmoved(&self->ledger, account, lf_clock_now());
        lf_ledger_advance(&self->ledger, account, account->confirmed, account->cpu_ns);
    } else if (account->rest == LF_RESTING) {
        account->rest = LF_AWAKE;
    }
}

void lf_threads_take_native(lf_threads *self, bool native) {
    if (native == lf_native_is_on(self->observers->native)) {
        return;
    }
    /* The parked threads are read again, with native frames or without. */
    if (self->shared.is_sampling) {
        lf_threads_refresh(self, true);
        for (size_t i = 0; i < self->shared.thread_count; i++) {
            lf_threads_close_span(self, lf_thread_at(self, i));
        }
        lf_poll_policy_on_change(&self->policy, lf_clock_now());
    }
    lf_native_turn(self->observers->native, native);
    if (!native) {
        lf_forget_native_threads(self);
    }
}

/* --- Sampling --- */

void lf_threads_start(lf_threads *self) {
    lf_events_drain(self);
    self->shared.is_sampling = true;
    lf_ledger_open(&self->ledger, lf_process_cpu_ns(), lf_settlement_own_ns(self));
    self->settlement.young_deficit_ns = 0;
    lf_contention_start(self->observers->contention);
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        int64_t cpu_ns = lf_cpu_ns_of(thread->shared.tid);
        if (cpu_ns >= thread->account.cpu_ns) {
            lf_settlement_open(thread, lf_clock_now(), cpu_ns);
        }
    }
    adjust_timers(self);
    self->discovery.is_due = true;
    lf_discover_threads(self, true);
    if (lf_native_is_on(self->observers->native)) {
        lf_discover_native_threads(self, true);
    }
    self->idle.gil = lf_py_read_gil_version();
    lf_poll_active(self, LF_POLL_PROMPTED);
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        thread->settlement.schedule = lf_kernel_read_schedule(thread->shared.tid);
    }
    lf_pools_start(self);
    lf_poll_policy_start(&self->policy, lf_clock_now(), self->shared.period);
}

void lf_threads_stop(lf_threads *self) {
    lf_capture_set_births(LF_BIRTHS_IGNORED);
    int64_t process_ns = lf_process_cpu_ns();
    lf_threads_refresh(self, true);
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        lf_threads_close_span(self, thread);
        lf_settlement_book_tail(self, thread);
        disarm(self, thread);
    }
    lf_settlement_close(self, process_ns, true);
    lf_contention_on_poll(self->observers->contention);
    lf_stalls_on_stop(self->observers->stalls);
    lf_calls_stop(self->observers->calls);
    lf_tasks_stop(self->observers->tasks);
    self->shared.is_sampling = false;
    lf_events_drain(self); /* for the timers of threads that were born meanwhile */
}

void lf_threads_check_main_thread(lf_threads *self) {
    if (self->has_timers) {
        lf_main_waker_check(&self->main_waker, &self->shared);
    }
}

void lf_threads_poll(lf_threads *self, lf_poll_kind kind, lf_poll_time time) {
    const unsigned stretch = time.stretch;
    lf_time now = lf_clock_now();
    const int64_t began_ns = time.woke_ns;
    if (self->poll.ended_ns && began_ns > self->poll.ended_ns) {
        lf_smooth(&self->timer_settings.wake_ns, began_ns - self->poll.ended_ns,
                  LF_USUAL_SMOOTHING);
    }
    self->poll.stretch = stretch;
    self->poll.reads = 0;
    if (kind == LF_POLL_RANDOM) {
        lf_cpu_time_on_wake_up(self, time);
    }
    lf_events_drain(self);
    if (self->discovery.is_due) {
        lf_discover_threads(self, false);
    }
    lf_idle_check(self, false);
    lf_poll_active(self, kind);
    lf_stalls_on_poll(self->observers->stalls, false);
    lf_pools_poll(self, false);
    lf_native_update(self->observers->native);
    lf_threads_check_main_thread(self);
    if (kind == LF_POLL_RANDOM) {
        lf_time interval = self->policy.interval;
        self->totals.polled += lf_time_min(now - self->policy.polled, interval * stretch * 3 / 2) *
                               self->shared.period / interval;
        int64_t cost_ns = lf_poll_cost_ns(lf_this_thread_cpu_ns() - began_ns,
                                          lf_clock_now() - time.due - time.late,
                                          self->has_coarse_clocks ? self->timer_settings.tick : 0);
        /* A stretched poll takes in several intervals' samples, so its cost is divided. */
        lf_poll_policy_on_poll(&self->policy, now, cost_ns / stretch, self->poll.reads,
                               lf_tasks_exist(self->observers->tasks));
        self->ledger.poll_interval = self->policy.interval;
        self->ledger.longest_interval = self->policy.interval * stretch;
        /* These three limit their own costs, so they are not counted in that of the poll. */
        lf_contention_on_poll(self->observers->contention);
        lf_calls_on_poll(self->observers->calls, false);
        lf_tasks_on_poll(self->observers->tasks);
    }
    self->poll.ended_ns = lf_this_thread_cpu_ns();
}

unsigned lf_threads_plan(lf_threads *self, lf_time now, lf_sleep_plan *plan) {
    lf_thread_reading threads[MAX_PLANNED_THREADS];
    size_t active = self->shared.active_count;
    lf_poll_readings readings = {
        .threads = threads,
        .needs_full_rate = !self->has_timers || active > MAX_PLANNED_THREADS ||
                           lf_stalls_need_polls(self->observers->stalls) ||
                           lf_py_thread_with_pending_signal(),
        .has_tasks = lf_tasks_exist(self->observers->tasks),
        .has_calls = lf_calls_are_dense(self->observers->calls, self->policy.interval),
        .has_idle_threads = active < self->shared.thread_count,
        .gil_version = lf_idle_version(self),
    };
    /* Otherwise a round of the idle threads would take many times as long. */
    readings.needs_full_rate =
        readings.needs_full_rate || (self->idle.left && !readings.gil_version);
    for (size_t i = 0; i < active && !readings.needs_full_rate; i++) {
        const lf_sampled_thread *thread = lf_thread_at(self, i);
        const lf_shared_thread *shared = &thread->shared;
        bool is_timed = lf_cpu_timer_is_armed(&thread->timer);
        threads[readings.count++] = (lf_thread_reading){
            .history = &thread->history,
            .tid = shared->tid,
            .longest_gap = is_timed ? lf_cpu_timer_longest_gap(&thread->timer) : 0,
            .is_asleep = lf_thread_was_asleep(shared) && shared->position.state != LF_STATE_RUNNING,
            .runs_loop = lf_stalls_thread_has_loop(shared),
            .had_gil_last = shared->python.state == self->idle.gil.last_holder,
        };
        readings.needs_full_rate =
            shared->position.state == LF_STATE_GIL_WAIT || lf_cpu_time_needs_polls(thread, now);
    }
    return lf_poll_policy_plan(&self->policy, now, readings, plan);
}

void lf_threads_after_sleep(lf_threads *self, lf_sleep_outcome outcome) {
    if (outcome.expects_work) {
        lf_poll_policy_on_call(&self->policy, outcome.due);
    }
    self->idle.still_until = lf_time_max(self->idle.still_until, outcome.confirmed);
    if (!lf_tasks_exist(self->observers->tasks)) {
        lf_tasks_skip_to(self->observers->tasks,
                         lf_time_min(outcome.due, lf_clock_now()) - self->policy.interval);
    }
    for (size_t i = 0; i < self->shared.active_count && outcome.confirmed; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        lf_account *account = &thread->account;
        if (account->rest != LF_AWAKE && account->confirmed < outcome.confirmed &&
            !thread->history.is_busy) {
            lf_ledger_unmoved(&self->ledger, account, outcome.confirmed);
        }
    }
}

lf_time lf_threads_interval(const lf_threads *self) {
    return self->policy.interval;
}

/* --- The status --- */

lf_totals lf_threads_totals(const lf_threads *self) {
    lf_totals totals = self->totals;
    totals.threads_ns = lf_settlement_own_ns(self);
    if (self->shared.is_sampling) {
        lf_time asleep = lf_clock_now() - self->policy.polled;
        totals.polled += lf_time_min(asleep, 2 * self->ledger.longest_interval) *
                         self->shared.period / self->policy.interval;
    }
    return totals;
}

void lf_threads_describe_capture(const lf_threads *self, lf_capture_facts *facts) {
    facts->is_sampling = self->shared.is_sampling;
    facts->has_signal = self->has_timers;
    facts->perf_support = self->perf_use == LF_PERF_NEVER ? LF_PERF_NO_TABLE : self->perf_support;
    /* Many libraries block every signal in their workers, which matters only while those run. */
    for (size_t i = 0; i < self->shared.active_count && self->shared.is_sampling; i++) {
        const lf_sampled_thread *thread = lf_thread_at(self, i);
        const lf_cpu_timer *timer = &thread->timer;
        bool lacks_timer = !lf_cpu_timer_is_armed(timer) && thread->shared.position_seen;
        facts->timer_refused = facts->timer_refused || (lacks_timer && timer->was_refused);
        facts->signal_blocked = facts->signal_blocked || (lacks_timer && !timer->was_refused);
        facts->perf_refused = facts->perf_refused || timer->perf.was_refused;
    }
}
