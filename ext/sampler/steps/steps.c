#include "sampler/steps/step.h"

#include "sampler/native/native.h"

/* A step began before its first sighting and ends after its last, by half a period on average. That
 * is added only to one seen for several, or a brief one would pass for long at a low rate. */
static lf_time margin(const lf_watch *watch, const lf_step *step) {
    return lf_time_min(watch->period / 2, (step->last - step->first) / 4);
}

static void write_step(lf_watch *watch, const lf_watched *thread, lf_step *step, lf_time until,
                       bool is_over) {
    lf_record_step record = {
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
    step->phase = LF_STEP_CONFIRMED;
    step->reported = record.until;
    step->stack = LF_NO_STACK;
    if (record.thread != LF_NO_THREAD) {
        lf_batch_write(watch->batch, LF_RECORD_STEP, &record, sizeof record, (lf_bytes){0});
    }
}

void lf_step_begin(lf_watch *watch, lf_step *step, lf_step_kind kind, lf_time time) {
    *step = (lf_step){
        .phase = LF_STEP_SEEN,
        .serial = ++watch->step_serial,
        .first = time,
        .last = time,
        .reported = time,
        .stack = LF_NO_STACK,
        .kind = (uint8_t)kind,
    };
}

void lf_step_report(lf_watch *watch, const lf_watched *thread, lf_step *step, lf_time until) {
    write_step(watch, thread, step, until, false);
}

void lf_step_give_evidence(lf_watch *watch, lf_watched *thread, lf_step *step,
                           const lf_sighting *seen) {
    lf_native_ask(watch, thread);
    if (seen->is_mixed || !step->has_native) {
        step->has_native = seen->is_mixed;
        step->stack = lf_batch_stack(watch->batch, seen->is_mixed ? &seen->mixed : &seen->stack);
        step->state = (uint8_t)seen->state;
    }
    lf_step_report(watch, thread, step, step->last);
}

void lf_step_end(lf_watch *watch, const lf_watched *thread, lf_step *step, lf_time now) {
    if (step->phase == LF_STEP_CONFIRMED) {
        lf_time after = lf_time_clamp((now - step->last) / 2, 0, margin(watch, step));
        write_step(watch, thread, step, step->last + after, true);
    }
    step->phase = LF_STEP_NONE;
}

void lf_steps_on_sighting(lf_watch *watch, lf_watched *thread, lf_record_activity activity,
                          const lf_sighting *seen) {
    if (watch->sampling && seen->result != LF_STACK_UNREADABLE) {
        lf_loop_step_see(watch, thread, activity, seen);
        lf_gil_step_see(watch, thread, seen);
        lf_spin_see(watch, thread, seen);
    }
}

void lf_steps_on_look(lf_watch *watch, bool ends_batch) {
    for (size_t i = 0; i < watch->roster.active; i++) {
        lf_loop_step_check(watch, lf_roster_at(&watch->roster, i), ends_batch);
    }
    lf_gil_step_check(watch, ends_batch);
}

bool lf_steps_need_looks(const lf_watch *watch) {
    for (size_t i = 0; i < watch->roster.active; i++) {
        const lf_watched *thread = lf_roster_at(&watch->roster, i);
        lf_step_phase phase = thread->loop.step.phase;
        if (phase == LF_STEP_CONFIRMED || (phase == LF_STEP_SEEN && thread->tasks.loop) ||
            lf_spin_needs_looks(thread)) {
            return true;
        }
    }
    return watch->gil.step.phase != LF_STEP_NONE;
}

void lf_steps_on_stop(lf_watch *watch) {
    lf_steps_on_look(watch, false);
    for (size_t i = 0; i < watch->roster.count; i++) {
        lf_steps_forget(watch, lf_roster_at(&watch->roster, i));
    }
}

void lf_steps_forget(lf_watch *watch, lf_watched *thread) {
    lf_step_end(watch, thread, &thread->loop.step, lf_clock_now());
    lf_spin_end(watch, thread);
    if (watch->gil.holder == thread) {
        lf_gil_step_end(watch);
    }
}
