/* The step that a thread's event loop is in. See python/tasks/loop.h. */
#include "sampler/detectors/stalls/stall.h"

#include "os/object_set.h"
#include "python/tasks/loop.h"
#include "sampler/tasks/tasks.h"

static bool is_in_loop(const lf_sampled_thread *thread) {
    if (thread->loop.holds_hub && thread->tasks.has_hub && thread->tasks.has_waiting_greenlet) {
        return true;
    }
    return thread->loop.position != LF_BETWEEN_STEPS && lf_py_running_loop(thread->python) &&
           (thread->loop.position == LF_IN_STEP || lf_py_has_entered_context(thread->python));
}

static void go_on(lf_sampler_state *watch, lf_sampled_thread *thread, lf_time now) {
    lf_stall_timer *step = &thread->loop.step;
    if (step->phase == LF_STALL_SEEN && is_in_loop(thread)) {
        lf_stall_report(watch, thread, step, step->last);
    }
    step->last = lf_time_max(step->last, now);
}

static lf_loop_position position_of(const lf_sampler_state *watch, const lf_thread_sample *seen) {
    lf_loop_position position = lf_py_asyncio_position(&seen->stack);
    bool may_be_idle = !lf_tasks_have_asyncio(watch->tasks) || seen->in_epoll ||
                       seen->state == LF_STATE_WAITING || seen->state == LF_STATE_GIL_WAIT;
    return position == LF_IN_NATIVE_LOOP && may_be_idle ? LF_BETWEEN_STEPS : position;
}

void lf_loop_stall_see(lf_sampler_state *watch, lf_sampled_thread *thread,
                       lf_record_activity activity, const lf_thread_sample *seen) {
    lf_stall_timer *step = &thread->loop.step;
    if (!seen->stack.depth || seen->time < step->first) {
        return;
    }
    lf_loop_position position = position_of(watch, seen);
    bool holds_hub = lf_object_set_count() && lf_py_holds_hub(&seen->stack);
    bool may_hold = position != LF_BETWEEN_STEPS || holds_hub;
    if (thread->loop.number != seen->stack.step || !may_hold) {
        lf_stall_end(watch, thread, step, seen->time);
    }
    if (!may_hold) {
        return;
    }
    if (step->phase == LF_STEP_NONE) {
        lf_stall_begin(watch, step, LF_STALL_LOOP, seen->time);
        thread->loop.number = seen->stack.step;
    } else {
        go_on(watch, thread, seen->time);
    }
    thread->loop.position = (uint8_t)position;
    thread->loop.holds_hub = holds_hub;
    step->stack = activity.stack;
    step->state = activity.state;
    if (step->phase == LF_STALL_CONFIRMED) {
        lf_stall_report(watch, thread, step, seen->time);
    }
}

void lf_loop_stall_check(lf_sampler_state *watch, lf_sampled_thread *thread, bool ends_batch) {
    lf_stall_timer *step = &thread->loop.step;
    if (step->phase == LF_STEP_NONE) {
        return;
    }
    lf_time now = lf_clock_now();
    uint64_t number = 0;
    if (!lf_py_step_now(thread->python, &number) || number != thread->loop.number) {
        lf_stall_end(watch, thread, step, now);
        return;
    }
    go_on(watch, thread, now);
    if (step->phase == LF_STALL_CONFIRMED && ends_batch) {
        lf_stall_report(watch, thread, step, now);
    } else if (step->phase == LF_STALL_SEEN && (ends_batch || !thread->loop.holds_hub)) {
        step->phase = LF_STEP_NONE; /* it runs no loop; only a hub can still be found */
    }
}
