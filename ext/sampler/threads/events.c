#include "sampler/threads/state.h"

#include "python/known_code.h"

static void on_birth(lf_threads *self, lf_sampled_thread *thread, const lf_event *event) {
    /* The new thread may borrow a subinterpreter's state that is on record as another thread's. */
    if (self->discovery.has_subinterpreters) {
        self->discovery.is_due = true;
        self->discovery.not_before = 0;
    }
    if (thread && !thread->shared.python.pthread) {
        thread->shared.python = event->python; /* it was taken for a native thread */
    }
    if (thread && thread->shared.python.pthread != event->python.pthread) {
        lf_threads_remove(self, thread); /* the kernel has given its id to the new thread */
        thread = NULL;
    }
    if (!thread && self->shared.is_sampling) {
        thread = lf_threads_add(self, event->tid, event->python, event->time, event->cpu_ns);
    }
    /* The thread may have been on its way here while sampling stopped. */
    if (!thread || !self->shared.is_sampling || !self->has_timers) {
        lf_timer_free(event->timer);
    } else if (event->timer != LF_NO_TIMER) {
        lf_cpu_timer_adopt(&thread->timer, event->timer);
    } else {
        lf_threads_arm(self, thread);
    }
}

static void on_death(lf_threads *self, lf_sampled_thread *thread, const lf_event *event) {
    lf_idle_activate(self, thread);
    if (self->shared.is_sampling && event->time > thread->account.advanced_to) {
        lf_ledger_advance(&self->ledger, &thread->account, event->time, event->cpu_ns);
    }
    thread->account.queued += lf_time_max(event->queued - thread->settlement.schedule.queued, 0);
    lf_threads_remove(self, thread);
}

static void on_stack(lf_threads *self, lf_sampled_thread *thread, const lf_event *event) {
    lf_idle_activate(self, thread);
    self->discovery.is_due =
        self->discovery.is_due || event->python.state != thread->shared.python.state;
    self->totals.handlers_ns += event->cost_ns;
    if (event->tid != self->events.pid) {
        self->main_waker.last_cause = event->time;
    }
    bool is_sample = event->kind == LF_EVENT_SAMPLE;
    /* A sample can come in after its time has been booked, or after the stop. */
    if (is_sample && (!self->shared.is_sampling || (event->cpu_ns <= thread->account.booked_ns &&
                                                    !lf_cpu_time_uses_polls(self, thread)))) {
        return;
    }
    bool is_shut_out = lf_stalls_is_shut_out(self->observers->stalls, &thread->shared);
    lf_thread_sample sample = {
        .time = event->time,
        .cpu_ns = event->cpu_ns,
        .state = is_shut_out ? LF_STATE_GIL_WAIT : LF_STATE_RUNNING,
        .is_sample = is_sample,
        .result = event->result,
        .name = event->name,
        .registers = &event->registers,
    };
    if (!lf_stack_resolve(self->shared.reader, &event->stack, &sample.stack)) {
        sample.result = LF_STACK_UNREADABLE;
    }
    lf_native *native = self->observers->native;
    sample.is_mixed = sample.result != LF_STACK_UNREADABLE &&
                      lf_threads_want_native(self, thread) &&
                      (event->snapshot || lf_native_is_on(native));
    sample.lacks_native =
        sample.is_mixed && !lf_native_mix(native, event->snapshot, &sample.stack, &sample.mixed);
    lf_record_activity activity = lf_positions_update(self, thread, &sample);
    if (is_sample) {
        lf_poll_policy_on_sample(&self->policy, &thread->history, event->time, event->cpu_ns);
        lf_cpu_time_on_sample(self, thread, event, &sample, activity);
    }
}

/* The threads' last samples point into the copies of known code. */
static void reuse_known_code(lf_threads *self) {
    for (size_t i = 0; i < self->shared.thread_count; i++) {
        lf_buffer_release(&lf_thread_at(self, i)->settlement.last_sample);
    }
    lf_known_code_reuse_memory();
}

void lf_events_drain(lf_threads *self) {
    self->events.drained = lf_clock_now();
    /* A handler that begins from now on finds nothing in the full table of known code. */
    bool may_reuse = lf_known_code_is_spent() && !lf_capture_is_under_way();
    for (const lf_event *event; (event = lf_capture_peek()); lf_capture_drop()) {
        lf_sampled_thread *thread = lf_thread_table_find(&self->table, event->tid);
        if (event->kind == LF_EVENT_BIRTH) {
            on_birth(self, thread, event);
        } else if (thread && event->kind == LF_EVENT_DEATH) {
            on_death(self, thread, event);
        } else if (thread) {
            on_stack(self, thread, event);
        }
    }
    if (may_reuse && lf_capture_is_drained()) {
        reuse_known_code(self);
    }
    lf_batch_count_loss(self->shared.batch, LF_LOSS_BUFFER_FULL, lf_capture_take_refused());
}
