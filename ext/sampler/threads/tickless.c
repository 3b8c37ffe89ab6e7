#include "sampler/threads/tickless.h"

#include "os/alarm.h"
#include "python/turns.h"

#include <stdatomic.h>

/* A host that resets the signal's handler also discards a ring that is on its way. */
#define LONGEST_SLEEP (1500 * LF_MILLISECOND)

/* A handler may be late, and meet the next plan half written, or overwrite another's alarm. That
 * moves one look by no more than a runner's patience. */
static struct {
    _Atomic lf_timer alarm;
    atomic_bool is_on, is_calm, expects_work;
    _Atomic lf_time limit, due, confirmed, roused;
    _Atomic uint64_t turns;
    _Atomic size_t runner_count;
    struct {
        atomic_int tid;
        _Atomic uint64_t step;
        _Atomic lf_time patience, due;
    } runners[LF_MAX_RUNNERS];
} doze = {.alarm = LF_NO_TIMER};

static void set_alarm(void) {
    lf_time due = doze.limit;
    for (size_t i = 0; i < doze.runner_count; i++) {
        due = lf_time_min(due, doze.runners[i].due);
    }
    doze.due = due;
    lf_alarm_set(doze.alarm, due);
}

bool lf_tickless_prepare(void) {
    lf_timer alarm = doze.alarm;
    if (alarm == LF_NO_TIMER) {
        alarm = lf_alarm_new();
        doze.alarm = alarm;
    }
    return alarm != LF_NO_TIMER;
}

bool lf_tickless_begin(const lf_tickless_plan *plan) {
    if (!lf_tickless_prepare()) {
        return false;
    }
    for (size_t i = 0; i < plan->runner_count; i++) {
        doze.runners[i].tid = plan->runners[i].tid;
        doze.runners[i].step = plan->runners[i].step;
        doze.runners[i].patience = plan->runners[i].patience;
        doze.runners[i].due = plan->runners[i].due;
    }
    doze.runner_count = plan->runner_count;
    doze.limit = plan->limit;
    doze.is_calm = plan->is_calm;
    doze.turns = plan->turns;
    doze.confirmed = doze.roused = 0;
    doze.expects_work = false;
    set_alarm();
    doze.is_on = true;
    return true;
}

void lf_tickless_sleep(void) {
    if (!lf_alarm_sleep(LONGEST_SLEEP)) {
        lf_tickless_rouse();
    }
}

lf_tickless_outcome lf_tickless_end(void) {
    bool was_roused = !atomic_exchange(&doze.is_on, false);
    lf_time roused = doze.roused;
    return (lf_tickless_outcome){
        .due = was_roused ? lf_time_min(doze.due, roused ? roused : lf_clock_now()) : doze.due,
        .confirmed = doze.confirmed,
        .was_roused = was_roused,
        .expects_work = doze.expects_work,
    };
}

void lf_tickless_release(void) {
    lf_timer_free(atomic_exchange(&doze.alarm, LF_NO_TIMER));
}

void lf_tickless_forget(void) {
    doze.is_on = false;
    doze.alarm = LF_NO_TIMER;
}

void lf_tickless_rouse(void) {
    if (doze.is_on && atomic_exchange(&doze.is_on, false)) {
        doze.roused = lf_clock_now();
        lf_alarm_set(doze.alarm, doze.roused);
    }
}

void lf_tickless_on_sample(int tid, lf_time time, const uint64_t *step) {
    if (!doze.is_on) {
        return;
    }
    size_t count = doze.runner_count;
    size_t i = 0;
    while (i < count && doze.runners[i].tid != tid) {
        i++;
    }
    uint64_t turns = doze.turns;
    if (i == count || (step && doze.runners[i].step != *step) ||
        (turns && lf_py_read_turns().stamp != turns)) {
        lf_tickless_rouse();
    } else if (time < doze.due) { /* or else the look has been missed, and must count as that */
        doze.confirmed = time;
        doze.runners[i].due = time + doze.runners[i].patience;
        set_alarm();
    }
}

void lf_tickless_expect_work(void) {
    if (doze.is_on && doze.is_calm) {
        doze.expects_work = true;
        lf_tickless_rouse();
    }
}
