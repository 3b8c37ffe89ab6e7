#include "sampler/detectors/stalls/stall.h"

#include "sampler/native/native.h"

/* A step began before its first thread sample and ends after its last, by half a period on average.
 * That is added only to one seen for several, or a brief one would pass for long at a low rate. */
static lf_time margin(const lf_sampler_state *watch, const lf_stall_timer *step) {
    return lf_time_min(watch->period / 2, (step->last - step->first) / 4);
}

static void write_step(lf_sampler_state *watch, const lf_sampled_thread *thread,
                       lf_stall_timer *step, lf_time until, bool is_over) {
    lf_record_stall record = {
        .start = step->first - margin(watch, step),
        .until = lf_time_max(until, step->reported),
        .thread = thread->account.thread,
        .step = step->serial,
        .stack = step->stack,
        .state = step->state,
        .is_over = is_over,
        .kind = step->kind,
        .shut_out = step->shut_out,
    };
    step->phase = LF_STALL_CONFIRMED;
    step->reported = record.until;
    step->stack = LF_NO_STACK;
    if (record.thread != LF_NO_THREAD) {
        lf_batch_write(watch->batch, LF_RECORD_STALL, &record, sizeof record, (lf_bytes){0});
    }
}

void lf_stall_begin(lf_sampler_state *watch, lf_stall_timer *step, lf_stall_kind kind,
                    lf_time time) {
    *step = (lf_stall_timer){
        .phase = LF_STALL_SEEN,
        .serial = ++watch->step_serial,
        .first = time,
        .last = time,
        .reported = time,
        .stack = LF_NO_STACK,
        .kind = (uint8_t)kind,
    };
}

void lf_stall_report(lf_sampler_state *watch, const lf_sampled_thread *thread, lf_stall_timer *step,
                     lf_time until) {
    write_step(watch, thread, step, until, false);
}

void lf_stall_give_evidence(lf_sampler_state *watch, lf_sampled_thread *thread,
                            lf_stall_timer *step, const lf_thread_sample *seen) {
    lf_native_ask(watch, thread);
    if (seen->is_mixed || !step->has_native) {
        step->has_native = seen->is_mixed;
        step->stack = lf_batch_stack(watch->batch, seen->is_mixed ? &seen->mixed : &seen->stack);
        step->state = (uint8_t)seen->state;
    }
    lf_stall_report(watch, thread, step, step->last);
}

void lf_stall_end(lf_sampler_state *watch, const lf_sampled_thread *thread, lf_stall_timer *step,
                  lf_time now) {
    if (step->phase == LF_STALL_CONFIRMED) {
        lf_time after = lf_time_clamp((now - step->last) / 2, 0, margin(watch, step));
        write_step(watch, thread, step, step->last + after, true);
    }
    step->phase = LF_STEP_NONE;
}

void lf_stalls_on_thread_sample(lf_sampler_state *watch, lf_sampled_thread *thread,
                                lf_record_activity activity, const lf_thread_sample *seen) {
    if (watch->sampling && seen->result != LF_STACK_UNREADABLE) {
        lf_loop_stall_see(watch, thread, activity, seen);
        lf_gil_stall_see(watch, thread, seen);
        lf_spin_see(watch, thread, seen);
    }
}

void lf_stalls_on_poll(lf_sampler_state *watch, bool ends_batch) {
    for (size_t i = 0; i < watch->thread_table.active; i++) {
        lf_loop_stall_check(watch, lf_thread_table_at(&watch->thread_table, i), ends_batch);
    }
    lf_gil_stall_check(watch, ends_batch);
}

bool lf_stalls_need_polls(const lf_sampler_state *watch) {
    for (size_t i = 0; i < watch->thread_table.active; i++) {
        const lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        lf_step_phase phase = thread->loop.step.phase;
        if (phase == LF_STALL_CONFIRMED || (phase == LF_STALL_SEEN && thread->tasks.loop) ||
            lf_spin_needs_polls(thread)) {
            return true;
        }
    }
    return watch->gil.step.phase != LF_STEP_NONE;
}

void lf_stalls_on_stop(lf_sampler_state *watch) {
    lf_stalls_on_poll(watch, false);
    for (size_t i = 0; i < watch->thread_table.count; i++) {
        lf_stalls_forget(watch, lf_thread_table_at(&watch->thread_table, i));
    }
}

void lf_stalls_forget(lf_sampler_state *watch, lf_sampled_thread *thread) {
    lf_stall_end(watch, thread, &thread->loop.step, lf_clock_now());
    lf_spin_end(watch, thread);
    if (watch->gil.holder == thread) {
        lf_gil_stall_end(watch);
    }
}
