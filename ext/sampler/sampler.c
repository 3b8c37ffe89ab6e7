#include "sampler/sampler.h"

#include "base/fork_gate.h"
#include "base/kernel.h"
#include "os/alarm.h"
#include "os/greenlet_set.h"
#include "os/native/unwinder.h"
#include "os/resident_memory.h"
#include "os/thread_info.h"
#include "python/layout.h"
#include "python/thread_start.h"
#include "sampler/calls/queries.h"
#include "sampler/capture/capture.h"
#include "sampler/heap/hook_keeper.h"
#include "sampler/session.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

struct lf_sampler {
    lf_thread thread;
    bool may_own_descriptors, may_set_slices;
    bool timers_spare_waits;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed, job_done;
    bool awaits_alarm; /* the thread sleeps on the watchdog's alarm, not on `changed` */
    bool pausing;
    bool takes_jobs;
    void (*job)(lf_sampler *, void *); /* for the thread to do, and then to clear */
    void *job_argument;

    lf_session session;
    lf_own_cost meter;
    lf_capture capture;
    unsigned hz;
    bool is_quiet; /* at the last batch */

    lf_time poll_due; /* at a random moment */
    unsigned stretch; /* that this poll stands for */
    lf_time prompted; /* the last poll that the watchdog has caused */
    lf_time no_alarm_before;
};

static bool is_sampling(const lf_sampler *sampler) {
    return sampler->session.shared->is_sampling;
}

static bool may_signal(const lf_sampler *sampler) {
    return sampler->capture == LF_CAPTURE_TIMER ||
           (sampler->capture != LF_CAPTURE_READ && sampler->timers_spare_waits);
}

/* The host can take the signal, or let go of it, at any time. */
static void check_signal(lf_sampler *sampler) {
    lf_threads_allow_timers(sampler->session.threads,
                            may_signal(sampler) && lf_capture_claim_signal());
}

static void poll_threads(lf_sampler *sampler, lf_poll_kind kind, lf_time due) {
    lf_threads *threads = sampler->session.threads;
    lf_poll_time time = {due, lf_clock_now() - due, .stretch = sampler->stretch};
    time.woke_ns = lf_this_thread_cpu_ns();
    lf_time missed = time.late / lf_threads_interval(threads);
    lf_batch_count_loss(sampler->session.shared->batch, LF_LOSS_MISSED_TICKS, (uint64_t)missed);
    check_signal(sampler);
    lf_session_share_memory(&sampler->session);
    lf_heap_poll(sampler->session.heap);
    lf_threads_poll(threads, kind, time);
}

/* Until a poll is due or a job comes. If the watchdog ends the sleep early, it polls. */
static void sleep_with_watchdog(lf_sampler *sampler) {
    /* An event that came in just before the watchdog was armed has woken nobody. */
    const lf_event *event = lf_capture_peek();
    if (event && event->kind != LF_EVENT_SAMPLE) {
        lf_watchdog_wake();
    }
    sampler->awaits_alarm = true;
    pthread_mutex_unlock(&sampler->lock);
    lf_watchdog_sleep();
    pthread_mutex_lock(&sampler->lock);
    sampler->awaits_alarm = false;

    lf_sleep_outcome outcome = lf_watchdog_disarm();
    lf_threads_after_sleep(sampler->session.threads, outcome);
    lf_time now = lf_clock_now();
    if (outcome.due <= now && outcome.due < sampler->poll_due && !sampler->pausing) {
        /* Without this pause, a thread could wake us as often as it likes. */
        lf_time period = sampler->session.shared->period;
        sampler->no_alarm_before = now - sampler->prompted < period / 4 ? now + period : 0;
        sampler->prompted = now;
        poll_threads(sampler, LF_POLL_PROMPTED, outcome.due);
    }
}

static void sleep_until_poll(lf_sampler *sampler, lf_time now) {
    lf_threads *threads = sampler->session.threads;
    lf_sleep_plan plan;
    sampler->stretch = lf_threads_plan(threads, now, &plan);
    /* A wake-up for something else does not put off a poll at the full rate. */
    sampler->poll_due =
        sampler->stretch > 1 ? plan.until : lf_time_min(sampler->poll_due, plan.until);
    if (sampler->stretch > 1 && now >= sampler->no_alarm_before && lf_watchdog_arm(&plan)) {
        sleep_with_watchdog(sampler);
        return;
    }
    if (sampler->stretch > 1) {
        sampler->poll_due = lf_time_min(plan.until, now + lf_threads_interval(threads));
        sampler->stretch = 1;
    }
    struct timespec deadline = lf_clock_deadline(sampler->poll_due);
    pthread_cond_timedwait(&sampler->changed, &sampler->lock, &deadline);
}

static void do_job(lf_sampler *sampler) {
    sampler->job(sampler, sampler->job_argument);
    sampler->job = NULL;
    if (is_sampling(sampler) && may_signal(sampler)) {
        lf_watchdog_prepare(); /* early, so that the number of our timers holds steady */
    }
    /* Outside the lock, or the caller would wake only to wait for the lock. */
    pthread_mutex_unlock(&sampler->lock);
    pthread_cond_signal(&sampler->job_done);
    pthread_mutex_lock(&sampler->lock);
}

static lf_perf_use perf_use(lf_capture capture) {
    return capture == LF_CAPTURE_PERF   ? LF_PERF_ALWAYS
           : capture == LF_CAPTURE_AUTO ? LF_PERF_IF_NEEDED
                                        : LF_PERF_NEVER;
}

static void run(void *argument) {
    lf_sampler *sampler = argument;
    lf_threads *threads = sampler->session.threads;
    /* With slack, the kernel would wake us together with the program's own timers. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    if (sampler->may_set_slices) {
        lf_kernel_take_short_slices();
    }
    bool owns_descriptors = sampler->may_own_descriptors && lf_kernel_own_descriptors();
    pthread_mutex_lock(&sampler->lock);
    lf_kernel_keep_thread_files(owns_descriptors);
    lf_read_often(sampler->thread.tid);
    while (sampler->job || !sampler->pausing) {
        lf_threads_allow_perf(threads,
                              owns_descriptors ? perf_use(sampler->capture) : LF_PERF_NEVER);
        lf_time now = lf_clock_now();
        if (sampler->job) {
            do_job(sampler);
        } else if (!is_sampling(sampler)) {
            lf_watchdog_release();
            pthread_cond_wait(&sampler->changed, &sampler->lock);
        } else if (now >= sampler->poll_due) {
            poll_threads(sampler, LF_POLL_RANDOM, sampler->poll_due);
            sampler->poll_due = INT64_MAX;
        } else {
            sleep_until_poll(sampler, now);
        }
    }
    lf_threads_allow_perf(threads, LF_PERF_NEVER); /* the descriptors end with this thread */
    lf_watchdog_release();
    lf_read_often(0);
    lf_kernel_keep_thread_files(false);
    sampler->takes_jobs = false;
    pthread_mutex_unlock(&sampler->lock);
}

/* Gives up the lock. The thread is woken outside it, or it would wake only to wait for the lock. */
static void unlock_and_wake(lf_sampler *sampler) {
    int sleeper = sampler->awaits_alarm ? sampler->thread.tid : 0;
    pthread_mutex_unlock(&sampler->lock);
    if (sleeper) {
        lf_alarm_ring(sleeper);
    } else {
        pthread_cond_signal(&sampler->changed);
    }
}

/* Whatever polls threads opens files in /proc, so it is done on the sampler's thread, whose
 * descriptors are its own. */
static void perform(lf_sampler *sampler, void (*job)(lf_sampler *, void *), void *argument) {
    pthread_mutex_lock(&sampler->lock);
    if (!sampler->takes_jobs) {
        job(sampler, argument);
        pthread_mutex_unlock(&sampler->lock);
        return;
    }
    sampler->job = job;
    sampler->job_argument = argument;
    bool were_allowed =
        lf_allow_forks(true); /* our thread does the job before a fork can join it */
    unlock_and_wake(sampler);
    pthread_mutex_lock(&sampler->lock);
    while (sampler->job) {
        pthread_cond_wait(&sampler->job_done, &sampler->lock);
    }
    pthread_mutex_unlock(&sampler->lock);
    lf_allow_forks(were_allowed); /* after the unlock: it may wait for a fork that wants the lock */
}

static lf_totals totals_now(const lf_sampler *sampler) {
    lf_totals totals = lf_threads_totals(sampler->session.threads);
    totals.time = lf_clock_now();
    return totals;
}

static void start_job(lf_sampler *sampler, void *argument) {
    const lf_sampling *request = argument;
    lf_threads *threads = sampler->session.threads;
    lf_threads_take_native(threads, request->native);
    lf_heap_start(sampler->session.heap, request->heap);
    if (is_sampling(sampler) && request->hz == sampler->hz) {
        return;
    }
    sampler->hz = request->hz;
    check_signal(sampler);
    lf_threads_set_period(threads, LF_SECOND / request->hz);
    if (!is_sampling(sampler)) {
        lf_session_start(&sampler->session);
    }
    lf_own_cost_restart(&sampler->meter, totals_now(sampler));
    sampler->poll_due = INT64_MAX;
}

static const char *start(void *context, lf_sampling sampling) {
    unsigned copy = 0;
    if (!lf_read(&copy, (lf_address)&sampling.hz, sizeof copy)) {
        return "the kernel lets this process read its own memory neither with process_vm_readv "
               "nor through a pipe: allow either, or free some file descriptors";
    }
    if (!lf_py_can_read(LF_PY_STACKS)) {
        return lf_py_layout_note();
    }
    perform(context, start_job, &sampling);
    return NULL;
}

static void stop_job(lf_sampler *sampler, void *unused) {
    (void)unused;
    if (is_sampling(sampler)) {
        lf_session_stop(&sampler->session);
    }
}

static void stop(void *context) {
    perform(context, stop_job, NULL);
}

typedef struct {
    lf_wanted wanted;
    lf_bytes batch;
} collection;

static void collect_job(lf_sampler *sampler, void *argument) {
    collection *job = argument;
    if (is_sampling(sampler) || lf_wants_positions(job->wanted)) {
        check_signal(sampler);
    }
    job->batch = lf_session_collect(&sampler->session, job->wanted);
    lf_own_cost_update(&sampler->meter, totals_now(sampler));
    sampler->is_quiet = lf_session_is_quiet(&sampler->session, job->batch);
}

static lf_bytes collect(void *context, lf_wanted wanted) {
    lf_sampler *sampler = context;
    collection job = {.wanted = wanted};
    pthread_mutex_lock(&sampler->lock);
    bool is_done = lf_session_collect_if_still(&sampler->session, wanted, &job.batch);
    pthread_mutex_unlock(&sampler->lock);
    if (!is_done) {
        perform(sampler, collect_job, &job);
    }
    return job.batch;
}

static bool is_quiet(void *context) {
    return ((lf_sampler *)context)->is_quiet; /* only a job writes it, while its caller waits */
}

static void report(void *context, lf_sampler_report *report) {
    lf_sampler *sampler = context;
    const lf_session *session = &sampler->session;
    pthread_mutex_lock(&sampler->lock);
    lf_capture_facts facts = {
        .wants_reads = sampler->capture == LF_CAPTURE_READ,
        .wants_perf = sampler->capture == LF_CAPTURE_PERF,
        .may_signal = may_signal(sampler),
    };
    lf_threads_describe_capture(session->threads, &facts);
    *report = (lf_sampler_report){
        .native_note =
            lf_native_note(session->parts.native, facts.is_sampling && !facts.has_signal),
        .heap_note = lf_heap_note(session->heap),
        .tasks_note = lf_tasks_note(session->parts.tasks),
        .layout_note = lf_py_layout_note(),
        .achieved_hz = facts.is_sampling ? lf_own_cost_rate(&sampler->meter, sampler->hz) : 0,
        .cpu_share = lf_own_cost_cpu_share(&sampler->meter),
        .memory_bytes = session->budget.used + session->task_budget.used +
                        session->native_budget.used + session->heap_budget.used,
    };
    lf_notes_on_capture(&facts, report);
    pthread_mutex_unlock(&sampler->lock);
}

lf_sampler *lf_sampler_new(size_t memory_limit) {
    /* The sampler holds its own budget, so it is counted there once it exists. */
    static lf_budget outer = {.limit = SIZE_MAX};
    lf_sampler *sampler = lf_alloc(&outer, sizeof *sampler);
    if (!sampler) {
        return NULL;
    }
    lf_session *session = &sampler->session;
    session->memory_limit = memory_limit;
    lf_session_share_memory(session);
    session->own.sampler = &sampler->thread;
    if (!lf_budget_take(&session->budget, sizeof *sampler) || !lf_session_init(session)) {
        lf_free(&outer, sampler);
        return NULL;
    }
    lf_kernel_keep_thread_files(false); /* a forked child may have the parent's */
    lf_greenlet_set_charge(&session->task_budget);
    lf_read_prepare();
    lf_resident_prepare();
    lf_timer_prepare();
    sampler->may_own_descriptors = lf_kernel_lets_us_try(LF_CLOSE_RANGE);
    sampler->may_set_slices = lf_kernel_is_at_least(6, 12) &&
                              lf_kernel_lets_us_try(SYS_sched_getattr) &&
                              lf_kernel_lets_us_try(SYS_sched_setattr);
    sampler->timers_spare_waits = lf_timer_spares_waits();
    lf_own_cost_restart(&sampler->meter, (lf_totals){.time = lf_clock_now()});
    pthread_mutex_init(&sampler->lock, NULL);
    lf_queries_use_lock(&sampler->lock);
    lf_thread_init_condition(&sampler->changed);
    lf_thread_init_condition(&sampler->job_done);
    return sampler;
}

lf_sampler_ops lf_sampler_operations(lf_sampler *sampler) {
    return (lf_sampler_ops){sampler, start, stop, collect, report, is_quiet};
}

void lf_sampler_set_server_thread(lf_sampler *sampler, const lf_thread *thread) {
    sampler->session.own.server = thread;
}

void lf_sampler_set_memory_limit(lf_sampler *sampler, size_t limit) {
    pthread_mutex_lock(&sampler->lock);
    sampler->session.memory_limit = limit;
    lf_session_share_memory(&sampler->session);
    pthread_mutex_unlock(&sampler->lock);
}

void lf_sampler_set_capture(lf_sampler *sampler, lf_capture capture) {
    pthread_mutex_lock(&sampler->lock);
    sampler->capture = capture;
    pthread_mutex_unlock(&sampler->lock);
}

lf_status lf_sampler_resume(lf_sampler *sampler) {
    if (sampler->pausing && !lf_thread_try_join(&sampler->thread)) {
        errno = EBUSY; /* it outlasted its pause, and is still about to end */
        return LF_SYSTEM;
    }
    if (sampler->thread.started) {
        return LF_OK;
    }
    pthread_mutex_lock(&sampler->lock);
    sampler->pausing = false;
    lf_status status = lf_thread_start(&sampler->thread, "liveflame-samp", run, sampler);
    sampler->takes_jobs = status == LF_OK;
    pthread_mutex_unlock(&sampler->lock);
    return status;
}

bool lf_sampler_pause(lf_sampler *sampler) {
    pthread_mutex_lock(&sampler->lock);
    sampler->pausing = true;
    /* Under the lock: once the thread has ended, its id may be another's. */
    if (sampler->awaits_alarm) {
        lf_alarm_ring(sampler->thread.tid);
    }
    pthread_cond_signal(&sampler->changed);
    pthread_mutex_unlock(&sampler->lock);
    return lf_thread_join(&sampler->thread) && lf_native_pause(sampler->session.parts.native) &&
           lf_hook_keeper_pause();
}

static void release_job(lf_sampler *sampler, void *unused) {
    (void)unused;
    lf_heap_start(sampler->session.heap, false);
    if (lf_hook_keeper_hold()) {
        lf_py_hook_thread_starts(NULL);
        lf_hook_keeper_release();
    }
}

void lf_sampler_release(lf_sampler *sampler) {
    perform(sampler, release_job, NULL);
}

bool lf_sampler_prepare_fork(void) {
    if (!lf_hook_keeper_hold()) {
        return false;
    }
    if (!lf_unwinder_hold_loading()) {
        lf_hook_keeper_release();
        return false;
    }
    return true;
}

void lf_sampler_finish_fork(void) {
    lf_unwinder_release_loading();
    lf_hook_keeper_release();
}
