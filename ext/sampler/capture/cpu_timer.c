#include "sampler/capture/cpu_timer.h"

#include "os/thread_info.h"
#include "sampler/accounting/measure.h"

#define YOUTH_NS ((int64_t)100000000)
#define PERF_RETRY_NS ((int64_t)500000000)

/* The ticks' count wanders around the clock, so the two are compared over this much difference. */
#define MAX_UNTICKED_NS ((int64_t)250000000)
#define MAX_SWITCHING_NS ((int64_t)50000000)

enum {
    /* A stack that is costly to read is read more rarely, to stay under 2% of its thread's time. */
    PERIODS_PER_COST = 50,
    /* A thread that runs in short bursts is caught by a tick at random. It slips through this many
     * once in some 20,000 times, unless its work is in step with them. */
    OVERDUE_TICKS = 10,
    /* A young thread may spend this many times as much. It would otherwise grow up whenever the
     * machine is slow. */
    YOUTH_ALLOWANCE = 4,
    /* A sample makes up this part of the difference between the weights so far and the clock. */
    LEAD_PARTS = 4,
    /* Reads find a thread that works in bursts at random, so they get further from its clock. */
    MAX_LEAD_IN_READS = 8,
    /* Until a period is a small part of a thread's life, a sample on every tick tells more than a
     * perf timer, and takes no descriptor. */
    PERIODS_TO_EARN_PERF = 10,
};

static int64_t unticked_ns(const lf_cpu_timer *self) {
    return lf_cpu_ns_of(self->tid) - lf_thread_read_clock(lf_timer_tick_clock(self->tid));
}

static bool is_alive(const lf_cpu_timer *self) {
    return lf_cpu_ns_of(self->tid) >= 0;
}

lf_cpu_timer lf_cpu_timer_of(int tid, const lf_timer_settings *settings,
                             const lf_account *account) {
    return (lf_cpu_timer){settings, account, tid, LF_NO_TIMER, .perf.event = LF_NO_PERF};
}

void lf_cpu_timer_adopt(lf_cpu_timer *self, lf_timer timer) {
    lf_cpu_timer_disarm(self);
    self->timer = timer;
    self->was_refused = false;
    self->is_young = true;
    self->lead_ns = 0;
    self->youth_ends_ns = self->account->cpu_ns + YOUTH_NS;
    self->last_cost_ns = 0;
    self->period = 0;
}

bool lf_cpu_timer_arm(lf_cpu_timer *self) {
    /* A blocked signal would stay pending, for the host's sigpending() or sigwait() to find. */
    if (lf_cpu_timer_is_armed(self) || lf_kernel_thread_blocks_signal(self->tid, LF_SIGNAL)) {
        return true;
    }
    lf_timer timer = lf_capture_new_timer(self->tid, LF_TIMER_FOR_SAMPLES);
    if (timer != LF_NO_TIMER) {
        lf_cpu_timer_adopt(self, timer);
        lf_timer_arm(timer, LF_EVERY_TICK, LF_EVERY_TICK);
    } else if (!self->was_refused && is_alive(self)) {
        self->was_refused = true;
        return false;
    }
    return true;
}

void lf_cpu_timer_disarm(lf_cpu_timer *self) {
    lf_perf_timer_close(&self->perf);
    lf_timer_free(self->timer);
    self->timer = LF_NO_TIMER;
    self->is_young = false;
}

void lf_cpu_timer_restart(lf_cpu_timer *self) {
    self->lead_ns = 0;
    self->perf.earns_from_ns = self->account->cpu_ns;
    self->perf.was_refused = false;
}

static void set_period(lf_cpu_timer *self, lf_time period) {
    if (self->is_young) {
        self->unticked_ns = unticked_ns(self);
        self->switching_ns = 0;
    }
    self->is_young = false;
    self->period = period;
    lf_timer_arm(self->timer, period, period);
    lf_perf_timer_redraw(&self->perf, self->tid, period, self->settings->tick);
}

void lf_cpu_timer_adjust(lf_cpu_timer *self) {
    if (lf_cpu_timer_is_armed(self) && !self->is_young) {
        set_period(self, self->settings->period);
    }
}

static bool replace_timer(lf_cpu_timer *self, lf_timer_use use) {
    lf_timer timer = lf_capture_new_timer(self->tid, use);
    if (timer == LF_NO_TIMER) {
        return false;
    }
    lf_timer_free(self->timer);
    self->timer = timer;
    lf_timer_arm(timer, self->period, self->period);
    return true;
}

bool lf_cpu_timer_has_earned_perf(const lf_cpu_timer *self, bool is_overdue) {
    int64_t used_ns = self->account->cpu_ns - self->perf.earns_from_ns;
    int64_t enough_ns = lf_time_min(PERIODS_TO_EARN_PERF * self->settings->period * 1000, YOUTH_NS);
    return lf_cpu_timer_is_armed(self) && !lf_perf_timer_is_open(&self->perf) &&
           (used_ns >= enough_ns || (used_ns > 0 && is_overdue));
}

bool lf_cpu_timer_add_perf(lf_cpu_timer *self) {
    if (self->is_young) {
        set_period(self, self->settings->period);
    }
    if (lf_perf_timer_open(&self->perf, self->tid, self->period, self->settings->tick,
                           lf_cpu_timer_owed_ns(self)) &&
        replace_timer(self, LF_TIMER_FOR_SYSTEM_CALLS)) {
        self->perf.was_refused = false;
        return true;
    }
    lf_perf_timer_close(&self->perf);
    self->perf.earns_from_ns = self->account->cpu_ns + PERF_RETRY_NS;
    self->perf.was_refused = is_alive(self);
    return false;
}

void lf_cpu_timer_remove_perf(lf_cpu_timer *self) {
    if (lf_perf_timer_is_open(&self->perf)) {
        lf_perf_timer_close(&self->perf);
        /* Not by `lf_cpu_timer_arm`: a thread that forks has every signal blocked for the moment.
         */
        if (!replace_timer(self, LF_TIMER_FOR_SAMPLES)) {
            lf_cpu_timer_disarm(self);
        }
    }
}

static void follow_cost(lf_cpu_timer *self, const lf_event *sample) {
    const lf_timer_settings *settings = self->settings;
    /* One costly sample may have met a page fault. Two in a row mean that the stack is costly. */
    int64_t usual_ns = lf_time_min(sample->cost_ns, self->last_cost_ns);
    self->last_cost_ns = sample->cost_ns;
    lf_time affordable = usual_ns / 1000 * PERIODS_PER_COST;
    if (lf_perf_timer_is_open(&self->perf) && settings->period < settings->tick) {
        affordable = affordable * settings->period / settings->tick; /* such a rate was asked for */
    }
    lf_time period = lf_time_max(affordable, settings->period);
    bool grown =
        sample->cpu_ns >= self->youth_ends_ns || affordable > YOUTH_ALLOWANCE * settings->tick;
    bool far_off = period > self->period * 5 / 4 || period < self->period * 3 / 4;
    bool back_to_usual = period == settings->period && period != self->period;
    if (self->is_young ? grown : far_off || back_to_usual) {
        set_period(self, period);
    }
}

/* The weight of a sample that stands for `expected_ns`, where the clock has gone on by `used_ns`.
 * Samples can miss a thread for long, or be held back by a system call, so the lead is bounded. */
static int64_t corrected_ns(const lf_cpu_timer *self, int64_t expected_ns, int64_t used_ns,
                            int64_t max_lead_ns) {
    int64_t lead_ns = self->lead_ns - self->lead_ns / LEAD_PARTS + expected_ns - used_ns;
    return used_ns - self->lead_ns + lf_time_clamp(lead_ns, -max_lead_ns, max_lead_ns);
}

static int64_t weigh_tick(const lf_cpu_timer *self, const lf_event *sample, int64_t used_ns) {
    int64_t tick_ns = self->settings->tick * 1000;
    if (self->is_young) {
        int64_t lead_ns = lf_time_clamp(self->lead_ns + tick_ns - used_ns, -tick_ns, 2 * tick_ns);
        return used_ns - self->lead_ns + lead_ns;
    }
    /* If a poll has booked part of the time since the last sample, its ticks are not known. */
    bool is_counted = self->last_cpu_ns == self->account->booked_ns;
    int64_t ticked_ns = (sample->overruns + 1) * self->period * 1000;
    return corrected_ns(self, is_counted ? ticked_ns : used_ns, used_ns, 2 * tick_ns);
}

static int64_t take(lf_cpu_timer *self, int64_t weight_ns, int64_t used_ns) {
    weight_ns = lf_time_max(weight_ns, 0);
    self->lead_ns += weight_ns - used_ns;
    return weight_ns;
}

int64_t lf_cpu_timer_weigh(lf_cpu_timer *self, const lf_event *sample) {
    int64_t booked_ns = self->account->booked_ns;
    int64_t used_ns = sample->cpu_ns - booked_ns;
    int64_t weight_ns =
        lf_perf_timer_is_open(&self->perf)
            ? lf_perf_timer_weigh(&self->perf, sample, booked_ns, used_ns - self->lead_ns,
                                  self->period, self->settings->tick)
            : weigh_tick(self, sample, used_ns);
    self->last_cpu_ns = sample->cpu_ns;
    if (lf_cpu_timer_is_armed(self)) {
        follow_cost(self, sample);
    }
    return take(self, weight_ns, used_ns);
}

int64_t lf_cpu_timer_weigh_read(lf_cpu_timer *self, lf_time interval) {
    if (self->is_young) {
        set_period(self, self->settings->period);
    }
    int64_t used_ns = self->account->cpu_ns - self->account->booked_ns;
    int64_t interval_ns = interval * 1000;
    return take(self, corrected_ns(self, interval_ns, used_ns, MAX_LEAD_IN_READS * interval_ns),
                used_ns);
}

int64_t lf_cpu_timer_deficit_ns(const lf_cpu_timer *self) {
    const lf_account *account = self->account;
    return lf_time_max(account->cpu_ns - account->booked_ns, 0) - self->lead_ns;
}

int64_t lf_cpu_timer_owed_ns(const lf_cpu_timer *self) {
    return lf_time_max(lf_cpu_timer_deficit_ns(self), 0);
}

int64_t lf_cpu_timer_take_switching(lf_cpu_timer *self, int64_t wake_ups) {
    if (self->is_young || !lf_cpu_timer_is_armed(self)) {
        return 0;
    }
    self->switching_ns =
        lf_time_clamp(self->switching_ns + wake_ups * self->settings->wake_ns, 0, MAX_SWITCHING_NS);
    int64_t now_ns = unticked_ns(self);
    int64_t missed_ns =
        lf_time_clamp(now_ns - self->unticked_ns, -MAX_UNTICKED_NS, MAX_UNTICKED_NS);
    /* A perf timer's samples leave just the time in the kernel behind. */
    int64_t unseen_ns = lf_perf_timer_is_open(&self->perf) ? -self->lead_ns : missed_ns;
    /* Nothing more is taken while the samples have still to make up for what was taken last. */
    int64_t taken_ns = self->lead_ns > 0 ? 0 : lf_time_clamp(unseen_ns, 0, self->switching_ns);
    self->unticked_ns = now_ns - missed_ns + taken_ns;
    self->switching_ns -= taken_ns;
    self->lead_ns += taken_ns;
    return taken_ns;
}

lf_time lf_cpu_timer_longest_gap(const lf_cpu_timer *self) {
    const lf_timer_settings *settings = self->settings;
    return lf_time_max(self->period, settings->period) + settings->tick + LF_MILLISECOND / 2;
}

bool lf_cpu_timer_is_overdue(const lf_cpu_timer *self, lf_time unread) {
    /* The tick clock can lag. A perf timer's period can be longer than the thread's, and a new draw
     * begins it anew. */
    lf_time periods = (lf_perf_timer_is_open(&self->perf) ? 3 : 2) * self->period;
    lf_time allowed = periods + OVERDUE_TICKS * self->settings->tick + unread;
    return self->account->cpu_ns - self->account->booked_ns > allowed * 1000;
}
