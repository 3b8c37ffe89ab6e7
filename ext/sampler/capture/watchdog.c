#include "sampler/capture/watchdog.h"

#include "os/alarm.h"
#include "python/gil.h"

#include <stdatomic.h>

/* A host that resets the signal's handler also discards an alarm that is on its way. */
#define LONGEST_SLEEP (5 * LF_SECOND)

/* A handler may be late, and meet the next plan half written, or overwrite another's alarm. That
 * moves one poll by no more than a busy thread's longest gap. */
static struct {
    _Atomic lf_timer alarm;
    atomic_bool is_armed, ends_on_sample, covers_all, expects_work;
    _Atomic lf_time until, due, confirmed, woken;
    _Atomic uint64_t gil_version;
    _Atomic size_t busy_count;
    struct {
        atomic_int tid;
        _Atomic lf_time longest_gap, due;
    } busy[LF_MAX_BUSY_THREADS];
} watchdog = {.alarm = LF_NO_TIMER};

static void set_alarm(void) {
    lf_time due = watchdog.until;
    for (size_t i = 0; i < watchdog.busy_count; i++) {
        due = lf_time_min(due, watchdog.busy[i].due);
    }
    if (atomic_exchange(&watchdog.due, due) != due) {
        lf_alarm_set(watchdog.alarm, due);
    }
}

bool lf_watchdog_prepare(void) {
    if (watchdog.alarm == LF_NO_TIMER) {
        watchdog.alarm = lf_alarm_new();
    }
    return watchdog.alarm != LF_NO_TIMER;
}

bool lf_watchdog_arm(const lf_sleep_plan *plan) {
    if (!lf_watchdog_prepare()) {
        return false;
    }
    for (size_t i = 0; i < plan->busy_count; i++) {
        watchdog.busy[i].tid = plan->busy[i].tid;
        watchdog.busy[i].longest_gap = plan->busy[i].longest_gap;
        watchdog.busy[i].due = plan->busy[i].due;
    }
    watchdog.busy_count = plan->busy_count;
    watchdog.until = plan->until;
    watchdog.ends_on_sample = plan->ends_on_sample;
    watchdog.covers_all = plan->covers_all;
    watchdog.gil_version = plan->gil_version;
    watchdog.due = watchdog.confirmed = watchdog.woken = 0;
    watchdog.expects_work = false;
    set_alarm();
    watchdog.is_armed = true;
    return true;
}

void lf_watchdog_sleep(void) {
    if (!lf_alarm_sleep(LONGEST_SLEEP)) {
        lf_watchdog_wake();
    }
}

lf_sleep_outcome lf_watchdog_disarm(void) {
    bool was_woken = !atomic_exchange(&watchdog.is_armed, false);
    lf_time due = watchdog.due;
    lf_time woken = watchdog.woken;
    return (lf_sleep_outcome){
        .due = was_woken ? lf_time_min(due, woken ? woken : lf_clock_now()) : due,
        .confirmed = watchdog.gil_version ? watchdog.confirmed : 0,
        .expects_work = watchdog.expects_work,
    };
}

void lf_watchdog_release(void) {
    lf_timer_free(atomic_exchange(&watchdog.alarm, LF_NO_TIMER));
}

void lf_watchdog_forget(void) {
    watchdog.is_armed = false;
    watchdog.alarm = LF_NO_TIMER;
}

void lf_watchdog_wake(void) {
    if (watchdog.is_armed && atomic_exchange(&watchdog.is_armed, false)) {
        watchdog.woken = lf_clock_now();
        lf_alarm_set(watchdog.alarm, watchdog.woken);
    }
}

void lf_watchdog_on_sample(int tid, lf_time time) {
    if (!watchdog.is_armed) {
        return;
    }
    size_t count = watchdog.busy_count;
    size_t i = 0;
    while (i < count && watchdog.busy[i].tid != tid) {
        i++;
    }
    uint64_t version = watchdog.gil_version;
    if ((i == count && watchdog.ends_on_sample) ||
        (version && lf_py_read_gil_version().version != version)) {
        lf_watchdog_wake();
    } else if (i < count && time < watchdog.due) { /* a later sample must not hide a late wake-up */
        watchdog.confirmed = time;
        watchdog.busy[i].due = time + watchdog.busy[i].longest_gap;
        set_alarm();
    }
}

void lf_watchdog_expect_work(void) {
    /* A busy thread that begins to wait sets off the alarm anyway. */
    if (watchdog.is_armed && !watchdog.covers_all) {
        watchdog.expects_work = true;
        lf_watchdog_wake();
    }
}
