/* A thread that keeps the GIL though another has asked for it. The GIL counts its changes of hands,
 * so while that count stands still, it is one and the same hold. */
#include "sampler/detectors/stalls/stall.h"

#include "python/gil.h"
#include "sampler/native/native.h"
#include "sampler/threads/poll.h"

/* Shorter holds are not worth a native stack. */
#define NOTABLE (300 * LF_MILLISECOND)

/* Batches end more often than this. After a longer gap, the whole process has been stopped. */
#define LONGEST_GAP (900 * LF_MILLISECOND)

void lf_gil_stall_end(lf_sampler_state *watch) {
    if (watch->gil.holder) {
        lf_stall_end(watch, watch->gil.holder, &watch->gil.step, lf_clock_now());
    }
    watch->gil.step.phase = LF_STEP_NONE;
    watch->gil.holder = NULL;
}

/* One that may be waiting for a GIL, which it also tells from the GILs of other interpreters. */
static const lf_sampled_thread *find_waiter(const lf_thread_table *thread_table,
                                            uint8_t *shut_out) {
    const lf_sampled_thread *found = NULL;
    *shut_out = 0;
    for (size_t i = 0; i < thread_table->active; i++) {
        const lf_sampled_thread *thread = lf_thread_table_at(thread_table, i);
        bool waits = thread->row.state == LF_STATE_GIL_WAIT;
        *shut_out += waits && *shut_out < UINT8_MAX;
        if (thread->python.state && (waits || (!found && thread->row.state == LF_STATE_WAITING))) {
            found = thread;
        }
    }
    return found;
}

static lf_sampled_thread *thread_with_state(const lf_thread_table *thread_table, lf_address state) {
    for (size_t i = 0; i < thread_table->count; i++) {
        if (lf_thread_table_at(thread_table, i)->python.state == state) {
            return lf_thread_table_at(thread_table, i);
        }
    }
    return NULL;
}

static bool is_held_on(const lf_sampler_state *watch, lf_py_gil gil, lf_time now) {
    return gil.is_wanted && gil.holder == watch->gil.state && gil.switches == watch->gil.switches &&
           now - watch->gil.step.last < LONGEST_GAP;
}

bool lf_stalls_is_shut_out(const lf_sampler_state *watch, const lf_sampled_thread *thread) {
    const lf_stall_timer *step = &watch->gil.step;
    return step->phase != LF_STEP_NONE && thread->row.state == LF_STATE_GIL_WAIT &&
           thread->row_seen >= step->first &&
           is_held_on(watch, lf_py_read_gil(thread->python), lf_clock_now());
}

void lf_gil_stall_check(lf_sampler_state *watch, bool ends_batch) {
    lf_stall_timer *step = &watch->gil.step;
    if (step->phase == LF_STEP_NONE && !watch->gil.may_be_wanted) {
        return;
    }
    uint8_t shut_out = 0;
    const lf_sampled_thread *waiter = find_waiter(&watch->thread_table, &shut_out);
    lf_py_thread witness = waiter ? waiter->python : (lf_py_thread){.state = watch->gil.state};
    lf_py_gil gil = lf_py_read_gil(witness);
    lf_time now = lf_clock_now();
    watch->gil.may_be_wanted = false;
    if (step->phase == LF_STEP_NONE || !is_held_on(watch, gil, now)) {
        lf_gil_stall_end(watch);
        if (gil.is_wanted) {
            lf_stall_begin(watch, step, LF_STALL_GIL, now);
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
    lf_sampled_thread *holder =
        watch->gil.holder ? watch->gil.holder : thread_with_state(&watch->thread_table, gil.holder);
    watch->gil.holder = holder;
    if (!holder) {
        return;
    }
    /* One that runs gives its own evidence. One that sleeps is not seen again. */
    bool has_evidence = step->phase == LF_STALL_CONFIRMED && (step->has_native || !ends_batch);
    lf_thread_sample seen;
    lf_native_ask(watch, holder);
    if (!has_evidence && lf_poll_at_parked(watch, holder, &seen)) {
        lf_stall_give_evidence(watch, holder, step, &seen);
    } else if (ends_batch) {
        lf_stall_report(watch, holder, step, now);
    }
}

void lf_gil_stall_see(lf_sampler_state *watch, lf_sampled_thread *thread,
                      const lf_thread_sample *seen) {
    /* One that waits for the GIL wakes every few milliseconds, so it is seen on every look. */
    watch->gil.may_be_wanted = watch->gil.may_be_wanted || seen->state == LF_STATE_GIL_WAIT ||
                               seen->state == LF_STATE_WAITING;
    if (thread == watch->gil.holder && seen->stack.holds_gil) {
        lf_stall_give_evidence(watch, thread, &watch->gil.step, seen);
    }
}
