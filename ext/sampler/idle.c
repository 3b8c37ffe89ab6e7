#include "sampler/idle.h"

enum {
    FEW = 8,              /* so few clocks are cheaper to read than to reason about */
    NOISE_NS = 10000,     /* less than any thread needs to wake, take the GIL and sleep again */
    READINGS = 3,         /* a tick between the reads makes one too high, but not all */
    PAUSE_PER_COST = 300, /* while native threads keep the process's clock running */
};

/* A run that hides in the noise is found by the next of these. */
#define SCAN_INTERVAL (2 * LF_SECOND)

/* CPU time that neither our threads nor the active ones explain. Its level means nothing, and
 * shifts when the set of active threads changes; that only costs a scan. */
static int64_t elsewhere_ns(const lf_watch *watch) {
    int64_t known_ns = 0;
    for (size_t i = 0; i < watch->roster.active; i++) {
        known_ns += lf_thread_read_clock(lf_thread_clock(lf_roster_at(&watch->roster, i)->tid));
    }
    known_ns += lf_watch_own_ns(watch);
    return lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID) - known_ns;
}

static bool is_quiet(lf_watch *watch, int64_t *level_ns) {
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

void lf_idle_scan(lf_watch *watch) {
    lf_time began = lf_clock_now();
    for (size_t i = watch->roster.active; i < watch->roster.count; i++) {
        lf_watched *thread = lf_roster_at(&watch->roster, i);
        if (lf_thread_read_clock(lf_thread_clock(thread->tid)) != thread->still_ns) {
            lf_watch_wake(watch, thread);
        }
    }
    watch->idle.quiet_until = watch->idle.scanned = began;
}

void lf_idle_check(lf_watch *watch, bool urgent) {
    if (watch->roster.count - watch->roster.active <= FEW + watch->roster.active) {
        lf_idle_scan(watch);
        return;
    }
    lf_time now = lf_clock_now();
    if (!urgent && now < watch->idle.not_before) {
        return;
    }
    int64_t level_ns = 0;
    if (is_quiet(watch, &level_ns) && now - watch->idle.scanned < SCAN_INTERVAL) {
        watch->idle.quiet_until = now;
        return;
    }
    int64_t began_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
    watch->idle.elsewhere_ns = level_ns;
    lf_idle_scan(watch);
    lf_time cost = (lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) - began_ns) / 1000;
    watch->idle.not_before = now + cost * PAUSE_PER_COST;
}
