#include "sampler/detectors/stalls/state.h"

/* A stall began before its first thread sample and ends after its last, by half a period on
 * average. That is added only to a stall seen for several periods, or a brief one would pass for
 * long at a low rate. */
static lf_time margin(const lf_stalls *stalls, const lf_stall_timer *stall) {
    return lf_time_min(stalls->shared->period / 2, (stall->last - stall->first) / 4);
}

static void write_stall(lf_stalls *stalls, const lf_shared_thread *thread, lf_stall_timer *stall,
                        lf_time until, bool is_over) {
    if (!is_over) {
        lf_cpu_wait_measure(thread, stall);
    }
    lf_record_stall record = {
        .start = stall->first - margin(stalls, stall),
        .until = lf_time_max(until, stall->reported),
        .thread = thread->id,
        .step = stall->serial,
        .stack = stall->stack,
        .state = stall->state,
        .is_over = is_over,
        .kind = stall->kind,
        .shut_out = stall->shut_out,
    };
    record.cpu_wait = lf_time_min(stall->cpu_wait, record.until - record.start);
    stall->phase = LF_STALL_CONFIRMED;
    stall->reported = record.until;
    stall->stack = LF_NO_STACK;
    if (record.thread != LF_NO_THREAD) {
        lf_batch_write(stalls->shared->batch, LF_RECORD_STALL, &record, sizeof record,
                       (lf_bytes){0});
    }
}

lf_stalls *lf_stalls_new(const lf_shared_state *shared, const lf_tasks *tasks) {
    lf_stalls *stalls = lf_alloc(shared->budget, sizeof *stalls);
    if (stalls) {
        stalls->shared = shared;
        stalls->tasks = tasks;
    }
    return stalls;
}

void lf_stall_begin(lf_stalls *stalls, lf_stall_timer *stall, lf_stall_kind kind, lf_time time) {
    *stall = (lf_stall_timer){
        .phase = LF_STALL_SEEN,
        .serial = ++stalls->last_serial,
        .first = time,
        .last = time,
        .reported = time,
        .stack = LF_NO_STACK,
        .kind = (uint8_t)kind,
    };
}

void lf_stall_report(lf_stalls *stalls, const lf_shared_thread *thread, lf_stall_timer *stall,
                     lf_time until) {
    write_stall(stalls, thread, stall, until, false);
}

void lf_stall_give_evidence(lf_stalls *stalls, const lf_shared_thread *thread,
                            lf_stall_timer *stall, const lf_thread_sample *sample) {
    stalls->shared->want_native(stalls->shared, thread);
    if (sample->is_mixed || !stall->has_native) {
        stall->has_native = sample->is_mixed;
        stall->stack = lf_batch_stack(stalls->shared->batch,
                                      sample->is_mixed ? &sample->mixed : &sample->stack);
        stall->state = (uint8_t)sample->state;
    }
    lf_stall_report(stalls, thread, stall, stall->last);
}

void lf_stall_end(lf_stalls *stalls, const lf_shared_thread *thread, lf_stall_timer *stall,
                  lf_time now) {
    if (stall->phase == LF_STALL_CONFIRMED) {
        lf_time after = lf_time_clamp((now - stall->last) / 2, 0, margin(stalls, stall));
        write_stall(stalls, thread, stall, stall->last + after, true);
    }
    stall->phase = LF_STALL_NONE;
}

void lf_stalls_on_thread_sample(lf_stalls *stalls, const lf_shared_thread *thread,
                                lf_record_activity activity, const lf_thread_sample *sample) {
    if (stalls->shared->is_sampling && sample->result != LF_STACK_UNREADABLE) {
        lf_loop_stall_see(stalls, thread, activity, sample);
        lf_gil_stall_see(stalls, thread, sample);
        lf_spin_see(stalls, thread, sample);
    }
}

void lf_stalls_on_poll(lf_stalls *stalls, bool ends_batch) {
    for (size_t i = 0; i < stalls->shared->active_count; i++) {
        lf_loop_stall_check(stalls, stalls->shared->threads[i], ends_batch);
    }
    lf_gil_stall_check(stalls, ends_batch);
}

bool lf_stalls_need_polls(const lf_stalls *stalls) {
    for (size_t i = 0; i < stalls->shared->active_count; i++) {
        const lf_shared_thread *thread = stalls->shared->threads[i];
        lf_stall_phase phase = thread->stalls->loop.phase;
        /* A loop that runs is always in some step, which its own samples will time. */
        bool sleeps_in_step = phase == LF_STALL_SEEN && thread->asleep_cpu_ns >= 0 &&
                              lf_stalls_thread_has_loop(thread);
        if (phase == LF_STALL_CONFIRMED || sleeps_in_step || lf_spin_needs_polls(thread)) {
            return true;
        }
    }
    return stalls->gil.timer.phase != LF_STALL_NONE;
}

void lf_stalls_on_stop(lf_stalls *stalls) {
    lf_stalls_on_poll(stalls, false);
    for (size_t i = 0; i < stalls->shared->thread_count; i++) {
        lf_stalls_forget(stalls, stalls->shared->threads[i]);
    }
}

void lf_stalls_forget(lf_stalls *stalls, const lf_shared_thread *thread) {
    lf_stall_end(stalls, thread, &thread->stalls->loop, lf_clock_now());
    lf_spin_end(stalls, thread);
    if (stalls->gil.holder == thread) {
        lf_gil_stall_end(stalls);
    }
}
