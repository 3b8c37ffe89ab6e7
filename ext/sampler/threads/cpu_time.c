/* A thread's CPU time goes to its own samples, on the tick or by a perf timer. It goes to reads
 * from outside if the thread cannot be signalled, and while the audit distrusts the ticks. */
#include "sampler/threads/state.h"

enum {
    /* Polls come at random, and can miss a thread that works in bursts. Its CPU time is overdue
       only after this many of their intervals, as with OVERDUE_TICKS in cpu_timer.c. */
    OVERDUE_POLLS = 10,
    /* An audit takes every read for its first pairs and while it is unsure, and few otherwise. */
    FIRST_PAIRS = 32,
    FIRST_SAMPLES = 200, /* within which they must come */
    PERIODS_PER_AUDIT = 5,
    ALL_POLLS = 256, /* as a value of `punctual_polls` */
};

/* An audit wants the polls of a thread that has been found to run this recently. */
#define LATELY (250 * LF_MILLISECOND)

/* A later wake-up has waited for a tick, or for a thread to sleep. */
#define PUNCTUAL (LF_MILLISECOND / 3)

static bool has_perf(const lf_sampled_thread *thread) {
    return lf_perf_timer_is_open(&thread->timer.perf);
}

/* Polls would take many minutes to clear a doubt about a thread that rarely runs, and cost more
 * than the thread meanwhile. So that doubt waits until the thread has more to do. */
static bool has_open_audit(const lf_sampled_thread *thread) {
    return thread->poll.audit &&
           !(thread->history.runs_rarely && lf_audit_tolerates_ticks(thread->poll.audit));
}

static lf_audit_verdict verdict_on(const lf_sampled_thread *thread) {
    return has_open_audit(thread) ? thread->poll.audit->verdict : LF_TICKS_FAIR;
}

/* The thread's audit, made if need be. NULL if it needs none, or there is no room. */
static lf_audit *audit_of(lf_threads *self, lf_sampled_thread *thread) {
    if (has_perf(thread) || !lf_cpu_timer_is_armed(&thread->timer)) {
        return NULL;
    }
    if (!thread->poll.audit && lf_has_spare_memory(&self->shared, 0)) {
        thread->poll.audit = lf_alloc(self->shared.budget, sizeof *thread->poll.audit);
    }
    return thread->poll.audit;
}

/* Whether the thread's audit is unsure, or has not had its first pairs yet. */
static bool wants_every_read(const lf_sampled_thread *thread) {
    const lf_audit *audit = thread->poll.audit;
    return audit && !has_perf(thread) && (audit->is_unsure || audit->pairs < FIRST_PAIRS);
}

void lf_cpu_time_on_wake_up(lf_threads *self, lf_poll_time time) {
    bool was_of_use = self->cpu_time.is_punctual || self->cpu_time.has_preempted;
    lf_smooth(&self->cpu_time.punctual_polls, was_of_use ? ALL_POLLS : 0, LF_USUAL_SMOOTHING);
    self->cpu_time.due = time.due;
    self->cpu_time.is_punctual = time.late < PUNCTUAL;
    self->cpu_time.has_preempted = false;
}

static bool has_few_random_reads(const lf_threads *self, const lf_sampled_thread *thread) {
    return thread->history.is_often_queued &&
           (!self->cpu_time.sees_preemption || self->cpu_time.punctual_polls < ALL_POLLS / 2);
}

/* Whether reads should take the weight in place of samples. Reads have no native frames. Where few
 * of them are at random places, they take over only once the audit proves that samples are biased.
 */
static bool prefers_reads(const lf_threads *self, const lf_sampled_thread *thread,
                          lf_audit_verdict verdict) {
    lf_audit_verdict enough =
        has_few_random_reads(self, thread) ? LF_TICKS_UNFAIR : LF_TICKS_IN_DOUBT;
    return verdict >= enough && !thread->poll.has_biased_reads && !has_perf(thread) &&
           !lf_native_is_on(self->observers->native);
}

bool lf_cpu_time_uses_polls(const lf_threads *self, const lf_sampled_thread *thread) {
    return !lf_cpu_timer_is_armed(&thread->timer) ||
           prefers_reads(self, thread, verdict_on(thread));
}

bool lf_cpu_time_needs_polls(const lf_sampled_thread *thread, lf_time now) {
    const lf_audit *audit = thread->poll.audit;
    /* The first pairs of a thread that seldom runs can wait. */
    return wants_every_read(thread) && has_open_audit(thread) &&
           now - thread->shared.position_seen < LATELY &&
           (audit->is_unsure || (audit->samples < FIRST_SAMPLES && thread->history.runs_often));
}

static void book(lf_threads *self, lf_sampled_thread *thread, lf_record_activity activity,
                 int64_t cpu_ns, int64_t weight_ns, int64_t cost_ns) {
    lf_ledger_sample(&self->ledger, &thread->account, activity, cpu_ns, weight_ns, cost_ns);
    thread->settlement.has_changed = true;
}

static void keep(lf_threads *self, lf_sampled_thread *thread, const lf_thread_sample *sample) {
    bool weighs_mixed = lf_weighs_mixed(self, sample);
    if (sample->result == LF_STACK_READ && (weighs_mixed || sample->stack.depth)) {
        lf_settlement_keep_sample(self, thread, weighs_mixed ? &sample->mixed : &sample->stack,
                                  sample->time);
    }
}

void lf_cpu_time_on_sample(lf_threads *self, lf_sampled_thread *thread, const lf_event *event,
                           const lf_thread_sample *sample, lf_record_activity activity) {
    /* Threads that end young are too many to audit each. */
    bool is_audited = thread->poll.audit || !thread->timer.is_young;
    lf_audit *audit = is_audited ? audit_of(self, thread) : NULL;
    if (audit && sample->result == LF_STACK_READ) {
        lf_audit_add_sample(audit, lf_frame_set_of(&sample->stack));
    }
    keep(self, thread, sample);
    if (audit && lf_cpu_time_uses_polls(self, thread)) {
        return;
    }
    int64_t weight_ns = lf_cpu_timer_weigh(&thread->timer, event);
    book(self, thread, activity, event->cpu_ns, weight_ns, event->cost_ns);
    lf_batch_count_sample(self->shared.batch);
    self->totals.samples++;
    self->totals.sampled_ns += weight_ns;
}

lf_record_activity lf_cpu_time_read_running(lf_threads *self, lf_sampled_thread *thread,
                                            lf_thread_sample *sample) {
    sample->state = LF_STATE_RUNNING;
    sample->cpu_ns = thread->account.cpu_ns;
    sample->result = lf_read_thread_stack(self, thread, LF_THREAD_MOVING, &sample->stack);
    self->discovery.is_due = self->discovery.is_due || sample->result == LF_STACK_NO_STATE;
    return lf_positions_update(self, thread, sample);
}

/* The frames that are there in two reads, one right after the other. */
static lf_frame_set steady_frames(lf_threads *self, const lf_sampled_thread *thread) {
    lf_frame_set frames[2] = {0};
    lf_stack stack;
    for (size_t i = 0; i < 2 && lf_read_thread_stack(self, thread, LF_THREAD_INTERRUPTED, &stack) ==
                                    LF_STACK_READ;
         i++) {
        frames[i] = lf_frame_set_of(&stack);
    }
    return lf_frame_set_common(frames[0], frames[1]);
}

static bool may_use_perf(const lf_threads *self) {
    return self->perf_use != LF_PERF_NEVER && self->perf_support == LF_PERF_WORKS;
}

static void offer_perf(lf_threads *self, lf_sampled_thread *thread, bool is_overdue) {
    if (thread->poll.has_biased_reads && thread->poll.audit && !may_use_perf(self)) {
        *thread->poll.audit = (lf_audit){0};
        thread->poll.has_biased_reads = false;
    }
    /* Reads cannot stand in for a thread that waits for CPUs while the audit goes on. */
    lf_audit_verdict enough = thread->poll.has_biased_reads && !thread->history.is_busy
                                  ? LF_TICKS_IN_DOUBT
                                  : LF_TICKS_UNFAIR;
    bool is_needed = self->perf_use == LF_PERF_IF_NEEDED && verdict_on(thread) >= enough;
    if (!may_use_perf(self) || (!is_needed && self->perf_use != LF_PERF_ALWAYS) ||
        !lf_cpu_timer_has_earned_perf(&thread->timer, is_overdue)) {
        return;
    }
    /* A seccomp filter or a change of user may have taken the right away. */
    self->perf_support = is_needed ? lf_perf_try() : LF_PERF_WORKS;
    if (self->perf_support == LF_PERF_WORKS && !lf_cpu_timer_add_perf(&thread->timer)) {
        self->perf_support = lf_perf_try();
    }
}

/* `weight_ns` is negative for the usual weight of a read. */
static void book_read(lf_threads *self, lf_sampled_thread *thread, const lf_thread_sample *off_cpu,
                      lf_record_activity activity, int64_t weight_ns) {
    lf_thread_sample running = {.time = thread->account.advanced_to, .is_sample = true};
    const lf_thread_sample *sample = off_cpu ? off_cpu : &running;
    if (!off_cpu) {
        activity = lf_cpu_time_read_running(self, thread, &running);
        lf_batch_count_sample(self->shared.batch);
    }
    /* A stack that cannot be read is best told by the thread itself, if it can. */
    if (sample->result == LF_STACK_UNREADABLE && lf_cpu_timer_is_armed(&thread->timer)) {
        activity = lf_settlement_last_sample(self, thread, sample->time);
    }
    keep(self, thread, sample);
    if (weight_ns < 0) {
        weight_ns = lf_cpu_timer_weigh_read(&thread->timer, self->policy.interval);
    }
    book(self, thread, activity, thread->account.cpu_ns, weight_ns, 0);
}

static void audit_by_read(lf_threads *self, lf_sampled_thread *thread,
                          const lf_thread_sample *off_cpu) {
    lf_time since = thread->account.advanced_to - thread->poll.audited;
    bool is_due = wants_every_read(thread) || since >= PERIODS_PER_AUDIT * self->shared.period;
    lf_audit *audit = is_due && thread->poll.audit ? audit_of(self, thread) : NULL;
    if (audit) {
        thread->poll.audited = thread->account.advanced_to;
        lf_audit_add_read(audit,
                          off_cpu ? lf_frame_set_of(&off_cpu->stack) : steady_frames(self, thread));
    }
}

lf_preemption lf_cpu_time_find_preemption(lf_threads *self, const lf_sampled_thread *thread) {
    /* Asking the kernel costs more than the poll. A new thread has not been judged yet. */
    if (!thread->history.is_often_queued && !wants_every_read(thread)) {
        return LF_PREEMPTION_UNKNOWN;
    }
    lf_time waited = lf_kernel_time_off_cpu(thread->shared.tid, self->shared.own->sampler->tid);
    self->cpu_time.sees_preemption = waited >= 0;
    if (waited < 0) {
        return LF_PREEMPTION_UNKNOWN;
    }
    /* The sampler's wake-up may give the CPU to a third thread. The sampler is then late, but this
     * thread has stayed where it was. */
    lf_time ran_on = lf_clock_now() - waited - self->cpu_time.due;
    if (ran_on < 0) {
        return LF_QUEUED_BEFORE_POLL;
    }
    bool is_by_poll = ran_on < PUNCTUAL || self->cpu_time.is_punctual;
    self->cpu_time.has_preempted |= is_by_poll;
    return is_by_poll ? LF_PREEMPTED_BY_POLL : LF_PREEMPTED_AFTER_POLL;
}

/* Whether a runnable thread is at a random place in its CPU time. One that waits for a CPU is so
 * only if this poll has taken that from it: otherwise the scheduler chose the moment, mostly on a
 * tick. */
static bool is_at_random_place(const lf_threads *self, const lf_sampled_thread *thread,
                               const lf_thread_sample *off_cpu) {
    bool is_often_queued = thread->history.is_often_queued;
    if (!lf_cpu_timer_is_armed(&thread->timer)) {
        return true;
    }
    if (!off_cpu) {
        return !is_often_queued || self->cpu_time.is_punctual;
    }
    if (off_cpu->preemption == LF_PREEMPTION_UNKNOWN) {
        return !is_often_queued && !off_cpu->has_just_woken;
    }
    return off_cpu->preemption == LF_PREEMPTED_BY_POLL;
}

void lf_cpu_time_on_poll(lf_threads *self, lf_sampled_thread *thread, lf_poll_kind kind,
                         const lf_thread_sample *off_cpu, lf_record_activity activity) {
    lf_account *account = &thread->account;
    lf_cpu_timer *timer = &thread->timer;
    int64_t unbooked_ns = account->cpu_ns - account->booked_ns;
    bool is_overdue = lf_cpu_time_uses_polls(self, thread)
                          ? unbooked_ns > OVERDUE_POLLS * self->policy.interval * 1000
                          : lf_cpu_timer_is_overdue(timer, lf_clock_now() - self->events.drained);
    if (is_overdue && lf_cpu_timer_is_armed(timer) &&
        lf_kernel_thread_blocks_signal(thread->shared.tid, LF_SIGNAL)) {
        lf_cpu_timer_disarm(timer);
    }
    bool is_runnable = !off_cpu || off_cpu->state == LF_STATE_RUNNING;
    bool is_random =
        kind == LF_POLL_RANDOM && is_runnable && is_at_random_place(self, thread, off_cpu);
    /* Where few reads fall at random places, biased ones may still call for a perf timer, which
     * does no harm. They never carry weight. */
    bool is_biased = kind == LF_POLL_RANDOM && is_runnable && !is_random &&
                     has_few_random_reads(self, thread) && !(off_cpu && off_cpu->has_just_woken) &&
                     may_use_perf(self) && !lf_cpu_time_uses_polls(self, thread);
    /* A timer's signal waits for the end of a system call. So a thread that used most of its
     * overdue time in one stretch is in a long one, and its stack holds still. */
    bool is_in_call =
        is_overdue && is_runnable &&
        thread->poll.slept_ns - account->booked_ns < account->cpu_ns - thread->poll.slept_ns;
    lf_audit *audit = is_overdue && !is_in_call ? audit_of(self, thread) : NULL;
    bool was_read = lf_cpu_time_uses_polls(self, thread);
    if (is_in_call) {
        book_read(self, thread, off_cpu, activity, unbooked_ns);
    } else if (is_random && was_read && unbooked_ns > 0) {
        book_read(self, thread, off_cpu, activity, -1);
    } else if (is_overdue &&
               (was_read || !audit || !prefers_reads(self, thread, LF_TICKS_IN_DOUBT))) {
        lf_positions_introduce(self, thread, (lf_bytes){0});
        lf_record_activity unseen = {.time = account->advanced_to, .stack = LF_NO_STACK};
        book(self, thread, unseen, account->cpu_ns, unbooked_ns, 0);
        lf_batch_count_loss(self->shared.batch, LF_LOSS_OVERDUE, 1);
    }
    if (audit) {
        lf_audit_add_miss(audit); /* the reads that follow make up for what is not booked */
    }
    /* Last, since it uses the reader, into which `off_cpu` points. */
    if ((is_random || is_biased) && !is_in_call) {
        thread->poll.has_biased_reads =
            thread->poll.has_biased_reads || (is_biased && thread->poll.audit);
        audit_by_read(self, thread, off_cpu);
    }
    offer_perf(self, thread, is_overdue);
}
