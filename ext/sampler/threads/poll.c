#include "sampler/threads/poll.h"

#include "os/thread_info.h"
#include "python/gil.h"
#include "sampler/capture/capture.h"
#include "sampler/capture/cpu_timer.h"
#include "sampler/capture/events.h"
#include "sampler/capture/perf_timer.h"
#include "sampler/detectors/deadlocks/deadlocks.h"
#include "sampler/detectors/stalls/stalls.h"
#include "sampler/native/native.h"
#include "sampler/threads/thread_rows.h"
#include "sampler/threads/tickless_policy.h"

/* A thread that has been parked this long is no longer looked at on every tick. */
#define IDLE_AFTER (100 * LF_MILLISECOND)

/* A running thread's row counts as the present for this long. */
#define RECENT (25 * LF_MILLISECOND)

enum { GLIMPSE_TICKS = 6 };

static int64_t clock_of(const lf_sampled_thread *thread) {
    return lf_thread_read_clock(lf_thread_clock(thread->tid));
}

/* `cpu_ns` has just been read. False, with only the state filled in, if the thread is on a CPU. */
static bool sight(lf_sampler_state *watch, lf_sampled_thread *thread, int64_t cpu_ns,
                  lf_thread_sample *seen) {
    seen->state = LF_STATE_RUNNING;
    if (clock_of(thread) != cpu_ns) {
        return false;
    }
    lf_task_wait wait = lf_task_read_wait(thread->tid);
    lf_thread_motion motion =
        wait.state == LF_STATE_RUNNING ? LF_THREAD_INTERRUPTED : LF_THREAD_ASLEEP;
    seen->result = lf_stack_read(watch->reader, thread->python, motion, &seen->stack);
    /* The kernel does not say where a thread is that waits for a CPU. */
    seen->is_mixed = wait.instruction && seen->result != LF_STACK_UNREADABLE &&
                     lf_native_is_wanted(watch, thread);
    if (seen->is_mixed) {
        lf_snapshot snapshot = lf_snapshot_of_parked(wait.stack_pointer, wait.instruction);
        seen->lacks_native = !lf_native_mix(watch, &snapshot, &seen->stack, &seen->mixed);
    }
    if (clock_of(thread) != cpu_ns) {
        return false;
    }
    seen->state = wait.state;
    seen->in_epoll = wait.in_epoll;
    lf_deadlocks_see(&thread->view, &wait, &seen->stack);
    if ((wait.futex && lf_py_is_in_gil(thread->python, wait.futex)) ||
        (wait.state == LF_STATE_RUNNING && lf_stalls_is_shut_out(watch->stalls, &thread->view))) {
        seen->state = LF_STATE_GIL_WAIT;
        seen->stack.holds_gil = false;
    }
    /* It may have another state by now. */
    watch->census.due = watch->census.due || (seen->result != LF_STACK_UNREADABLE &&
                                              !seen->stack.depth && thread->python.state);
    return true;
}

bool lf_poll_at_parked(lf_sampler_state *watch, lf_sampled_thread *thread, lf_thread_sample *seen) {
    *seen = (lf_thread_sample){.time = lf_clock_now()};
    return thread->still_ns >= 0 && sight(watch, thread, thread->still_ns, seen);
}

static lf_record_activity read_moving(lf_sampler_state *watch, lf_sampled_thread *thread,
                                      lf_time now, bool is_last_resort) {
    lf_thread_sample seen = {.time = now, .state = LF_STATE_RUNNING, .is_sample = !is_last_resort};
    seen.result = lf_stack_read(watch->reader, thread->python, LF_THREAD_MOVING, &seen.stack);
    watch->census.due = watch->census.due || seen.result == LF_STACK_NO_STATE;
    if (thread->dump_due && is_last_resort) {
        lf_rows_dump(watch, thread, &seen);
    }
    return lf_rows_note(watch, thread, &seen);
}

static void book_owed(lf_sampler_state *watch, lf_sampled_thread *thread,
                      lf_record_activity activity) {
    lf_account *account = &thread->account;
    lf_ledger_sample(&watch->ledger, account, activity, account->cpu_ns,
                     account->cpu_ns - account->booked_ns, 0);
}

/* Finds a place for CPU time that the thread will not report itself. `off_cpu` is what this look
 * found, if it found the thread off the CPU. */
static void chase_cpu(lf_sampler_state *watch, lf_sampled_thread *thread, lf_time now,
                      const lf_record_activity *off_cpu) {
    lf_account *account = &thread->account;
    bool overdue = lf_cpu_timer_is_overdue(watch, thread, account->cpu_ns);
    if (overdue && thread->timer != LF_NO_TIMER && lf_task_blocks_signal(thread->tid, LF_SIGNAL)) {
        lf_cpu_timer_disarm(thread);
    }
    /* A timer's signal waits for the end of a system call. So a thread that used most of its
     * overdue time in one stretch is in a long one, and its stack holds still. */
    bool one_stretch = thread->asleep_ns - account->booked_ns < account->cpu_ns - thread->asleep_ns;
    bool unsignalled = thread->timer == LF_NO_TIMER || (overdue && one_stretch);
    bool runs = !off_cpu || off_cpu->state == LF_STATE_RUNNING;
    if (runs && unsignalled && account->cpu_ns > account->booked_ns) {
        book_owed(watch, thread, off_cpu ? *off_cpu : read_moving(watch, thread, now, false));
        if (!off_cpu) {
            lf_batch_count_sample(watch->batch);
        }
    } else if (overdue) {
        watch->totals.unseen_ns += account->cpu_ns - account->booked_ns;
        lf_rows_introduce(watch, thread, (lf_bytes){0});
        book_owed(watch, thread, (lf_record_activity){.time = now, .stack = LF_NO_STACK});
        lf_batch_count_loss(watch->batch, LF_LOSS_OVERDUE, 1);
    }
}

static void stay(lf_sampler_state *watch, lf_sampled_thread *thread, lf_time now) {
    lf_account *account = &thread->account;
    if (account->rest != LF_AWAKE) {
        lf_ledger_unmoved(&watch->ledger, account, now);
    }
}

/* The thread has left its rest since a look that was long ago. If it has been sampled since, it
 * woke when that work began. Otherwise this look stands for half of the extra time, which is
 * returned. */
static lf_time bridge(lf_sampler_state *watch, lf_sampled_thread *thread, lf_time now,
                      int64_t cpu_ns) {
    lf_account *account = &thread->account;
    lf_time ran = (cpu_ns - account->cpu_ns) / 1000;
    lf_time extra = lf_time_max(now - account->confirmed - ran - watch->ledger.look_interval, 0);
    bool works = thread->run.sampled > account->confirmed;
    lf_ledger_unmoved(&watch->ledger, account, account->confirmed + (works ? extra : 0));
    return works ? 0 : extra / 2;
}

static void look_at(lf_sampler_state *watch, lf_sampled_thread *thread, lf_poll look) {
    lf_account *account = &thread->account;
    int64_t cpu_ns = clock_of(thread);
    lf_time now = lf_clock_now();
    /* A clock that has gone back is another thread's, with the same id. */
    if (cpu_ns < account->cpu_ns) {
        thread->gone = true;
        return;
    }
    bool unmoved = cpu_ns == thread->still_ns;
    watch->stirs += !unmoved;
    thread->view.runs += !unmoved;
    if (unmoved && (account->rest != LF_AWAKE || look == LF_POLL_REFRESH)) {
        stay(watch, thread, now);
        return;
    }
    bool is_stretched = watch->calm.is_stretched && account->rest != LF_AWAKE;
    lf_time extra = is_stretched ? bridge(watch, thread, now, cpu_ns) : 0;
    if (watch->sampling && !lf_ledger_advance(&watch->ledger, account, now, cpu_ns)) {
        return;
    }
    lf_perf_timer_offer(watch, thread);
    lf_thread_sample seen = {.time = now};
    bool off_cpu = sight(watch, thread, cpu_ns, &seen);
    bool asleep = seen.state != LF_STATE_RUNNING;
    thread->still_ns = asleep && seen.result != LF_STACK_UNREADABLE ? cpu_ns : -1;
    thread->asleep_ns = asleep ? cpu_ns : thread->asleep_ns;
    lf_time since = thread->row.time;
    lf_record_activity activity = {0};
    if (off_cpu) {
        activity = lf_rows_note(watch, thread, &seen);
        thread->row.time = unmoved && asleep ? since : thread->row.time;
    }
    if (asleep && watch->sampling) {
        lf_tickless_policy_on_sleeper(watch, thread, &seen);
        lf_ledger_credit(&watch->ledger, account, activity, extra);
    }
    if (look == LF_POLL_REFRESH) {
        return;
    }
    if (off_cpu) {
        lf_ledger_thread_sample(&watch->ledger, account, activity, look == LF_POLL_RANDOM);
        lf_batch_count_sample(watch->batch);
    }
    chase_cpu(watch, thread, now, off_cpu ? &activity : NULL);
}

/* An idle thread is not settled, so it must be owed nothing: its span must be from an earlier
 * batch. Nor is its step timed. The GIL's last holder can take it again with no trace. */
static bool may_idle(const lf_sampler_state *watch, const lf_sampled_thread *thread) {
    const lf_account *account = &thread->account;
    return account->rest == LF_PARKED && account->confirmed - account->resting.time > IDLE_AFTER &&
           account->resting.time < lf_batch_began(watch->batch) && !account->claims[LF_CLAIM_RAN] &&
           !account->spilt_wall && !thread->row_due && !thread->has_run &&
           !lf_stalls_is_timing(&thread->view) &&
           !(thread->python.state && thread->python.state == watch->idle.turns.last_holder);
}

void lf_poll_around(lf_sampler_state *watch, lf_poll look) {
    lf_thread_table *thread_table = &watch->thread_table;
    bool any_gone = false;
    for (size_t i = thread_table->active; i-- > 0;) {
        lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        look_at(watch, thread, look);
        any_gone = any_gone || thread->gone;
        if (!thread->gone && may_idle(watch, thread)) {
            lf_sampling_idle(watch, thread);
        }
    }
    if (any_gone) {
        lf_events_drain(watch); /* their last words */
        for (size_t i = thread_table->active; i-- > 0;) {
            if (lf_thread_table_at(thread_table, i)->gone) {
                lf_sampling_retire(watch, lf_thread_table_at(thread_table, i));
                watch->census.due = true;
            }
        }
    }
}

static bool needs_glimpse(const lf_sampled_thread *thread, lf_time asked) {
    bool was_running = thread->row.state == LF_STATE_RUNNING && thread->row_seen > asked - RECENT;
    return thread->dump_due || (thread->still_ns < 0 && thread->row_seen < asked && !was_running);
}

/* True if the thread will take its own stack on the next tick that it runs. */
static bool ask_for_glimpse(const lf_sampler_state *watch, lf_sampled_thread *thread) {
    if (watch->timers && thread->glimpse_timer == LF_NO_TIMER &&
        !lf_task_blocks_signal(thread->tid, LF_SIGNAL)) {
        thread->glimpse_timer = lf_capture_new_timer(thread->tid, LF_TIMER_FOR_GLIMPSES);
        if (thread->glimpse_timer != LF_NO_TIMER) {
            lf_timer_arm(thread->glimpse_timer, LF_EVERY_TICK, 0);
        }
    }
    return thread->glimpse_timer != LF_NO_TIMER;
}

void lf_poll_at_running(lf_sampler_state *watch) {
    const lf_thread_table *thread_table = &watch->thread_table;
    lf_time asked = lf_clock_now();
    lf_time give_up = asked + GLIMPSE_TICKS * watch->tick;
    for (bool waiting = true; waiting;) {
        waiting = false;
        bool may_wait = lf_clock_now() < give_up;
        for (size_t i = 0; i < thread_table->active; i++) {
            lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
            if (!needs_glimpse(thread, asked)) {
                continue;
            }
            if (!may_wait || !ask_for_glimpse(watch, thread)) {
                read_moving(watch, thread, lf_clock_now(), true);
            }
            waiting = waiting || (may_wait && needs_glimpse(thread, asked));
        }
        if (waiting) {
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
            lf_events_drain(watch);
            lf_poll_around(watch, LF_POLL_REFRESH);
        }
    }
    for (size_t i = 0; i < thread_table->count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        lf_timer_free(thread->glimpse_timer);
        thread->glimpse_timer = LF_NO_TIMER;
    }
}
