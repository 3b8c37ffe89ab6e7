#include "sampler/tasks/stopwatch.h"

#include "os/register.h"
#include "python/tasks/loop.h"
#include "sampler/tasks/tasks.h"

/* A step began before its first sighting and ends after its last, by half a period on average. That
 * is added only to one that was seen for several, or a brief one would pass for long at a low rate.
 */
static lf_time margin(const lf_watch *watch, const lf_step *step) {
    return lf_time_min(watch->period / 2, (step->last - step->first) / 4);
}

static void report(lf_watch *watch, lf_watched *thread, lf_time until, bool is_over) {
    lf_step *step = &thread->step;
    lf_record_step record = {
        .start = step->first - margin(watch, step),
        .until = lf_time_max(until, step->reported),
        .thread = thread->account.thread,
        .step = step->serial,
        .stack = step->stack,
        .state = step->state,
        .is_over = is_over,
    };
    step->reported = record.until;
    step->stack = LF_NO_STACK;
    if (record.thread != LF_NO_THREAD) {
        lf_batch_write(watch->batch, LF_RECORD_STEP, &record, sizeof record, (lf_bytes){0});
    }
}

static void end(lf_watch *watch, lf_watched *thread, lf_time now) {
    lf_step *step = &thread->step;
    if (step->phase == LF_STEP_CONFIRMED) {
        lf_time after = lf_time_clamp((now - step->last) / 2, 0, margin(watch, step));
        report(watch, thread, step->last + after, true);
    }
    step->phase = LF_STEP_NONE;
}

static bool is_in_loop(const lf_watched *thread) {
    const lf_step *step = &thread->step;
    if (step->holds_hub && thread->tasks.has_hub && thread->tasks.has_waiting_greenlet) {
        return true;
    }
    return step->position != LF_BETWEEN_STEPS && lf_py_running_loop(thread->python) &&
           (step->position == LF_IN_STEP || lf_py_has_entered_context(thread->python));
}

static void go_on(lf_watch *watch, lf_watched *thread, lf_time now) {
    lf_step *step = &thread->step;
    if (step->phase == LF_STEP_SEEN && is_in_loop(thread)) {
        step->phase = LF_STEP_CONFIRMED;
        report(watch, thread, step->last, false);
    }
    step->last = lf_time_max(step->last, now);
}

static lf_loop_position position_of(const lf_watch *watch, lf_record_activity activity,
                                    const lf_stack *stack, bool in_epoll) {
    lf_loop_position position = lf_py_asyncio_position(stack);
    bool may_be_idle = !lf_tasks_have_asyncio(watch->tasks) || in_epoll ||
                       activity.state == LF_STATE_WAITING || activity.state == LF_STATE_GIL_WAIT;
    return position == LF_IN_NATIVE_LOOP && may_be_idle ? LF_BETWEEN_STEPS : position;
}

void lf_stopwatch_see(lf_watch *watch, lf_watched *thread, lf_record_activity activity,
                      const lf_stack *stack, bool in_epoll) {
    lf_step *step = &thread->step;
    if (!watch->sampling || !stack->depth || activity.time < step->first) {
        return;
    }
    lf_loop_position position = position_of(watch, activity, stack, in_epoll);
    bool holds_hub = lf_register_count() && lf_py_holds_hub(stack);
    bool may_hold = position != LF_BETWEEN_STEPS || holds_hub;
    if (step->phase != LF_STEP_NONE && (step->number != stack->step || !may_hold)) {
        end(watch, thread, activity.time);
    }
    if (!may_hold) {
        return;
    }
    if (step->phase == LF_STEP_NONE) {
        step->phase = LF_STEP_SEEN;
        step->number = stack->step;
        step->serial++;
        step->first = step->last = activity.time;
    } else {
        go_on(watch, thread, activity.time);
    }
    step->position = (uint8_t)position;
    step->holds_hub = holds_hub;
    step->stack = activity.stack;
    step->state = activity.state;
    if (step->phase == LF_STEP_CONFIRMED) {
        report(watch, thread, activity.time, false);
    }
}

void lf_stopwatch_check(lf_watch *watch, bool ends_batch) {
    for (size_t i = 0; i < watch->roster.active; i++) {
        lf_watched *thread = lf_roster_at(&watch->roster, i);
        lf_step *step = &thread->step;
        if (step->phase == LF_STEP_NONE) {
            continue;
        }
        lf_time now = lf_clock_now();
        uint64_t number = 0;
        if (!lf_py_step_now(thread->python, &number) || number != step->number) {
            end(watch, thread, now);
            continue;
        }
        go_on(watch, thread, now);
        if (step->phase == LF_STEP_CONFIRMED && ends_batch) {
            report(watch, thread, now, false);
        } else if (step->phase == LF_STEP_SEEN && (ends_batch || !step->holds_hub)) {
            step->phase = LF_STEP_NONE; /* it runs no loop; only a hub can still be found */
        }
    }
}

void lf_stopwatch_end(lf_watch *watch) {
    lf_stopwatch_check(watch, false);
    for (size_t i = 0; i < watch->roster.count; i++) {
        end(watch, lf_roster_at(&watch->roster, i), lf_clock_now());
    }
}
