#include "sampler/capture/events.h"

#include "sampler/capture/capture.h"
#include "sampler/capture/cpu_timer.h"
#include "sampler/detectors/stalls/stalls.h"
#include "sampler/native/native.h"
#include "sampler/threads/thread_rows.h"
#include "sampler/threads/tickless_policy.h"

#include <unistd.h>

static void on_birth(lf_sampler_state *watch, lf_sampled_thread *thread, const lf_event *event) {
    /* It may borrow a subinterpreter's state that is on record as another thread's. */
    if (watch->census.several) {
        watch->census.due = true;
        watch->census.not_before = 0;
    }
    if (thread && !thread->python.pthread) {
        thread->python = event->python; /* it was taken for a native one */
    }
    if (thread && thread->python.pthread != event->python.pthread) {
        lf_sampling_retire(watch, thread); /* the kernel has given its id to this one */
        thread = NULL;
    }
    if (!thread && watch->sampling) {
        thread = lf_sampling_add(watch, event->tid, event->python, event->time, event->cpu_ns);
    }
    /* The thread may have been on its way here while sampling stopped. */
    if (!thread || !watch->sampling || !watch->timers) {
        lf_timer_free(event->timer);
    } else if (event->timer != LF_NO_TIMER) {
        lf_cpu_timer_adopt(thread, event->timer);
    } else {
        lf_cpu_timer_arm(watch, thread);
    }
}

static void on_death(lf_sampler_state *watch, lf_sampled_thread *thread, const lf_event *event) {
    lf_sampling_wake(watch, thread);
    if (watch->sampling && event->time > thread->account.pooled_until) {
        lf_ledger_advance(&watch->ledger, &thread->account, event->time, event->cpu_ns);
    }
    lf_sampling_retire(watch, thread);
}

static void on_stack(lf_sampler_state *watch, lf_sampled_thread *thread, const lf_event *event) {
    lf_sampling_wake(watch, thread);
    watch->census.due = watch->census.due || event->python.state != thread->python.state;
    watch->totals.handlers_ns += event->cost_ns;
    watch->nudge.cause = event->tid == getpid() ? watch->nudge.cause : event->time;
    bool is_sample = event->kind == LF_EVENT_SAMPLE;
    /* A sample can come in after its time has been booked, or after the stop. */
    if (is_sample && (!watch->sampling || event->cpu_ns <= thread->account.booked_ns)) {
        return;
    }
    lf_thread_sample seen = {.time = event->time,
                             .state = lf_stalls_is_shut_out(watch->stalls, &thread->view)
                                          ? LF_STATE_GIL_WAIT
                                          : LF_STATE_RUNNING,
                             .is_sample = is_sample,
                             .result = event->result,
                             .name = event->name,
                             .registers = &event->registers};
    if (!lf_stack_resolve(watch->reader, &event->stack, &seen.stack)) {
        seen.result = LF_STACK_UNREADABLE;
    }
    seen.is_mixed = seen.result != LF_STACK_UNREADABLE && lf_native_is_wanted(watch, thread) &&
                    (event->snapshot || watch->takes_native);
    seen.lacks_native =
        seen.is_mixed && !lf_native_mix(watch, event->snapshot, &seen.stack, &seen.mixed);
    lf_record_activity activity = lf_rows_note(watch, thread, &seen);
    if (is_sample) {
        int64_t weight_ns = lf_cpu_timer_weigh(watch, thread, event);
        lf_ledger_sample(&watch->ledger, &thread->account, activity, event->cpu_ns, weight_ns,
                         event->cost_ns);
        lf_batch_count_sample(watch->batch);
        lf_tickless_policy_on_sample(watch, thread, event, activity);
        watch->totals.samples++;
        watch->totals.sampled_ns += weight_ns;
    }
}

void lf_events_drain(lf_sampler_state *watch) {
    watch->drained = lf_clock_now();
    for (const lf_event *event; (event = lf_capture_peek()); lf_capture_drop()) {
        lf_sampled_thread *thread = lf_thread_table_find(&watch->thread_table, event->tid);
        if (event->kind == LF_EVENT_BIRTH) {
            on_birth(watch, thread, event);
        } else if (thread && event->kind == LF_EVENT_DEATH) {
            on_death(watch, thread, event);
        } else if (thread) {
            on_stack(watch, thread, event);
        }
    }
    lf_batch_count_loss(watch->batch, LF_LOSS_BUFFER_FULL, lf_capture_take_refused());
}
