#include "sampler/session.h"

#include "os/thread_info.h"
#include "sampler/accounting/gauges.h"
#include "sampler/capture/capture.h"
#include "sampler/capture/cpu_timer.h"
#include "sampler/capture/events.h"
#include "sampler/capture/wake_main_thread.h"
#include "sampler/detectors/deadlocks/deadlocks.h"
#include "sampler/detectors/stalls/stalls.h"
#include "sampler/native/native.h"
#include "sampler/tasks/tasks.h"
#include "sampler/threads/discovery.h"
#include "sampler/threads/idle.h"
#include "sampler/threads/poll.h"
#include "sampler/threads/thread_rows.h"
#include "sampler/threads/tickless_policy.h"

/* A pool smaller than this is not worth asking the kernel about. */
#define SMALL_POOL (LF_MILLISECOND / 5)

static int64_t process_ns(void) {
    return lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void lf_session_adjust(lf_sampler_state *watch) {
    lf_capture_set_births(watch->timers ? LF_BIRTHS_ARMED : LF_BIRTHS_REPORTED);
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        if (watch->timers) {
            lf_cpu_timer_arm(watch, thread);
            lf_cpu_timer_adjust(watch, thread);
        } else {
            lf_cpu_timer_disarm(thread);
        }
    }
}

void lf_session_start(lf_sampler_state *watch) {
    lf_events_drain(watch);
    watch->sampling = true;
    watch->ledger.look_interval = watch->period;
    lf_ledger_open(&watch->ledger, process_ns(), lf_sampling_own_ns(watch));
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        int64_t cpu_ns = lf_thread_read_clock(lf_thread_clock(thread->tid));
        if (cpu_ns >= thread->account.cpu_ns) {
            lf_sampling_open_account(thread, lf_clock_now(), cpu_ns);
        }
    }
    lf_session_adjust(watch);
    watch->census.due = true;
    lf_discover_threads(watch, true);
    if (watch->takes_native) {
        lf_native_admit_outsiders(watch, true);
    }
    lf_tasks_prepare(watch->tasks);
    lf_poll_around(watch, LF_POLL_FIRST);
    lf_calls_start(watch->calls);
    lf_tasks_start(watch->tasks);
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        thread->schedule = lf_task_read_schedule(thread->tid);
    }
    lf_gauges_start(watch);
    lf_tickless_policy_start(watch);
}

void lf_session_tick(lf_sampler_state *watch) {
    lf_events_drain(watch);
    if (watch->census.due) {
        lf_discover_threads(watch, false);
    }
    lf_idle_check(watch, false);
    lf_poll_around(watch, LF_POLL_RANDOM);
    lf_stalls_on_poll(watch->stalls, false);
    lf_native_update(watch);
    lf_wake_main_check(watch);
    watch->calm.is_stretched = false;
    watch->totals.looks++;
}

static void glance(lf_sampler_state *watch, bool thorough) {
    lf_events_drain(watch);
    lf_discover_threads(watch, thorough);
    if (thorough) {
        lf_idle_scan(watch);
    } else {
        lf_idle_check(watch, true);
    }
    lf_poll_around(watch, LF_POLL_REFRESH);
}

static void settle(lf_sampler_state *watch, lf_sampled_thread *thread, bool last) {
    lf_account *account = &thread->account;
    lf_task_schedule before = thread->schedule;
    if (account->pool - account->queued >= SMALL_POOL) {
        thread->schedule = lf_task_read_schedule(thread->tid);
    }
    if (account->claims[LF_CLAIM_ASLEEP]) {
        int64_t turns = thread->schedule.turns - before.turns;
        account->waking = lf_cpu_timer_take_switching(watch, thread, turns) / 1000;
    }
    lf_time queued = thread->schedule.queued - before.queued;
    lf_ledger_settle(&watch->ledger, account, lf_clock_now(), queued, last);
}

/* The process's clock takes the kernel about 0.2 us for each thread. While a crowd of them is
 * vouched for, and the books have been square, it is not read for every batch: this is then -1. */
static int64_t process_ns_if_due(const lf_sampler_state *watch) {
    return watch->idle.is_vouched && lf_clock_now() < watch->balance_due ? -1 : process_ns();
}

/* Gives out the pooled time, and squares the books with the process's clock. That must have been
 * read before the threads' clocks, or what they used in between would seem unexplained. */
static void close_books(lf_sampler_state *watch, int64_t used_ns, bool last) {
    lf_thread_table *thread_table = &watch->thread_table;
    int64_t own_ns = lf_sampling_own_ns(watch);
    int64_t owed_ns = watch->idle.owed_ns;
    for (size_t i = 0; i < thread_table->active; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        settle(watch, thread, last);
        owed_ns += last ? 0 : lf_sampling_owed_ns(thread);
    }
    lf_time now = lf_clock_now();
    lf_ledger_pay(&watch->ledger, now);
    if (used_ns < 0) {
        return;
    }
    /* The process's clock counts other running threads only as of their last tick. */
    bool was_square = lf_ledger_balance(&watch->ledger, now, used_ns, own_ns, owed_ns,
                                        last ? 0 : 2 * watch->tick * 1000);
    bool may_wait = was_square && thread_table->count > LF_CROWD;
    watch->balance_due = may_wait ? now + (lf_time)thread_table->count * LF_PAUSE_PER_THREAD : 0;
}

/* After a thorough glance. */
static void close_span(lf_sampler_state *watch, lf_sampled_thread *thread) {
    lf_account *account = &thread->account;
    lf_sampling_wake(watch, thread);
    if (account->rest == LF_PARKED) {
        lf_ledger_unmoved(&watch->ledger, account, lf_clock_now());
        lf_ledger_advance(&watch->ledger, account, account->confirmed, account->cpu_ns);
    }
    account->rest = account->rest == LF_RESTING ? LF_AWAKE : account->rest;
}

void lf_session_take_native(lf_sampler_state *watch, bool native) {
    if (native == watch->takes_native) {
        return;
    }
    /* The parked threads are read again, with native frames or without. */
    if (watch->sampling) {
        glance(watch, true);
        for (size_t i = 0; i < watch->thread_table.count; i++) {
            close_span(watch, lf_thread_table_at(&watch->thread_table, i));
        }
    }
    watch->takes_native = native;
    if (native) {
        lf_native_prepare(watch);
    } else {
        lf_native_update(watch);
        lf_native_dismiss_outsiders(watch);
    }
}

void lf_session_stop(lf_sampler_state *watch) {
    lf_thread_table *thread_table = &watch->thread_table;
    lf_capture_set_births(LF_BIRTHS_IGNORED);
    int64_t used_ns = process_ns();
    glance(watch, true);
    for (size_t i = 0; i < thread_table->count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        lf_account *account = &thread->account;
        close_span(watch, thread);
        /* What it used since its last sample belongs to no stack, but it does to this thread. */
        if (lf_sampling_owed_ns(thread)) {
            lf_record_activity unseen = {.time = lf_clock_now(), .stack = LF_NO_STACK};
            lf_ledger_sample(&watch->ledger, account, unseen, account->cpu_ns,
                             lf_sampling_owed_ns(thread), 0);
        }
        lf_cpu_timer_disarm(thread);
    }
    close_books(watch, used_ns, true);
    lf_stalls_on_stop(watch->stalls);
    lf_calls_stop(watch->calls);
    lf_tasks_stop(watch->tasks);
    lf_gauges_write(watch);
    watch->sampling = watch->calm.is_stretched = false;
    lf_events_drain(watch); /* for the timers of threads that were born meanwhile */
}

/* A span that found no room to close at the stop must not grow for ever. */
static void close_late_spans(lf_sampler_state *watch) {
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_account *account = &lf_thread_table_at(&watch->thread_table, i)->account;
        if (account->rest == LF_PARKED) {
            lf_ledger_advance(&watch->ledger, account, account->confirmed, account->cpu_ns);
        }
    }
}

/* After a thorough glance. */
static void tell_again(lf_sampler_state *watch) {
    lf_time began = lf_batch_began(watch->batch);
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        lf_account *account = &thread->account;
        /* The last reader had such a span only until the last batch. The look claims the rest. */
        if (account->rest == LF_PARKED && account->resting.time < began) {
            account->rest = LF_AWAKE;
            account->pooled_until = began;
        }
        close_span(watch, thread);
        account->thread = thread->id = LF_NO_THREAD;
        thread->still_ns = watch->sampling ? thread->still_ns : -1;
        thread->row_seen = 0;
    }
    lf_poll_around(watch, watch->sampling ? LF_POLL_RANDOM : LF_POLL_REFRESH);
    watch->gauges.written = 0;
}

/* After a glance. The running threads are dumped as their glimpses come in. */
static void begin_dump(lf_sampler_state *watch) {
    /* The last dump's outsiders must leave before they come again, or they would leave after. */
    lf_sampling_report_exits(watch, lf_clock_now());
    watch->is_dumping = true;
    lf_native_prepare(watch);
    lf_native_admit_outsiders(watch, true);
    lf_poll_around(watch, LF_POLL_REFRESH);
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        lf_thread_sample seen;
        thread->dump_due = true;
        if (lf_poll_at_parked(watch, thread, &seen)) {
            lf_rows_dump(watch, thread, &seen);
        } else {
            lf_sampling_wake(watch, thread);
        }
    }
}

static void end_dump(lf_sampler_state *watch) {
    watch->is_dumping = false;
    lf_native_update(watch);
    if (!watch->takes_native) {
        lf_native_dismiss_outsiders(watch);
    }
}

lf_bytes lf_session_collect(lf_sampler_state *watch, lf_wanted wanted) {
    bool describe = wanted.threads || wanted.listing || wanted.dump || wanted.afresh;
    if (!watch->sampling) {
        lf_events_drain(watch);
        close_late_spans(watch);
    }
    int64_t used_ns = watch->sampling ? process_ns_if_due(watch) : -1;
    if (watch->sampling || describe || wanted.tasks != LF_TASKS_AS_THEY_ARE) {
        glance(watch, describe);
    }
    if (wanted.afresh) {
        tell_again(watch);
    }
    if (wanted.dump) {
        begin_dump(watch);
    } else if (watch->takes_native && (watch->sampling || describe)) {
        lf_native_admit_outsiders(watch, false);
    }
    if (describe) {
        lf_poll_at_running(watch);
    }
    if (watch->sampling) {
        close_books(watch, used_ns, false);
        for (size_t i = 0; i < watch->thread_table.active; i++) {
            lf_cpu_timer_arm(watch, lf_thread_table_at(&watch->thread_table,
                                                       i)); /* it may have become possible */
        }
    }
    lf_wake_main_check(watch);
    lf_rows_write(watch, describe);
    if (watch->sampling) {
        lf_stalls_on_poll(watch->stalls, true);
        lf_deadlocks_check(watch->deadlocks);
    }
    lf_calls_poll(watch->calls);
    lf_tasks_collect(watch->tasks, wanted);
    lf_calls_report(watch->calls, wanted.afresh);
    if (watch->sampling && lf_gauges_are_due(watch)) {
        lf_gauges_write(watch);
    }
    lf_time now = lf_clock_now();
    lf_sampling_report_exits(watch, now);
    lf_bytes batch = lf_batch_end(watch->batch, now);
    if (wanted.dump) {
        end_dump(watch); /* only now: a thread that leaves in the same batch is not shown */
    }
    return batch;
}
