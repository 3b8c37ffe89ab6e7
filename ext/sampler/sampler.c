#include "sampler/sampler.h"

#include "base/hash.h"
#include "os/alarm.h"
#include "os/kernel.h"
#include "os/object_set.h"
#include "python/known_code.h"
#include "python/layout.h"
#include "sampler/capture/capture.h"
#include "sampler/capture/events.h"
#include "sampler/capture/perf_timer.h"
#include "sampler/capture/status_notes.h"
#include "sampler/native/native.h"
#include "sampler/session.h"
#include "sampler/tasks/tasks.h"
#include "sampler/threads/poll.h"
#include "sampler/threads/tickless_policy.h"

#include <errno.h>
#include <sys/prctl.h>

/* With many busy threads, looks come more rarely, so that they take at most 2% of a core at the
 * default rate, and in proportion at a higher one. */
enum { INTERVALS_PER_COST = 50, DEFAULT_HZ = 100 };

enum { MIN_THREAD_MEMORY = 2 << 20 };

/* Costs are averaged over about this many ticks, but no longer than this. The dear looks at a
 * crowd of new threads would otherwise keep the looks rare for half a minute. */
enum { SMOOTHING = 16 };
#define LONGEST_SMOOTHING (500 * LF_MILLISECOND)

struct lf_sampler {
    lf_budget budget;
    lf_budget task_budget, native_budget; /* apart, so that none can crowd another out */
    lf_thread thread;
    bool may_own_descriptors;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed, job_done;
    bool dozing; /* the thread waits for its alarm, not for `changed` */
    bool pausing;
    bool takes_jobs;
    void (*job)(lf_sampler *, void *); /* for the thread to do, and then to clear */
    void *job_argument;

    lf_sampler_state watch;
    lf_own_cost meter;
    bool has_tried_perf;
    unsigned hz;
    lf_time looked, next_look;
    lf_time no_doze_before;
    bool has_dozed;       /* through `next_look`, perhaps, which is then not late */
    bool is_quiet;        /* at the last batch */
    int64_t look_cost_ns; /* smoothed */
    int64_t ticked_ns;    /* the thread's clock after its last tick; 0 if it has done more since */
    uint64_t random;
};

/* The host can take the signal, or let go of it, at any time. */
static void check_signal(lf_sampler *sampler) {
    lf_sampler_state *watch = &sampler->watch;
    bool timers = lf_sampling_wants_timers(watch) && lf_capture_claim_signal();
    if (timers != watch->timers) {
        watch->timers = timers;
        if (watch->sampling) {
            lf_session_adjust(watch);
        }
    }
}

/* On the sampler's thread. */
static void check_perf(lf_sampler *sampler, bool owns_descriptors) {
    lf_sampler_state *watch = &sampler->watch;
    bool is_wanted = watch->capture == LF_CAPTURE_PERF;
    if (is_wanted && !sampler->has_tried_perf) {
        sampler->has_tried_perf = true;
        watch->perf_support = owns_descriptors ? lf_perf_try() : LF_PERF_NO_TABLE;
    }
    bool has_perf = is_wanted && owns_descriptors && watch->perf_support == LF_PERF_WORKS;
    if (watch->has_perf && !has_perf) {
        lf_perf_timer_withdraw(watch);
    }
    watch->has_perf = has_perf;
}

/* From half to one and a half intervals, so that no periodic work stays in step with the looks. */
static lf_time draw_interval(lf_sampler *sampler) {
    lf_time interval = sampler->watch.ledger.look_interval;
    sampler->random = lf_hash_word(sampler->random, 0);
    return interval / 2 + (lf_time)(sampler->random % (uint64_t)interval);
}

static void tick(lf_sampler *sampler, lf_time now) {
    lf_sampler_state *watch = &sampler->watch;
    lf_time missed = (now - sampler->next_look) / watch->ledger.look_interval;
    lf_batch_count_loss(watch->batch, LF_LOSS_MISSED_TICKS, (uint64_t)missed);

    int64_t began_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (sampler->ticked_ns && began_ns > sampler->ticked_ns) {
        watch->wake_ns += (began_ns - sampler->ticked_ns - watch->wake_ns) / SMOOTHING;
    }
    check_signal(sampler);
    lf_session_tick(watch);
    int64_t cost_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    lf_time looks = lf_time_clamp(LONGEST_SMOOTHING / watch->ledger.look_interval, 1, SMOOTHING);
    sampler->look_cost_ns += (cost_ns - sampler->look_cost_ns) / looks;
    lf_calls_tick(watch->calls);
    lf_tasks_tick(watch->tasks); /* at a pace of their own */
    sampler->ticked_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);

    lf_time affordable = sampler->look_cost_ns / 1000 * INTERVALS_PER_COST;
    if (sampler->hz > DEFAULT_HZ) {
        affordable = affordable * DEFAULT_HZ / sampler->hz;
    }
    watch->ledger.look_interval = affordable > watch->period ? affordable : watch->period;
    sampler->looked = now;
    sampler->next_look = (missed ? now : sampler->next_look) + draw_interval(sampler);
}

/* False if the next look is needed. */
static bool doze(lf_sampler *sampler, lf_time now) {
    lf_sampler_state *watch = &sampler->watch;
    lf_tickless_plan plan;
    if (sampler->looked < sampler->no_doze_before ||
        !lf_tickless_policy_plan(watch, sampler->looked,
                                 lf_time_max(sampler->next_look, sampler->looked), &plan)) {
        return false;
    }
    if (!lf_tickless_begin(&plan)) {
        sampler->no_doze_before = now + LF_SECOND;
        return false;
    }
    /* What came in just before has roused nobody. */
    const lf_event *event = lf_capture_peek();
    if (event && event->kind != LF_EVENT_SAMPLE) {
        lf_tickless_rouse();
    }
    sampler->dozing = true;
    pthread_mutex_unlock(&sampler->lock);
    lf_tickless_sleep();
    pthread_mutex_lock(&sampler->lock);
    sampler->dozing = false;

    lf_tickless_outcome outcome = lf_tickless_end();
    lf_tickless_policy_wake(watch, &plan, outcome);
    lf_time woke = lf_clock_now();
    watch->totals.dozed += lf_time_max(lf_time_min(woke, outcome.due) - now, 0);
    if (outcome.due <= woke) {
        sampler->next_look = outcome.due;
        sampler->has_dozed = false;
        /* One ordinary look follows, or a thread could rouse us as often as it likes. */
        sampler->no_doze_before = outcome.was_roused ? woke + watch->period / 4 : 0;
    } else {
        sampler->has_dozed = true;
        if (!sampler->job) {
            lf_events_drain(watch);
        }
    }
    return true;
}

static void run(void *argument) {
    lf_sampler *sampler = argument;
    /* With slack, the kernel would wake us together with the program's own timers. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    bool owns_descriptors = sampler->may_own_descriptors && lf_kernel_own_descriptors();
    pthread_mutex_lock(&sampler->lock);
    lf_task_keep_files(owns_descriptors);
    lf_read_often(sampler->thread.tid);
    while (sampler->job || !sampler->pausing) {
        check_perf(sampler, owns_descriptors);
        lf_time now = lf_clock_now();
        if (sampler->job) {
            if (sampler->watch.sampling && sampler->watch.timers) {
                lf_tickless_prepare(); /* early, so that the number of our timers holds steady */
            }
            sampler->job(sampler, sampler->job_argument);
            sampler->job = NULL;
            sampler->ticked_ns = 0;
            /* Outside the lock, or the caller would wake only to wait for that. */
            pthread_mutex_unlock(&sampler->lock);
            pthread_cond_signal(&sampler->job_done);
            pthread_mutex_lock(&sampler->lock);
        } else if (!sampler->watch.sampling) {
            lf_tickless_release();
            pthread_cond_wait(&sampler->changed, &sampler->lock);
        } else if ((now < sampler->next_look || sampler->has_dozed) && doze(sampler, now)) {
            continue;
        } else if (sampler->has_dozed) {
            sampler->has_dozed = false;
            sampler->next_look = lf_time_max(sampler->next_look, now + draw_interval(sampler) / 2);
        } else if (now < sampler->next_look) {
            struct timespec deadline = lf_clock_deadline(sampler->next_look);
            pthread_cond_timedwait(&sampler->changed, &sampler->lock, &deadline);
        } else {
            tick(sampler, now);
        }
    }
    if (sampler->watch.has_perf) {
        lf_perf_timer_withdraw(&sampler->watch); /* the descriptors end with this thread */
    }
    lf_tickless_release();
    lf_read_often(0);
    lf_task_keep_files(false);
    sampler->takes_jobs = false;
    pthread_mutex_unlock(&sampler->lock);
}

/* Gives up the lock. The thread is woken outside it, or it would wake only to wait for that. */
static void unlock_and_wake(lf_sampler *sampler) {
    int dozer = sampler->dozing ? sampler->thread.tid : 0;
    pthread_mutex_unlock(&sampler->lock);
    if (dozer) {
        lf_alarm_ring(dozer);
    } else {
        pthread_cond_signal(&sampler->changed);
    }
}

/* Whatever looks at threads opens files in /proc, so it is done on the sampler's thread, whose
 * descriptors are its own. */
static void perform(lf_sampler *sampler, void (*job)(lf_sampler *, void *), void *argument) {
    pthread_mutex_lock(&sampler->lock);
    if (sampler->takes_jobs) {
        sampler->job = job;
        sampler->job_argument = argument;
        unlock_and_wake(sampler);
        pthread_mutex_lock(&sampler->lock);
        while (sampler->job) {
            pthread_cond_wait(&sampler->job_done, &sampler->lock);
        }
    } else {
        job(sampler, argument);
    }
    pthread_mutex_unlock(&sampler->lock);
}

static lf_totals totals_now(const lf_sampler_state *watch) {
    lf_totals totals = watch->totals;
    totals.time = lf_clock_now();
    totals.threads_ns = lf_sampling_own_ns(watch);
    return totals;
}

typedef struct {
    unsigned hz;
    bool native;
} wish;

static void start_job(lf_sampler *sampler, void *argument) {
    lf_sampler_state *watch = &sampler->watch;
    const wish *wanted = argument;
    unsigned hz = wanted->hz;
    lf_session_take_native(watch, wanted->native);
    if (watch->sampling && hz == sampler->hz) {
        return;
    }
    sampler->hz = hz;
    watch->ledger.look_interval = watch->period = LF_SECOND / hz;
    check_signal(sampler);
    if (watch->sampling) {
        lf_session_adjust(watch);
    } else {
        lf_session_start(watch);
    }
    lf_own_cost_restart(&sampler->meter, totals_now(watch));
    sampler->looked = lf_clock_now();
    sampler->next_look = sampler->looked + draw_interval(sampler);
    sampler->has_dozed = false;
}

static const char *start(void *context, unsigned hz, bool native) {
    unsigned copy = 0;
    if (!lf_read(&copy, (lf_address)&hz, sizeof hz)) {
        return "the kernel lets this process read its own memory neither with process_vm_readv "
               "nor through a pipe: allow either, or free some file descriptors";
    }
    if (!lf_py_can_read(LF_PY_STACKS)) {
        return lf_py_layout_note();
    }
    perform(context, start_job, &(wish){hz, native});
    return NULL;
}

static void stop_job(lf_sampler *sampler, void *unused) {
    (void)unused;
    if (sampler->watch.sampling) {
        lf_session_stop(&sampler->watch);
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
    if (sampler->watch.sampling || job->wanted.threads || job->wanted.listing || job->wanted.dump ||
        job->wanted.afresh) {
        check_signal(sampler);
    }
    job->batch = lf_session_collect(&sampler->watch, job->wanted);
    lf_own_cost_update(&sampler->meter, totals_now(&sampler->watch));
    sampler->is_quiet =
        sampler->has_dozed && lf_tickless_policy_spares_batches(&sampler->watch, job->batch);
}

static lf_bytes collect(void *context, lf_wanted wanted) {
    collection job = {.wanted = wanted};
    perform(context, collect_job, &job);
    return job.batch;
}

static bool is_quiet(void *context) {
    return ((lf_sampler *)context)->is_quiet; /* only a job writes it, while its caller waits */
}

static void report(void *context, lf_sampler_report *report) {
    lf_sampler *sampler = context;
    pthread_mutex_lock(&sampler->lock);
    *report = (lf_sampler_report){
        .native_note = lf_native_note(&sampler->watch),
        .layout_note = lf_py_layout_note(),
        .tasks_note = lf_tasks_note(sampler->watch.tasks),
        .achieved_hz = sampler->watch.sampling ? lf_own_cost_rate(&sampler->meter, sampler->hz) : 0,
        .cpu_share = lf_own_cost_cpu_share(&sampler->meter),
        .memory_bytes =
            sampler->budget.used + sampler->task_budget.used + sampler->native_budget.used,
    };
    lf_notes_on_capture(&sampler->watch, &sampler->meter, report);
    pthread_mutex_unlock(&sampler->lock);
}

static const lf_thread_view *find_thread(const lf_sampler_view *view, int tid) {
    return (void *)lf_thread_table_find(&((const lf_sampler_state *)view)->thread_table, tid);
}

static bool read_sleeper(const lf_sampler_view *view, const lf_thread_view *thread,
                         lf_thread_sample *sample) {
    return lf_poll_at_parked((lf_sampler_state *)view, (lf_sampled_thread *)thread, sample);
}

static void want_native(const lf_sampler_view *view, const lf_thread_view *thread) {
    lf_native_ask((lf_sampler_state *)view, (lf_sampled_thread *)thread);
}

lf_sampler *lf_sampler_new(size_t memory_limit) {
    /* The sampler holds its own budget, so it is counted there once it exists. */
    static lf_budget outer = {.limit = SIZE_MAX};
    lf_sampler *sampler = lf_alloc(&outer, sizeof *sampler);
    if (!sampler) {
        return NULL;
    }
    lf_budget *budget = &sampler->budget;
    lf_sampler_set_memory_limit(sampler, memory_limit);
    lf_sampler_state *watch = &sampler->watch;
    watch->budget = watch->thread_table.list.budget = watch->ledger.claims.budget = budget;
    watch->batch = watch->ledger.batch = lf_batch_new(budget);
    watch->thread_table.view = &watch->view;
    watch->view.find_thread = find_thread;
    watch->view.read_sleeper = read_sleeper;
    watch->view.want_native = want_native;
    watch->view.expect_work = lf_tickless_expect_work;
    watch->native_budget = &sampler->native_budget;
    watch->reader = lf_stack_reader_new(budget);
    watch->tasks = lf_tasks_new(&watch->view, &sampler->task_budget);
    watch->calls =
        watch->tasks ? lf_calls_new(&watch->view, watch->tasks, &sampler->task_budget) : NULL;
    watch->stalls = lf_stalls_new(&watch->view, watch->tasks);
    watch->deadlocks = lf_deadlocks_new(&watch->view);
    if (!watch->batch || !watch->reader || !watch->calls || !watch->stalls || !watch->deadlocks ||
        !lf_budget_take(budget, sizeof *sampler) || !lf_capture_prepare(budget)) {
        lf_free(budget, watch->calls);
        lf_free(budget, watch->stalls);
        lf_free(budget, watch->deadlocks);
        lf_tasks_free(watch->tasks);
        lf_batch_free(watch->batch);
        lf_free(budget, watch->reader);
        lf_free(&outer, sampler);
        return NULL;
    }
    lf_task_keep_files(false); /* a forked child may have the parent's */
    lf_object_set_charge(&sampler->task_budget);
    lf_known_code_charge(budget);
    lf_read_prepare();
    lf_timer_prepare();
    sampler->may_own_descriptors = lf_kernel_lets_us_try(LF_CLOSE_RANGE);
    watch->own_threads[0] = &sampler->thread;
    watch->tick = lf_timer_tick();
    watch->census.due = true;
    watch->timers_are_safe = lf_timer_spares_waits();
    sampler->random = (uint64_t)lf_clock_now();
    lf_own_cost_restart(&sampler->meter, (lf_totals){.time = lf_clock_now()});
    pthread_mutex_init(&sampler->lock, NULL);
    lf_thread_init_condition(&sampler->changed);
    lf_thread_init_condition(&sampler->job_done);
    return sampler;
}

lf_sampler_ops lf_sampler_operations(lf_sampler *sampler) {
    return (lf_sampler_ops){sampler, start, stop, collect, report, is_quiet};
}

void lf_sampler_set_server_thread(lf_sampler *sampler, const lf_thread *thread) {
    sampler->watch.own_threads[1] = thread;
}

void lf_sampler_set_memory_limit(lf_sampler *sampler, size_t limit) {
    /* Threads need their readers and their ring however little there is. */
    size_t for_threads = limit / 8 * 3 > MIN_THREAD_MEMORY ? limit / 8 * 3 : MIN_THREAD_MEMORY;
    sampler->budget.limit = for_threads < limit ? for_threads : limit;
    sampler->native_budget.limit = (limit - sampler->budget.limit) / 3;
    sampler->task_budget.limit = limit - sampler->budget.limit - sampler->native_budget.limit;
}

void lf_sampler_set_capture(lf_sampler *sampler, lf_capture capture) {
    pthread_mutex_lock(&sampler->lock);
    sampler->watch.capture = capture;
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
    if (sampler->dozing) {
        lf_alarm_ring(sampler->thread.tid);
    }
    pthread_cond_signal(&sampler->changed);
    pthread_mutex_unlock(&sampler->lock);
    return lf_thread_join(&sampler->thread) && lf_native_pause(&sampler->watch);
}
