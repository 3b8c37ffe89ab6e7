#include "sampler/capture/cpu_timer.h"

#include "os/thread_info.h"
#include "sampler/capture/perf_timer.h"

#define YOUTH_NS ((int64_t)100000000)

/* The ticks' count wanders around the clock, so the two are compared over this much difference. */
#define MAX_UNTICKED_NS ((int64_t)250000000)
#define MAX_SWITCHING_NS ((int64_t)50000000)

static int64_t unticked_ns(const lf_sampled_thread *thread) {
    return lf_thread_read_clock(lf_thread_clock(thread->tid)) -
           lf_thread_read_clock(lf_timer_tick_clock(thread->tid));
}

enum {
    /* A stack that is dear to read is read more rarely, to stay under 2% of its thread's time. */
    PERIODS_PER_COST = 50,
    /* A thread that runs in short bursts is caught by a tick at random. It slips through this many
     * once in some 20,000 times, unless its work is in step with them. */
    OVERDUE_TICKS = 10,
    /* A young thread may spend this many times as much. It would otherwise grow up whenever the
     * machine is slow, and if it then ends within a period, most of its work is never seen. */
    YOUTH_ALLOWANCE = 4,
    /* A sample makes up this part of the difference between the weights so far and the clock. */
    LEAD_PARTS = 4,
};

void lf_cpu_timer_adopt(lf_sampled_thread *thread, lf_timer timer) {
    lf_perf_timer_close(thread);
    lf_timer_free(thread->timer);
    thread->timer = timer;
    thread->refused_timer = false;
    thread->young = true;
    thread->lead_ns = 0;
    thread->youth_ends_ns = thread->account.cpu_ns + YOUTH_NS;
    thread->last_cost_ns = 0;
    thread->period = 0;
}

void lf_cpu_timer_arm(lf_sampler_state *watch, lf_sampled_thread *thread) {
    /* A blocked signal would stay pending, for the host's sigpending() or sigwait() to find. */
    if (!watch->sampling || !watch->timers || thread->timer != LF_NO_TIMER ||
        lf_task_blocks_signal(thread->tid, LF_SIGNAL)) {
        return;
    }
    lf_timer timer = lf_capture_new_timer(thread->tid, LF_TIMER_FOR_SAMPLES);
    if (timer != LF_NO_TIMER) {
        lf_cpu_timer_adopt(thread, timer);
        lf_timer_arm(timer, LF_EVERY_TICK, LF_EVERY_TICK);
    } else if (!thread->refused_timer && lf_thread_read_clock(lf_thread_clock(thread->tid)) >= 0) {
        thread->refused_timer = true;
        lf_batch_count_loss(watch->batch, LF_LOSS_NO_TIMER, 1);
    }
}

void lf_cpu_timer_disarm(lf_sampled_thread *thread) {
    lf_perf_timer_close(thread);
    lf_timer_free(thread->timer);
    lf_timer_free(thread->glimpse_timer);
    thread->timer = thread->glimpse_timer = LF_NO_TIMER;
    thread->young = false;
}

static void set_period(lf_sampled_thread *thread, lf_time period) {
    if (thread->young) {
        thread->unticked_ns = unticked_ns(thread);
        thread->switching_ns = 0;
    }
    thread->young = false;
    thread->period = period;
    lf_timer_arm(thread->timer, period, period);
    lf_perf_timer_redraw(thread);
}

void lf_cpu_timer_mature(const lf_sampler_state *watch, lf_sampled_thread *thread) {
    if (thread->young) {
        set_period(thread, watch->period);
    }
}

void lf_cpu_timer_adjust(const lf_sampler_state *watch, lf_sampled_thread *thread) {
    if (thread->timer != LF_NO_TIMER && !thread->young) {
        set_period(thread, watch->period);
    }
}

static void follow_cost(const lf_sampler_state *watch, lf_sampled_thread *thread,
                        const lf_event *sample) {
    /* One dear sample may be a page fault; two are the stack. */
    int64_t usual_ns =
        sample->cost_ns < thread->last_cost_ns ? sample->cost_ns : thread->last_cost_ns;
    thread->last_cost_ns = sample->cost_ns;
    lf_time affordable = usual_ns / 1000 * PERIODS_PER_COST;
    if (thread->fine.perf != LF_NO_PERF && watch->period < watch->tick) {
        affordable = affordable * watch->period / watch->tick; /* such a rate was asked for */
    }
    lf_time period = affordable > watch->period ? affordable : watch->period;
    bool grown =
        sample->cpu_ns >= thread->youth_ends_ns || affordable > YOUTH_ALLOWANCE * watch->tick;
    bool far_off = period > thread->period * 5 / 4 || period < thread->period * 3 / 4;
    bool back_to_usual = period == watch->period && period != thread->period;
    if (thread->young ? grown : far_off || back_to_usual) {
        set_period(thread, period);
    }
}

/* The lead that the thread should have after this sample. Ticks can miss it for long, or be held
 * back by a system call, so that is bounded. */
static int64_t next_lead_ns(const lf_sampler_state *watch, const lf_sampled_thread *thread,
                            const lf_event *sample, int64_t used_ns) {
    int64_t tick_ns = watch->tick * 1000;
    if (thread->young) {
        return lf_time_clamp(thread->lead_ns + tick_ns - used_ns, -tick_ns, 2 * tick_ns);
    }
    /* If a look has booked part of the time since the last sample, its ticks are not known. */
    bool is_counted = thread->last_cpu_ns == thread->account.booked_ns;
    int64_t ticked_ns = is_counted ? sample->ticked_ns - thread->last_ticked_ns : used_ns;
    int64_t lead_ns = thread->lead_ns - thread->lead_ns / LEAD_PARTS + ticked_ns - used_ns;
    return lf_time_clamp(lead_ns, -2 * tick_ns, 2 * tick_ns);
}

int64_t lf_cpu_timer_weigh(const lf_sampler_state *watch, lf_sampled_thread *thread,
                           const lf_event *sample) {
    if (thread->timer != LF_NO_TIMER) {
        follow_cost(watch, thread, sample);
    }
    int64_t used_ns = sample->cpu_ns - thread->account.booked_ns;
    int64_t owed_ns = used_ns - thread->lead_ns;
    int64_t weight_ns =
        thread->fine.perf != LF_NO_PERF
            ? lf_perf_timer_weigh(watch, thread, sample, owed_ns)
            : lf_time_max(owed_ns + next_lead_ns(watch, thread, sample, used_ns), 0);
    thread->lead_ns += weight_ns - used_ns;
    thread->last_cpu_ns = sample->cpu_ns;
    thread->last_ticked_ns = sample->ticked_ns;
    return weight_ns;
}

int64_t lf_cpu_timer_take_switching(const lf_sampler_state *watch, lf_sampled_thread *thread,
                                    int64_t turns) {
    if (thread->young || thread->timer == LF_NO_TIMER) {
        return 0;
    }
    thread->switching_ns =
        lf_time_clamp(thread->switching_ns + turns * watch->wake_ns, 0, MAX_SWITCHING_NS);
    int64_t now_ns = unticked_ns(thread);
    int64_t missed_ns =
        lf_time_clamp(now_ns - thread->unticked_ns, -MAX_UNTICKED_NS, MAX_UNTICKED_NS);
    /* A perf timer's samples leave just the time in the kernel behind. */
    int64_t unseen_ns = thread->fine.perf == LF_NO_PERF ? missed_ns : -thread->lead_ns;
    /* Nothing more while the samples have still to make up for the last. */
    int64_t taken_ns = thread->lead_ns > 0 ? 0 : lf_time_clamp(unseen_ns, 0, thread->switching_ns);
    thread->unticked_ns = now_ns - missed_ns + taken_ns;
    thread->switching_ns -= taken_ns;
    thread->lead_ns += taken_ns;
    return taken_ns;
}

lf_time lf_cpu_timer_patience(const lf_sampler_state *watch, const lf_sampled_thread *thread) {
    return lf_time_max(thread->period, watch->period) + watch->tick + LF_MILLISECOND / 2;
}

bool lf_cpu_timer_is_overdue(const lf_sampler_state *watch, const lf_sampled_thread *thread,
                             int64_t cpu_ns) {
    /* The tick clock can lag. A perf timer's period can be longer than the thread's, and a new draw
     * begins it anew. */
    lf_time period = (thread->fine.perf == LF_NO_PERF ? 2 : 3) * thread->period;
    /* Its samples wait in the ring during a look, and one at thousands of threads is long. */
    lf_time unread = lf_clock_now() - watch->drained;
    lf_time allowed = thread->timer == LF_NO_TIMER ? OVERDUE_TICKS * watch->ledger.look_interval
                                                   : period + OVERDUE_TICKS * watch->tick + unread;
    return cpu_ns - thread->account.booked_ns > allowed * 1000;
}
