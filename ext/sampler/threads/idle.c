#include "sampler/threads/idle.h"

enum {
    FEW = 8,              /* so few clocks are cheaper to read than to reason about */
    NOISE_NS = 10000,     /* less than any thread needs to wake, take the GIL and sleep again */
    READINGS = 3,         /* a tick between the reads makes one too high, but not all */
    PAUSE_PER_COST = 300, /* while native threads keep the process's clock running */
};

/* A run that hides in the noise is found by the next of these. */
#define SCAN_INTERVAL (2 * LF_SECOND)

/* One that stays outside Python can still change its kind of wait, or end. */
#define CHECK_INTERVAL LF_SECOND

/* CPU time that neither our threads nor the active ones explain. Its level means nothing, and
 * shifts when the set of active threads changes; that only costs a scan. */
static int64_t elsewhere_ns(const lf_sampler_state *watch) {
    int64_t known_ns = 0;
    for (size_t i = 0; i < watch->thread_table.active; i++) {
        known_ns +=
            lf_thread_read_clock(lf_thread_clock(lf_thread_table_at(&watch->thread_table, i)->tid));
    }
    known_ns += lf_sampling_own_ns(watch);
    return lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID) - known_ns;
}

static bool is_quiet(lf_sampler_state *watch, int64_t *level_ns) {
    *level_ns = INT64_MAX;
    for (int reading = 0; reading < READINGS; reading++) {
        int64_t now_ns = elsewhere_ns(watch);
        *level_ns = now_ns < *level_ns ? now_ns : *level_ns;
        int64_t growth_ns = *level_ns - watch->idle.elsewhere_ns;
        if (growth_ns < NOISE_NS) {
            return growth_ns > -NOISE_NS;
        }
    }
    return false;
}

void lf_idle_scan(lf_sampler_state *watch) {
    lf_time began = lf_clock_now();
    for (size_t i = watch->thread_table.active; i < watch->thread_table.count; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        if (lf_thread_read_clock(lf_thread_clock(thread->tid)) != thread->still_ns) {
            lf_sampling_wake(watch, thread);
        }
    }
    watch->idle.quiet_until = watch->idle.scanned = began;
}

/* Whether the idle threads need the GIL to get anywhere that we would show, and would leave a trace
 * in taking it. */
static bool can_vouch(const lf_sampler_state *watch) {
    if (!watch->idle.turns.stamp || watch->census.several || watch->takes_native) {
        return false;
    }
    for (size_t i = 0; i < watch->thread_table.active; i++) {
        if (lf_thread_table_at(&watch->thread_table, i)->python.state ==
            watch->idle.turns.last_holder) {
            return true;
        }
    }
    return false;
}

static void check(lf_sampler_state *watch, lf_time now, bool urgent) {
    if (watch->thread_table.count - watch->thread_table.active <=
        FEW + watch->thread_table.active) {
        lf_idle_scan(watch);
        return;
    }
    bool vouched = watch->idle.is_vouched;
    lf_time pause = CHECK_INTERVAL + (lf_time)watch->thread_table.count * LF_PAUSE_PER_THREAD;
    if (vouched && now - watch->idle.checked < pause) {
        watch->idle.quiet_until = now;
        return;
    }
    if (!urgent && now < watch->idle.not_before) {
        return;
    }
    watch->idle.checked = now;
    int64_t level_ns = 0;
    if (is_quiet(watch, &level_ns) && (vouched || now - watch->idle.scanned < SCAN_INTERVAL)) {
        watch->idle.quiet_until = now;
        return;
    }
    int64_t began_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
    watch->idle.elsewhere_ns = level_ns;
    lf_idle_scan(watch);
    lf_time cost = (lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) - began_ns) / 1000;
    watch->idle.not_before = now + cost * PAUSE_PER_COST;
}

static bool is_vouched(const lf_sampler_state *watch) {
    return watch->idle.quiet_until >= watch->idle.turns_since && can_vouch(watch);
}

void lf_idle_check(lf_sampler_state *watch, bool urgent) {
    lf_time now = lf_clock_now();
    lf_py_turns turns = lf_py_read_turns();
    if (turns.stamp != watch->idle.turns.stamp) {
        watch->idle.turns_since = lf_clock_now();
    }
    watch->idle.turns = turns;
    watch->idle.is_vouched = is_vouched(watch);
    check(watch, lf_time_max(now, watch->idle.turns_since), urgent);
    watch->idle.is_vouched = is_vouched(watch);
}
