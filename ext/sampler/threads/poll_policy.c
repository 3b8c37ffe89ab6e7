#include "sampler/threads/poll_policy.h"

#include "base/hash.h"
#include "model/sampler_ops.h"
#include "sampler/accounting/measure.h"

enum {
    /* Polls take at most 2% of a core at the default rate, and in proportion at a higher one. */
    INTERVALS_PER_COST = 50,
    /* Threads that keep moving share the rate: beyond the second, each adds a period to the
     * interval. An event loop among them must still be polled a few times within a stall. */
    MAX_PERIODS_FOR_READS = 10,
    MAX_PERIODS_WITH_LOOP = 4,
    WHOLE_READ = 256,

    /* The longest stretches: to time a stall of an event loop; while the program does any work;
     * and while it only waits. */
    LOOP_STRETCH = 2,
    WORK_STRETCH = 10,
    IDLE_STRETCH = 400,

    /* A busy thread sleeps for less than this part of its time, and one that is often queued waits
       for a CPU for more than this part of its running. */
    SMALL_PART = 6,
    GAP_FADING = 32, /* samples */
};

/* The costly polls of a crowd of new threads must not keep the polls rare for half a minute. */
#define LONGEST_SMOOTHING (500 * LF_MILLISECOND)

#define LONGEST_STRETCHED (4 * LF_SECOND)
#define WORK_LASTS (2 * LF_SECOND)
#define SHORTEST_JUDGED (100 * LF_MILLISECOND)

/* On a crowded machine a busy thread's samples are further apart. This much of that is allowed. */
#define LONGEST_EXTRA_GAP (30 * LF_MILLISECOND)

void lf_poll_policy_start(lf_poll_policy *self, lf_time now, lf_time period) {
    *self = (lf_poll_policy){period, period, now, now, .random = lf_hash_word(0, (uint64_t)now)};
}

int64_t lf_poll_cost_ns(int64_t cpu_ns, lf_time elapsed, lf_time step) {
    return lf_time_min(cpu_ns + step * 1000, elapsed * 1000);
}

void lf_poll_policy_on_poll(lf_poll_policy *self, lf_time now, int64_t cost_ns, size_t reads,
                            bool has_loop) {
    lf_time polls = lf_time_clamp(LONGEST_SMOOTHING / self->interval, 1, LF_USUAL_SMOOTHING);
    lf_smooth(&self->cost_ns, cost_ns, polls);
    lf_smooth(&self->reads, (int64_t)reads * WHOLE_READ, polls);
    self->polled = now;
    self->random = lf_hash_word(self->random, 0);

    lf_time for_cost = self->cost_ns / 1000 * INTERVALS_PER_COST *
                       lf_time_min(self->period, LF_DEFAULT_PERIOD) / LF_DEFAULT_PERIOD;
    lf_time for_reads =
        lf_time_min(self->period * (self->reads - WHOLE_READ) / WHOLE_READ,
                    self->period * (has_loop ? MAX_PERIODS_WITH_LOOP : MAX_PERIODS_FOR_READS));
    self->interval = lf_time_max(self->period, lf_time_max(for_cost, for_reads));
}

void lf_poll_policy_on_change(lf_poll_policy *self, lf_time now) {
    self->changed = lf_time_max(self->changed, now);
}

void lf_poll_policy_on_call(lf_poll_policy *self, lf_time now) {
    self->call_began = now;
}

void lf_poll_policy_on_sample(lf_poll_policy *self, lf_thread_history *thread, lf_time time,
                              int64_t cpu_ns) {
    lf_time gap = time - thread->sampled - (cpu_ns - thread->sampled_cpu_ns) / 1000;
    thread->recent_gap = lf_time_max(thread->recent_gap - thread->recent_gap / GAP_FADING,
                                     thread->is_busy ? lf_time_min(gap, LONGEST_EXTRA_GAP) : 0);
    thread->sampled = time;
    thread->sampled_cpu_ns = cpu_ns;
    self->work = lf_time_max(self->work, time);
}

void lf_poll_policy_on_sleep(lf_poll_policy *self, lf_thread_history *thread, lf_time now,
                             uint64_t place, bool has_stopped) {
    /* Where a busy thread takes its brief sleeps matters little. */
    if (thread->is_busy ? has_stopped : place != thread->place) {
        thread->is_busy = false;
        lf_poll_policy_on_change(self, now);
    }
    thread->place = place;
}

void lf_poll_policy_on_times(lf_thread_history *thread, lf_time elapsed, lf_time ran,
                             lf_time queued) {
    thread->elapsed += elapsed;
    thread->ran += ran;
    thread->queued += queued;
    if (thread->elapsed >= SHORTEST_JUDGED) {
        lf_time slept = thread->elapsed - thread->ran - thread->queued;
        thread->is_busy = slept < thread->elapsed / SMALL_PART;
        thread->runs_often = slept <= thread->elapsed / 10 * 9;
        thread->runs_rarely = slept > thread->elapsed / 100 * 99;
        thread->is_often_queued = thread->queued > thread->ran / SMALL_PART;
        thread->elapsed = thread->ran = thread->queued = 0;
    }
}

/* Doubles in the first second without a change, and reaches a hundred in ten. */
static lf_time earned_stretch(const lf_poll_policy *self, lf_time changed) {
    lf_time quiet = lf_time_clamp(self->polled - changed, 0, 60 * LF_SECOND) / LF_MILLISECOND;
    return 1 + quiet * quiet / 1000000;
}

static lf_busy_thread busy_thread(lf_time now, const lf_thread_reading *thread) {
    const lf_thread_history *history = thread->history;
    lf_time gap = thread->longest_gap + lf_time_min(2 * history->recent_gap, LONGEST_EXTRA_GAP);
    /* If its sample is overdue already, it is waiting for a CPU or in a long system call. */
    lf_time due = history->sampled + gap;
    return (lf_busy_thread){thread->tid, gap, due > now ? due : now + gap};
}

static lf_time choose_stretch(const lf_poll_policy *self, lf_time now, lf_poll_readings readings,
                              lf_sleep_plan *plan) {
    bool others_sleep = true;
    bool holder_is_busy = false;
    bool has_waiting_loop = false;
    for (size_t i = 0; i < readings.count; i++) {
        const lf_thread_reading *thread = &readings.threads[i];
        if (!thread->is_asleep && !thread->longest_gap) {
            return 1; /* polls are all the samples that it gets */
        }
        /* A thread that is only in a brief sleep has been sampled lately. */
        bool has_stopped =
            thread->is_asleep && now - thread->history->sampled > thread->longest_gap;
        if (thread->history->is_busy && thread->longest_gap && !has_stopped &&
            plan->busy_count < LF_MAX_BUSY_THREADS) {
            plan->busy[plan->busy_count++] = busy_thread(now, thread);
            holder_is_busy = holder_is_busy || thread->had_gil_last;
        } else {
            others_sleep = others_sleep && thread->is_asleep;
            has_waiting_loop = has_waiting_loop || thread->runs_loop;
        }
    }
    /* With the GIL's version in the plan, no other thread can run Python without the watchdog's
     * noticing. */
    plan->gil_version = others_sleep && holder_is_busy ? readings.gil_version : 0;
    bool all_are_busy = plan->busy_count == readings.count && !readings.has_idle_threads;
    plan->covers_all = plan->gil_version || (plan->busy_count && all_are_busy);
    /* A thread that has ended its call must first be found asleep: the time until then is divided
     * among the polls, which must come as often as within the call. */
    bool is_between_calls = !readings.has_calls && others_sleep && !plan->busy_count;
    lf_time earned = earned_stretch(
        self, is_between_calls ? self->changed : lf_time_max(self->changed, self->call_began));
    if (plan->covers_all) {
        return readings.has_tasks ? lf_time_min(earned, WORK_STRETCH) : WORK_STRETCH;
    }
    bool works = plan->busy_count || now - self->work < WORK_LASTS;
    lf_time longest = has_waiting_loop || readings.has_tasks ? LOOP_STRETCH
                      : works                                ? WORK_STRETCH
                                                             : IDLE_STRETCH;
    return lf_time_min(earned, longest);
}

static lf_time random_part(uint64_t random, lf_time whole) {
    return (lf_time)((uint16_t)random * (uint64_t)whole >> 16);
}

unsigned lf_poll_policy_plan(const lf_poll_policy *self, lf_time now, lf_poll_readings readings,
                             lf_sleep_plan *plan) {
    *plan = (lf_sleep_plan){0};
    lf_time stretch = readings.needs_full_rate ? 1 : choose_stretch(self, now, readings, plan);
    stretch = lf_time_max(lf_time_min(stretch, LONGEST_STRETCHED / self->interval), 1);
    if (stretch == 1) {
        *plan = (lf_sleep_plan){0};
    }
    plan->ends_on_sample = plan->gil_version || stretch > WORK_STRETCH;
    /* From half to one and a half times that, so that no periodic work stays in step with it. */
    lf_time length = self->interval * stretch;
    plan->until = self->polled + length / 2 + random_part(self->random >> 48, length);
    /* A poll that is made at once would come at a moment that the program has chosen. */
    if (plan->until < now) {
        *plan = (lf_sleep_plan){.until = now + random_part(self->random >> 32, self->interval)};
        return 1;
    }
    return (unsigned)stretch;
}
