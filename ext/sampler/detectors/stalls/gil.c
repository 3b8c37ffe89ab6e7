/* A thread that keeps the GIL though another has asked for it. The GIL counts its changes of hands,
 * so while that count stands still, it is one and the same hold. */
#include "sampler/detectors/stalls/state.h"

#include "base/thread.h"
#include "python/gil.h"

/* Shorter holds are not worth a native stack. */
#define NOTABLE (300 * LF_MILLISECOND)

/* Batches end more often than this. After a longer gap, the whole process has been stopped. */
#define LONGEST_GAP (900 * LF_MILLISECOND)

void lf_gil_stall_end(lf_stalls *stalls) {
    if (stalls->gil.holder) {
        lf_stall_end(stalls, stalls->gil.holder, &stalls->gil.timer, lf_clock_now());
    }
    stalls->gil.timer.phase = LF_STALL_NONE;
    stalls->gil.holder = NULL;
}

/* A thread that may be waiting for the GIL. Its interpreter says which GIL that is. */
static const lf_shared_thread *find_waiter(const lf_shared_state *shared, uint8_t *shut_out) {
    const lf_shared_thread *found = NULL;
    *shut_out = 0;
    for (size_t i = 0; i < shared->active_count; i++) {
        const lf_shared_thread *thread = shared->threads[i];
        bool waits = thread->position.state == LF_STATE_GIL_WAIT;
        *shut_out += waits && *shut_out < UINT8_MAX;
        if (thread->python.state &&
            (waits || (!found && thread->position.state == LF_STATE_WAITING))) {
            found = thread;
        }
    }
    return found;
}

static bool is_held_on(const lf_stalls *stalls, lf_py_gil gil, lf_time now) {
    return gil.is_wanted && gil.holder == stalls->gil.state &&
           gil.switches == stalls->gil.switches && now - stalls->gil.timer.last < LONGEST_GAP;
}

bool lf_stalls_is_shut_out(const lf_stalls *stalls, const lf_shared_thread *thread) {
    const lf_stall_timer *stall = &stalls->gil.timer;
    return stall->phase != LF_STALL_NONE && thread->position.state == LF_STATE_GIL_WAIT &&
           thread->position_seen >= stall->first &&
           is_held_on(stalls, lf_py_read_gil(thread->python), lf_clock_now());
}

void lf_gil_stall_check(lf_stalls *stalls, bool ends_batch) {
    lf_stall_timer *stall = &stalls->gil.timer;
    if (stall->phase == LF_STALL_NONE && !stalls->gil.may_be_wanted) {
        return;
    }
    uint8_t shut_out = 0;
    const lf_shared_thread *waiter = find_waiter(stalls->shared, &shut_out);
    lf_py_thread of_gil = waiter ? waiter->python : (lf_py_thread){.state = stalls->gil.state};
    lf_py_gil gil = lf_py_read_gil(of_gil);
    lf_time now = lf_clock_now();
    stalls->gil.may_be_wanted = false;
    if (stall->phase == LF_STALL_NONE || !is_held_on(stalls, gil, now)) {
        lf_gil_stall_end(stalls);
        if (gil.is_wanted) {
            lf_stall_begin(stalls, stall, LF_STALL_GIL, now);
            stalls->gil.state = gil.holder;
            stalls->gil.switches = gil.switches;
        }
        return;
    }
    stall->last = now;
    stall->shut_out = shut_out > stall->shut_out ? shut_out : stall->shut_out;
    if (now - stall->first < NOTABLE) {
        return;
    }
    const lf_shared_thread *holder =
        stalls->gil.holder ? stalls->gil.holder : lf_thread_with_state(stalls->shared, gil.holder);
    if (!holder) {
        return;
    }
    if (!stalls->gil.holder) {
        lf_cpu_wait_begin(holder, stall, now, lf_thread_read_clock(lf_thread_clock(holder->tid)));
    }
    stalls->gil.holder = holder;
    lf_cpu_wait_measure(holder, stall);
    /* A holder that runs sends its own samples. One that sleeps must be read here. */
    bool has_evidence = stall->phase == LF_STALL_CONFIRMED && (stall->has_native || !ends_batch);
    lf_thread_sample sample;
    stalls->shared->want_native(stalls->shared, holder);
    if (!has_evidence && stalls->shared->read_sleeper(stalls->shared, holder, &sample)) {
        lf_stall_give_evidence(stalls, holder, stall, &sample);
    } else if (ends_batch) {
        lf_stall_report(stalls, holder, stall, now);
    }
}

void lf_gil_stall_see(lf_stalls *stalls, const lf_shared_thread *thread,
                      const lf_thread_sample *sample) {
    /* A thread that waits for the GIL wakes every few milliseconds, so it is seen at every poll. */
    stalls->gil.may_be_wanted = stalls->gil.may_be_wanted || sample->state == LF_STATE_GIL_WAIT ||
                                sample->state == LF_STATE_WAITING;
    if (thread == stalls->gil.holder && sample->stack.holds_gil) {
        lf_stall_give_evidence(stalls, thread, &stalls->gil.timer, sample);
    }
}
