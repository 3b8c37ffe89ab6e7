#include "sampler/pace.h"

#include "os/task.h"

#define YOUTH_NS ((int64_t)100000000)

enum {
    /* A stack that is dear to read is read more rarely, to stay under 2% of its thread's time. */
    PERIODS_PER_COST = 50,
    /* A thread that runs in short bursts is caught by a tick at random. It slips through this many
     * once in some 20,000 times, unless its work is in step with them. */
    OVERDUE_TICKS = 10,
};

void lf_pace_adopt(lf_watched *thread, lf_timer timer, int64_t ticked_ns) {
    lf_timer_free(thread->timer);
    thread->timer = timer;
    thread->refused_timer = false;
    thread->young = true;
    thread->ticked_ns = ticked_ns;
    thread->youth_ends_ns = thread->account.cpu_ns + YOUTH_NS;
    thread->last_cost_ns = 0;
    thread->period = 0;
}

void lf_pace_arm(lf_watch *watch, lf_watched *thread) {
    /* A blocked signal would stay pending, for the host's sigpending() or sigwait() to find. */
    if (!watch->sampling || !watch->timers || thread->timer != LF_NO_TIMER ||
        lf_task_blocks_signal(thread->tid, LF_SIGNAL)) {
        return;
    }
    lf_timer timer = lf_capture_new_timer(thread->tid, LF_EVENT_SAMPLE);
    if (timer != LF_NO_TIMER) {
        lf_pace_adopt(thread, timer, lf_timer_ticked_ns(thread->tid));
        lf_timer_arm(timer, LF_EVERY_TICK, LF_EVERY_TICK);
    } else if (!thread->refused_timer && lf_thread_read_clock(lf_thread_clock(thread->tid)) >= 0) {
        thread->refused_timer = true;
        lf_batch_count_loss(watch->batch, LF_LOSS_NO_TIMER, 1);
    }
}

void lf_pace_disarm(lf_watched *thread) {
    lf_timer_free(thread->timer);
    lf_timer_free(thread->glimpse_timer);
    thread->timer = thread->glimpse_timer = LF_NO_TIMER;
    thread->young = false;
}

static void set_period(lf_watched *thread, lf_time period) {
    thread->young = false;
    thread->period = period;
    lf_timer_arm(thread->timer, period, period);
}

void lf_pace_adjust(const lf_watch *watch, lf_watched *thread) {
    if (thread->timer != LF_NO_TIMER && !thread->young) {
        set_period(thread, watch->period);
    }
}

int64_t lf_pace_weigh(const lf_watch *watch, lf_watched *thread, const lf_event *sample) {
    int64_t cpu_ns = sample->cpu_ns;
    int64_t cost_ns = sample->cost_ns;
    int64_t weight_ns = cpu_ns - thread->account.booked_ns;
    if (thread->young) {
        /* One signal stands for all the ticks of a system call, less what a look has booked. A
         * tickless kernel counts exact time instead, and that can be less than a tick. */
        int64_t tick_ns = watch->tick * 1000;
        int64_t ticks_ns = sample->ticked_ns - thread->ticked_ns;
        ticks_ns = ticks_ns < weight_ns + tick_ns ? ticks_ns : weight_ns + tick_ns;
        weight_ns = ticks_ns > tick_ns ? ticks_ns : tick_ns;
        thread->ticked_ns = sample->ticked_ns;
    }
    if (thread->timer == LF_NO_TIMER) {
        return weight_ns;
    }
    /* One dear sample may be a page fault; two are the stack. */
    int64_t usual_ns = cost_ns < thread->last_cost_ns ? cost_ns : thread->last_cost_ns;
    thread->last_cost_ns = cost_ns;
    lf_time affordable = usual_ns / 1000 * PERIODS_PER_COST;
    lf_time period = affordable > watch->period ? affordable : watch->period;
    if (thread->young ? cpu_ns >= thread->youth_ends_ns || affordable > watch->tick
                      : period > thread->period * 5 / 4 || period < thread->period * 3 / 4 ||
                            (period == watch->period && period != thread->period)) {
        set_period(thread, period);
    }
    return weight_ns;
}

bool lf_pace_is_overdue(const lf_watch *watch, const lf_watched *thread, int64_t cpu_ns) {
    lf_time allowed = thread->timer == LF_NO_TIMER ? OVERDUE_TICKS * watch->ledger.look_interval
                                                   : thread->period + OVERDUE_TICKS * watch->tick;
    return cpu_ns - thread->account.booked_ns > allowed * 1000;
}
