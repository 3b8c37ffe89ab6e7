#include "sampler/capture/perf_timer.h"

#include "base/hash.h"
#include "sampler/accounting/measure.h"

enum {
    /* A new period throws away the part of the old one that has run, so it is drawn rarely. */
    SAMPLES_PER_DRAW = 16,
    /* Time in the kernel waits this long for a system call to claim it. What none does is page
     * faults and switches, and goes to the samples in user mode. */
    HELD_TIMER_PERIODS = 4,
};

/* With such a period, every sample finds work that is in step with the tick at the same place. */
static bool is_near_whole_ticks(int64_t period_ns, int64_t tick_ns) {
    int64_t near_ns = tick_ns / 8;
    return period_ns > tick_ns / 2 && (period_ns + near_ns) % tick_ns < 2 * near_ns;
}

/* From three to five quarters of the period. */
static int64_t draw_period_ns(int tid, lf_time period, lf_time tick) {
    int64_t period_ns = period * 1000;
    uint64_t seed = lf_hash_word((uint64_t)tid, (uint64_t)lf_clock_now());
    for (uint64_t draw = 0;; draw++) {
        uint64_t random = lf_hash_word(seed, draw);
        int64_t drawn_ns = period_ns * 3 / 4 + (int64_t)(random % (uint64_t)(period_ns / 2));
        if (!is_near_whole_ticks(drawn_ns, tick * 1000)) {
            return drawn_ns;
        }
    }
}

bool lf_perf_timer_open(lf_perf_timer *self, int tid, lf_time period, lf_time tick,
                        int64_t owed_ns) {
    self->period_ns = draw_period_ns(tid, period, tick);
    self->event = lf_perf_open(tid, self->period_ns);
    self->samples = 0;
    self->carried_ns = owed_ns;
    return lf_perf_timer_is_open(self);
}

void lf_perf_timer_redraw(lf_perf_timer *self, int tid, lf_time period, lf_time tick) {
    if (lf_perf_timer_is_open(self)) {
        self->drawn_ns = lf_cpu_ns_of(tid);
        self->next_period_ns = draw_period_ns(tid, period, tick);
        self->samples = 0;
        lf_perf_set_period(self->event, self->next_period_ns);
    }
}

void lf_perf_timer_close(lf_perf_timer *self) {
    lf_perf_close(self->event);
    self->event = LF_NO_PERF;
    self->next_period_ns = 0;
}

int64_t lf_perf_timer_weigh(lf_perf_timer *self, const lf_event *sample, int64_t booked_ns,
                            int64_t owed_ns, lf_time period, lf_time tick) {
    /* Samples that were taken before a draw can come in after it. */
    if (self->next_period_ns && sample->cpu_ns > self->drawn_ns) {
        self->carried_ns += lf_time_clamp(self->drawn_ns - booked_ns, 0, self->period_ns);
        self->period_ns = self->next_period_ns;
        self->next_period_ns = 0;
    }
    int64_t kernel_ns = lf_time_max(owed_ns - self->period_ns - self->carried_ns, 0);
    if (sample->source == LF_TIMER_FOR_SYSTEM_CALLS) {
        /* Up to one and a half times its periods, or the weights would fall behind the clock by
         * chance. */
        return lf_time_min(kernel_ns, (sample->overruns + 1) * period * 1500);
    }
    self->carried_ns = 0;
    if (++self->samples >= SAMPLES_PER_DRAW && !self->next_period_ns) {
        lf_perf_timer_redraw(self, sample->tid, period, tick);
    }
    int64_t held_ns = HELD_TIMER_PERIODS * lf_time_max(period, tick) * 1000;
    return owed_ns - lf_time_min(kernel_ns, held_ns);
}
