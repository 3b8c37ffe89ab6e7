/* What the end of a batch asks of the threads. */
#include "sampler/threads/state.h"

/* Tells the store who has exited, except for those whom the ledger has still to pay. */
static void report_exits(lf_threads *self, lf_time now) {
    for (lf_sampled_thread **link = &self->exited; *link;) {
        lf_sampled_thread *thread = *link;
        if (lf_account_has_claims(&thread->account)) {
            link = &thread->table.next;
            continue;
        }
        lf_record_event exit = {.time = now, .thread = thread->account.thread};
        if (exit.thread != LF_NO_THREAD && !lf_batch_write(self->shared.batch, LF_RECORD_EXIT,
                                                           &exit, sizeof exit, (lf_bytes){0})) {
            return;
        }
        /* If a new thread has reused the id, that record ends it too, so it is introduced again. */
        lf_sampled_thread *successor = lf_thread_table_find(&self->table, thread->shared.tid);
        if (successor && exit.thread != LF_NO_THREAD) {
            lf_idle_activate(self, successor);
            lf_account *account = &successor->account;
            account->advanced_to = account->rest == LF_PARKED ? now : account->advanced_to;
            account->rest = LF_AWAKE;
            account->thread = successor->shared.id = LF_NO_THREAD;
            successor->shared.asleep_cpu_ns = -1;
        }
        *link = thread->table.next;
        lf_free(self->shared.budget, thread);
    }
}

/* A span that found no room to close at the stop must not grow for ever. */
static void close_late_spans(lf_threads *self) {
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_account *account = &lf_thread_at(self, i)->account;
        if (account->rest == LF_PARKED) {
            lf_ledger_advance(&self->ledger, account, account->confirmed, account->cpu_ns);
        }
    }
}

/* For a reader that has seen no earlier batch. After a refresh of all. */
static void introduce_again(lf_threads *self) {
    lf_time began = lf_batch_began(self->shared.batch);
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        lf_account *account = &thread->account;
        /* The batches' previous reader had such a span only until the last batch. The poll below
         * claims the time since then. */
        if (account->rest == LF_PARKED && account->resting.time < began) {
            account->rest = LF_AWAKE;
            account->advanced_to = began;
        }
        lf_threads_close_span(self, thread);
        account->thread = thread->shared.id = LF_NO_THREAD;
        thread->shared.asleep_cpu_ns = self->shared.is_sampling ? thread->shared.asleep_cpu_ns : -1;
        thread->shared.position_seen = 0;
    }
    self->poll.stretch = 1;
    lf_poll_active(self, self->shared.is_sampling ? LF_POLL_RANDOM : LF_POLL_REFRESH);
}

/* After a refresh. The running threads are dumped as their forced samples come in. */
static void begin_dump(lf_threads *self) {
    /* The exits of the last dump's native threads must be written before those are introduced
     * again. */
    report_exits(self, lf_clock_now());
    lf_native_set_dumping(self->observers->native, true);
    lf_discover_native_threads(self, true);
    lf_poll_active(self, LF_POLL_REFRESH);
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_sampled_thread *thread = lf_thread_at(self, i);
        lf_thread_sample sample;
        thread->positions.is_dump_due = true;
        if (lf_poll_read_sleeper(self, thread, &sample)) {
            lf_positions_dump(self, thread, &sample);
        } else {
            lf_idle_activate(self, thread);
        }
    }
}

void lf_threads_collect(lf_threads *self, lf_wanted wanted) {
    bool is_sampling = self->shared.is_sampling;
    bool wants_positions = lf_wants_positions(wanted);
    self->poll.ended_ns = 0;
    if (!is_sampling) {
        lf_events_drain(self);
        close_late_spans(self);
    }
    int64_t process_ns = is_sampling ? lf_settlement_process_ns(self) : -1;
    if (is_sampling || wants_positions || wanted.tasks != LF_TASKS_AS_THEY_ARE) {
        lf_threads_refresh(self, wants_positions);
    }
    if (wanted.afresh) {
        introduce_again(self);
    }
    if (wanted.dump) {
        begin_dump(self);
    } else if (lf_native_is_on(self->observers->native) && (is_sampling || wants_positions)) {
        lf_discover_native_threads(self, false);
    }
    if (wants_positions) {
        lf_poll_running(self);
    }
    if (is_sampling) {
        lf_settlement_close(self, process_ns, false);
        for (size_t i = 0; i < self->shared.active_count; i++) {
            lf_threads_arm(self, lf_thread_at(self, i)); /* it may have become possible */
        }
    }
    lf_threads_check_main_thread(self);
    lf_positions_write(self, wants_positions);
    lf_contention_report(self->observers->contention, wants_positions);
}

bool lf_threads_collect_if_still(lf_threads *self) {
    if (!lf_idle_version(self) || lf_py_read_gil_version().version != self->idle.gil.version ||
        self->has_coarse_clocks || self->exited || self->ledger.claims.size || lf_capture_peek()) {
        return false;
    }
    for (size_t i = 0; i < self->shared.active_count; i++) {
        const lf_sampled_thread *thread = lf_thread_at(self, i);
        if (thread->account.rest != LF_PARKED || thread->settlement.has_changed ||
            thread->positions.is_due ||
            lf_cpu_ns_of(thread->shared.tid) != thread->shared.asleep_cpu_ns) {
            return false;
        }
    }
    if (!lf_settlement_is_still(self)) {
        return false;
    }
    lf_time now = lf_clock_now();
    self->idle.still_until = now;
    for (size_t i = 0; i < self->shared.active_count; i++) {
        lf_ledger_unmoved(&self->ledger, &lf_thread_at(self, i)->account, now);
    }
    return true;
}

lf_bytes lf_threads_end_batch(lf_threads *self) {
    lf_time now = lf_clock_now();
    /* A resting thread's stack has its number only in this batch. */
    for (size_t i = 0; i < self->shared.active_count; i++) {
        lf_account *account = &lf_thread_at(self, i)->account;
        if (account->rest == LF_RESTING) {
            lf_ledger_unmoved(&self->ledger, account, account->confirmed);
        }
    }
    report_exits(self, now);
    lf_bytes batch = lf_batch_end(self->shared.batch, now);
    /* A dump's native threads are removed only now: the store would not show a thread that exits in
     * the same batch. */
    lf_native *native = self->observers->native;
    if (lf_native_set_dumping(native, false) && !lf_native_is_on(native)) {
        lf_forget_native_threads(self);
    }
    return batch;
}
