#include "sampler/session.h"

#include "os/task.h"
#include "sampler/calm.h"
#include "sampler/capture.h"
#include "sampler/census.h"
#include "sampler/deadlocks/deadlocks.h"
#include "sampler/events.h"
#include "sampler/gauges.h"
#include "sampler/idle.h"
#include "sampler/look.h"
#include "sampler/native/native.h"
#include "sampler/nudge.h"
#include "sampler/pace.h"
#include "sampler/rows.h"
#include "sampler/steps/steps.h"
#include "sampler/tasks/tasks.h"

/* A pool smaller than this is not worth asking the kernel about. */
#define SMALL_POOL (LF_MILLISECOND / 5)

static int64_t process_ns(void) {
    return lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void lf_session_adjust(lf_watch *watch) {
    lf_capture_set_births(watch->timers ? LF_BIRTHS_ARMED : LF_BIRTHS_REPORTED);
    for (size_t i = 0; i < watch->roster.count; i++) {
        lf_watched *thread = lf_roster_at(&watch->roster, i);
        if (watch->timers) {
            lf_pace_arm(watch, thread);
            lf_pace_adjust(watch, thread);
        } else {
            lf_pace_disarm(thread);
        }
    }
}

void lf_session_start(lf_watch *watch) {
    lf_events_drain(watch);
    watch->sampling = true;
    watch->ledger.look_interval = watch->period;
    lf_ledger_open(&watch->ledger, process_ns(), lf_watch_own_ns(watch));
    for (size_t i = 0; i < watch->roster.count; i++) {
        lf_watched *thread = lf_roster_at(&watch->roster, i);
        int64_t cpu_ns = lf_thread_read_clock(lf_thread_clock(thread->tid));
        if (cpu_ns >= thread->account.cpu_ns) {
            lf_watch_open_account(thread, lf_clock_now(), cpu_ns);
        }
    }
    lf_session_adjust(watch);
    watch->census.due = true;
    lf_census_take(watch, true);
    if (watch->takes_native) {
        lf_native_admit_outsiders(watch, true);
    }
    lf_tasks_prepare(watch);
    lf_look_around(watch, LF_LOOK_FIRST);
    lf_tasks_start(watch);
    for (size_t i = 0; i < watch->roster.count; i++) {
        lf_watched *thread = lf_roster_at(&watch->roster, i);
        thread->schedule = lf_task_read_schedule(thread->tid);
    }
    lf_gauges_start(watch);
    lf_calm_start(watch);
}

void lf_session_tick(lf_watch *watch) {
    lf_events_drain(watch);
    if (watch->census.due) {
        lf_census_take(watch, false);
    }
    lf_idle_check(watch, false);
    lf_look_around(watch, LF_LOOK_RANDOM);
    lf_steps_on_look(watch, false);
    lf_native_update(watch);
    lf_nudge_check(watch);
    watch->calm.is_stretched = false;
    watch->totals.looks++;
}

static void glance(lf_watch *watch, bool thorough) {
    lf_events_drain(watch);
    lf_census_take(watch, thorough);
    if (thorough) {
        lf_idle_scan(watch);
    } else {
        lf_idle_check(watch, true);
    }
    lf_look_around(watch, LF_LOOK_GLANCE);
}

static void settle(lf_watch *watch, lf_watched *thread, bool last) {
    lf_account *account = &thread->account;
    lf_task_schedule before = thread->schedule;
    if (account->pool - account->queued >= SMALL_POOL) {
        thread->schedule = lf_task_read_schedule(thread->tid);
    }
    if (account->claims[LF_CLAIM_ASLEEP]) {
        int64_t turns = thread->schedule.turns - before.turns;
        account->waking = lf_pace_take_switching(watch, thread, turns) / 1000;
    }
    lf_time queued = thread->schedule.queued - before.queued;
    lf_ledger_settle(&watch->ledger, account, lf_clock_now(), queued, last);
}

/* The process's clock takes the kernel about 0.2 us for each thread. While a crowd of them is
 * vouched for, and the books have been square, it is not read for every batch: this is then -1. */
static int64_t process_ns_if_due(const lf_watch *watch) {
    return watch->idle.is_vouched && lf_clock_now() < watch->balance_due ? -1 : process_ns();
}

/* Gives out the pooled time, and squares the books with the process's clock. That must have been
 * read before the threads' clocks, or what they used in between would seem unexplained. */
static void close_books(lf_watch *watch, int64_t used_ns, bool last) {
    lf_roster *roster = &watch->roster;
    int64_t own_ns = lf_watch_own_ns(watch);
    int64_t owed_ns = watch->idle.owed_ns;
    for (size_t i = 0; i < roster->active; i++) {
        lf_watched *thread = lf_roster_at(roster, i);
        settle(watch, thread, last);
        owed_ns += last ? 0 : lf_watch_owed_ns(thread);
    }
    lf_time now = lf_clock_now();
    lf_ledger_pay(&watch->ledger, now);
    if (used_ns < 0) {
        return;
    }
    /* The process's clock counts other running threads only as of their last tick. */
    bool was_square = lf_ledger_balance(&watch->ledger, now, used_ns, own_ns, owed_ns,
                                        last ? 0 : 2 * watch->tick * 1000);
    bool may_wait = was_square && roster->count > LF_CROWD;
    watch->balance_due = may_wait ? now + (lf_time)roster->count * LF_PAUSE_PER_THREAD : 0;
}

/* After a thorough glance. */
static void close_span(lf_watch *watch, lf_watched *thread) {
    lf_account *account = &thread->account;
    lf_watch_wake(watch, thread);
    if (account->rest == LF_PARKED) {
        lf_ledger_unmoved(&watch->ledger, account, lf_clock_now());
        lf_ledger_advance(&watch->ledger, account, account->confirmed, account->cpu_ns);
    }
    account->rest = account->rest == LF_RESTING ? LF_AWAKE : account->rest;
}

void lf_session_take_native(lf_watch *watch, bool native) {
    if (native == watch->takes_native) {
        return;
    }
    /* The parked threads are read again, with native frames or without. */
    if (watch->sampling) {
        glance(watch, true);
        for (size_t i = 0; i < watch->roster.count; i++) {
            close_span(watch, lf_roster_at(&watch->roster, i));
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

void lf_session_stop(lf_watch *watch) {
    lf_roster *roster = &watch->roster;
    lf_capture_set_births(LF_BIRTHS_IGNORED);
    int64_t used_ns = process_ns();
    glance(watch, true);
    for (size_t i = 0; i < roster->count; i++) {
        lf_watched *thread = lf_roster_at(roster, i);
        lf_account *account = &thread->account;
        close_span(watch, thread);
        /* What it used since its last sample belongs to no stack, but it does to this thread. */
        if (lf_watch_owed_ns(thread)) {
            lf_record_activity unseen = {.time = lf_clock_now(), .stack = LF_NO_STACK};
            lf_ledger_sample(&watch->ledger, account, unseen, account->cpu_ns,
                             lf_watch_owed_ns(thread), 0);
        }
        lf_pace_disarm(thread);
    }
    close_books(watch, used_ns, true);
    lf_steps_on_stop(watch);
    lf_tasks_stop(watch);
    lf_gauges_write(watch);
    watch->sampling = watch->calm.is_stretched = false;
    lf_events_drain(watch); /* for the timers of threads that were born meanwhile */
}

/* A span that found no room to close at the stop must not grow for ever. */
static void close_late_spans(lf_watch *watch) {
    for (size_t i = 0; i < watch->roster.count; i++) {
        lf_account *account = &lf_roster_at(&watch->roster, i)->account;
        if (account->rest == LF_PARKED) {
            lf_ledger_advance(&watch->ledger, account, account->confirmed, account->cpu_ns);
        }
    }
}

/* After a thorough glance. */
static void tell_again(lf_watch *watch) {
    lf_time began = lf_batch_began(watch->batch);
    for (size_t i = 0; i < watch->roster.count; i++) {
        lf_watched *thread = lf_roster_at(&watch->roster, i);
        lf_account *account = &thread->account;
        /* The last reader had such a span only until the last batch. The look claims the rest. */
        if (account->rest == LF_PARKED && account->resting.time < began) {
            account->rest = LF_AWAKE;
            account->pooled_until = began;
        }
        close_span(watch, thread);
        account->thread = LF_NO_THREAD;
        thread->still_ns = watch->sampling ? thread->still_ns : -1;
        thread->row_seen = 0;
    }
    lf_look_around(watch, watch->sampling ? LF_LOOK_RANDOM : LF_LOOK_GLANCE);
    watch->gauges.written = 0;
}

/* After a glance. The running threads are dumped as their glimpses come in. */
static void begin_dump(lf_watch *watch) {
    /* The last dump's outsiders must leave before they come again, or they would leave after. */
    lf_watch_report_exits(watch, lf_clock_now());
    watch->is_dumping = true;
    lf_native_prepare(watch);
    lf_native_admit_outsiders(watch, true);
    lf_look_around(watch, LF_LOOK_GLANCE);
    for (size_t i = 0; i < watch->roster.count; i++) {
        lf_watched *thread = lf_roster_at(&watch->roster, i);
        lf_sighting seen;
        thread->dump_due = true;
        if (lf_look_at_parked(watch, thread, &seen)) {
            lf_rows_dump(watch, thread, &seen);
        } else {
            lf_watch_wake(watch, thread);
        }
    }
}

static void end_dump(lf_watch *watch) {
    watch->is_dumping = false;
    lf_native_update(watch);
    if (!watch->takes_native) {
        lf_native_dismiss_outsiders(watch);
    }
}

lf_bytes lf_session_collect(lf_watch *watch, lf_wanted wanted) {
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
        lf_look_at_running(watch);
    }
    if (watch->sampling) {
        close_books(watch, used_ns, false);
        for (size_t i = 0; i < watch->roster.active; i++) {
            lf_pace_arm(watch, lf_roster_at(&watch->roster, i)); /* it may have become possible */
        }
    }
    lf_nudge_check(watch);
    lf_rows_write(watch, describe);
    if (watch->sampling) {
        lf_steps_on_look(watch, true);
        lf_deadlocks_check(watch);
    }
    lf_tasks_collect(watch, wanted);
    if (watch->sampling && lf_gauges_are_due(watch)) {
        lf_gauges_write(watch);
    }
    lf_time now = lf_clock_now();
    lf_watch_report_exits(watch, now);
    lf_bytes batch = lf_batch_end(watch->batch, now);
    if (wanted.dump) {
        end_dump(watch); /* only now: a thread that leaves in the same batch is not shown */
    }
    return batch;
}
