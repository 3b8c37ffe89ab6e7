/* A thread that keeps the GIL though another has asked for it. The GIL counts its changes of hands,
 * so while that count stands still, it is one and the same hold. */
#include "sampler/steps/step.h"

#include "python/gil.h"
#include "sampler/look.h"
#include "sampler/native/native.h"

/* Shorter holds are not worth a native stack. */
#define NOTABLE (300 * LF_MILLISECOND)

/* Batches end more often than this. After a longer gap, the whole process has been stopped. */
#define LONGEST_GAP (900 * LF_MILLISECOND)

void lf_gil_step_end(lf_watch *watch) {
    if (watch->gil.holder) {
        lf_step_end(watch, watch->gil.holder, &watch->gil.step, lf_clock_now());
    }
    watch->gil.step.phase = LF_STEP_NONE;
    watch->gil.holder = NULL;
}

/* One that may be waiting for a GIL, which it also tells from the GILs of other interpreters. */
static const lf_watched *find_waiter(const lf_roster *roster, uint8_t *shut_out) {
    const lf_watched *found = NULL;
    *shut_out = 0;
    for (size_t i = 0; i < roster->active; i++) {
        const lf_watched *thread = lf_roster_at(roster, i);
        bool waits = thread->row.state == LF_STATE_GIL_WAIT;
        *shut_out += waits && *shut_out < UINT8_MAX;
        if (thread->python.state && (waits || (!found && thread->row.state == LF_STATE_WAITING))) {
            found = thread;
        }
    }
    return found;
}

static lf_watched *thread_with_state(const lf_roster *roster, lf_address state) {
    for (size_t i = 0; i < roster->count; i++) {
        if (lf_roster_at(roster, i)->python.state == state) {
            return lf_roster_at(roster, i);
        }
    }
    return NULL;
}

static bool is_held_on(const lf_watch *watch, lf_py_gil gil, lf_time now) {
    return gil.is_wanted && gil.holder == watch->gil.state && gil.switches == watch->gil.switches &&
           now - watch->gil.step.last < LONGEST_GAP;
}

bool lf_steps_is_shut_out(const lf_watch *watch, const lf_watched *thread) {
    const lf_step *step = &watch->gil.step;
    return step->phase != LF_STEP_NONE && thread->row.state == LF_STATE_GIL_WAIT &&
           thread->row_seen >= step->first &&
           is_held_on(watch, lf_py_read_gil(thread->python), lf_clock_now());
}

void lf_gil_step_check(lf_watch *watch, bool ends_batch) {
    lf_step *step = &watch->gil.step;
    if (step->phase == LF_STEP_NONE && !watch->gil.may_be_wanted) {
        return;
    }
    uint8_t shut_out = 0;
    const lf_watched *waiter = find_waiter(&watch->roster, &shut_out);
    lf_py_thread witness = waiter ? waiter->python : (lf_py_thread){.state = watch->gil.state};
    lf_py_gil gil = lf_py_read_gil(witness);
    lf_time now = lf_clock_now();
    watch->gil.may_be_wanted = false;
    if (step->phase == LF_STEP_NONE || !is_held_on(watch, gil, now)) {
        lf_gil_step_end(watch);
        if (gil.is_wanted) {
            lf_step_begin(watch, step, LF_STEP_GIL, now);
            watch->gil.state = gil.holder;
            watch->gil.switches = gil.switches;
        }
        return;
    }
    step->last = now;
    step->shut_out = shut_out > step->shut_out ? shut_out : step->shut_out;
    if (now - step->first < NOTABLE) {
        return;
    }
    lf_watched *holder =
        watch->gil.holder ? watch->gil.holder : thread_with_state(&watch->roster, gil.holder);
    watch->gil.holder = holder;
    if (!holder) {
        return;
    }
    /* One that runs gives its own evidence. One that sleeps is not seen again. */
    bool has_evidence = step->phase == LF_STEP_CONFIRMED && (step->has_native || !ends_batch);
    lf_sighting seen;
    lf_native_ask(watch, holder);
    if (!has_evidence && lf_look_at_parked(watch, holder, &seen)) {
        lf_step_give_evidence(watch, holder, step, &seen);
    } else if (ends_batch) {
        lf_step_report(watch, holder, step, now);
    }
}

void lf_gil_step_see(lf_watch *watch, lf_watched *thread, const lf_sighting *seen) {
    /* One that waits for the GIL wakes every few milliseconds, so it is seen on every look. */
    watch->gil.may_be_wanted = watch->gil.may_be_wanted || seen->state == LF_STATE_GIL_WAIT ||
                               seen->state == LF_STATE_WAITING;
    if (thread == watch->gil.holder && seen->stack.holds_gil) {
        lf_step_give_evidence(watch, thread, &watch->gil.step, seen);
    }
}
