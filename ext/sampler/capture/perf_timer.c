#include "sampler/capture/perf_timer.h"

#include "base/hash.h"
#include "sampler/capture/cpu_timer.h"

#define MOST_TO_EARN_NS ((int64_t)100000000)
#define RETRY_AFTER_NS ((int64_t)500000000)

enum {
    /* A thread's last part of a period is never sampled. Until that is a small part of its life,
     * a sample on every tick (pace.h) tells more, and takes no descriptor. */
    PERIODS_TO_EARN = 10,
    /* A new period throws away the part of the old one that has run, so it is drawn only so often.
     */
    SAMPLES_PER_DRAW = 16,
    /* Time in the kernel waits this long for a system call to claim it. What none does is page
     * faults and switches, and goes to the samples in user mode. */
    HELD_TIMER_PERIODS = 4,
};

/* From three to five quarters of the thread's. */
static int64_t draw_period_ns(const lf_sampled_thread *thread) {
    int64_t period_ns = thread->period * 1000;
    uint64_t random = lf_hash_word((uint64_t)thread->tid, (uint64_t)lf_clock_now());
    return period_ns * 3 / 4 + (int64_t)(random % (uint64_t)(period_ns / 2));
}

static bool replace_timer(lf_sampled_thread *thread, lf_timer_use use) {
    lf_timer timer = lf_capture_new_timer(thread->tid, use);
    if (timer == LF_NO_TIMER) {
        return false;
    }
    lf_timer_free(thread->timer);
    thread->timer = timer;
    lf_timer_arm(timer, thread->period, thread->period);
    return true;
}

static bool has_earned(const lf_sampler_state *watch, const lf_sampled_thread *thread) {
    int64_t used_ns = thread->account.cpu_ns - thread->fine.offered_ns;
    return used_ns >= lf_time_min(PERIODS_TO_EARN * watch->period * 1000, MOST_TO_EARN_NS) ||
           (used_ns > 0 && lf_cpu_timer_is_overdue(watch, thread, thread->account.cpu_ns));
}

static void refuse(lf_sampler_state *watch, lf_sampled_thread *thread) {
    lf_perf_timer_close(thread);
    thread->fine.offered_ns = thread->account.cpu_ns + RETRY_AFTER_NS;
    /* It may just have ended. Or the process has lost the right, as by a change of user. */
    thread->fine.was_refused = lf_thread_read_clock(lf_thread_clock(thread->tid)) >= 0;
    watch->perf_support = lf_perf_try();
}

void lf_perf_timer_offer(lf_sampler_state *watch, lf_sampled_thread *thread) {
    if (!watch->has_perf || thread->timer == LF_NO_TIMER || thread->fine.perf != LF_NO_PERF ||
        !has_earned(watch, thread)) {
        return;
    }
    lf_cpu_timer_mature(watch, thread);
    thread->fine.period_ns = draw_period_ns(thread);
    thread->fine.perf = lf_perf_open(thread->tid, thread->fine.period_ns);
    if (thread->fine.perf == LF_NO_PERF || !replace_timer(thread, LF_TIMER_FOR_CALLS)) {
        refuse(watch, thread);
        return;
    }
    thread->fine.was_refused = false;
    thread->fine.samples = 0;
    thread->fine.carried_ns = lf_sampling_owed_ns(thread);
}

void lf_perf_timer_redraw(lf_sampled_thread *thread) {
    if (thread->fine.perf == LF_NO_PERF) {
        return;
    }
    int64_t cpu_ns = lf_thread_read_clock(lf_thread_clock(thread->tid));
    thread->fine.next_period_ns = draw_period_ns(thread);
    thread->fine.drawn_ns = cpu_ns;
    thread->fine.samples = 0;
    lf_perf_set_period(thread->fine.perf, thread->fine.next_period_ns);
}

void lf_perf_timer_close(lf_sampled_thread *thread) {
    lf_perf_close(thread->fine.perf);
    thread->fine.perf = LF_NO_PERF;
    thread->fine.next_period_ns = 0;
}

void lf_perf_timer_withdraw(lf_sampler_state *watch) {
    watch->has_perf = false;
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        if (thread->fine.perf == LF_NO_PERF) {
            continue;
        }
        /* Not by `lf_cpu_timer_arm`: a thread that forks has every signal blocked for the moment.
         */
        lf_perf_timer_close(thread);
        if (!replace_timer(thread, LF_TIMER_FOR_SAMPLES)) {
            lf_cpu_timer_disarm(thread);
        }
    }
}

int64_t lf_perf_timer_weigh(const lf_sampler_state *watch, lf_sampled_thread *thread,
                            const lf_event *sample, int64_t owed_ns) {
    /* Samples that were taken before a draw can come in after it. */
    if (thread->fine.next_period_ns && sample->cpu_ns > thread->fine.drawn_ns) {
        thread->fine.carried_ns += lf_time_clamp(thread->fine.drawn_ns - thread->account.booked_ns,
                                                 0, thread->fine.period_ns);
        thread->fine.period_ns = thread->fine.next_period_ns;
        thread->fine.next_period_ns = 0;
    }
    int64_t user_ns = thread->fine.period_ns + thread->fine.carried_ns;
    int64_t kernel_ns = lf_time_max(owed_ns - user_ns, 0);
    int64_t timer_ns = lf_time_max(thread->period, watch->tick) * 1000;
    if (sample->source == LF_TIMER_FOR_CALLS) {
        /* Half again as much as it stands for, or it would fall behind by chance. */
        return lf_time_min(kernel_ns, (sample->overruns + 1) * thread->period * 1500);
    }
    thread->fine.carried_ns = 0;
    if (++thread->fine.samples >= SAMPLES_PER_DRAW && !thread->fine.next_period_ns) {
        lf_perf_timer_redraw(thread);
    }
    return lf_time_max(owed_ns - lf_time_min(kernel_ns, HELD_TIMER_PERIODS * timer_ns), 0);
}
