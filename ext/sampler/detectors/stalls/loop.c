/* Times the step that a thread's event loop is in, as a stall. See python/tasks/loop_step.h. */
#include "sampler/detectors/stalls/state.h"

#include "base/thread.h"
#include "os/greenlet_set.h"

/* Finding a Twisted callback takes a dozen system calls, and most are over at once. */
#define CALLBACK_SEARCH_PAUSE (25 * LF_MILLISECOND)

static bool is_in_loop(const lf_shared_thread *thread) {
    struct lf_thread_stalls *own = thread->stalls;
    if (own->holds_hub && lf_tasks_thread_has_hub(thread)) {
        return true;
    }
    if (own->position == LF_BETWEEN_STEPS || own->position == LF_IN_REACTOR) {
        return false;
    }
    if (own->position == LF_IN_OTHER_STEP || own->position == LF_IN_REACTOR_CALLBACK) {
        return true;
    }
    if (!lf_py_running_loop(thread->python)) {
        own->loopless_step = own->step + 1;
        return false;
    }
    return own->position == LF_IN_STEP || lf_py_has_entered_context(thread->python);
}

static void extend(lf_stalls *stalls, const lf_shared_thread *thread, lf_time now) {
    lf_stall_timer *stall = &thread->stalls->loop;
    if (stall->phase == LF_STALL_SEEN && is_in_loop(thread)) {
        lf_stall_report(stalls, thread, stall, stall->last);
    }
    stall->last = lf_time_max(stall->last, now);
}

static lf_loop_position position_of(const lf_stalls *stalls, const lf_shared_thread *thread,
                                    const lf_thread_sample *sample) {
    /* A thread with no loop stays at one step for good, and a loop's first step would end that. */
    bool lacks_asyncio = thread->stalls->loopless_step == sample->stack.step + 1 ||
                         (!lf_tasks_have_asyncio(stalls->tasks) && !sample->stack.in_coroutine);
    if (lacks_asyncio && !lf_tasks_have_other_loops(stalls->tasks)) {
        return LF_BETWEEN_STEPS;
    }
    lf_loop_position position = lf_py_loop_position(&sample->stack);
    if (lacks_asyncio && position < LF_IN_OTHER_STEP) {
        return LF_BETWEEN_STEPS;
    }
    bool may_be_idle =
        sample->in_epoll || sample->state == LF_STATE_WAITING || sample->state == LF_STATE_GIL_WAIT;
    return position == LF_IN_NATIVE_LOOP && may_be_idle ? LF_BETWEEN_STEPS : position;
}

static void begin(lf_stalls *stalls, const lf_shared_thread *thread, lf_time time, int64_t cpu_ns) {
    lf_stall_begin(stalls, &thread->stalls->loop, LF_STALL_LOOP, time);
    lf_cpu_wait_begin(thread, &thread->stalls->loop, time, cpu_ns);
}

/* The mark is that of the callback which runs now, which need not be the sample's. */
static void begin_callback(lf_stalls *stalls, const lf_shared_thread *thread,
                           const lf_thread_sample *sample) {
    struct lf_thread_stalls *own = thread->stalls;
    if (sample->time - own->callback_sought < CALLBACK_SEARCH_PAUSE) {
        return;
    }
    own->callback = lf_py_find_callback(thread->python, &sample->stack, stalls->shared->budget);
    own->callback_sought = lf_clock_now();
    own->step_cpu_ns = 0;
    if (own->callback.mark) {
        begin(stalls, thread, own->callback_sought,
              lf_thread_read_clock(lf_thread_clock(thread->tid)));
    }
}

void lf_loop_stall_see(lf_stalls *stalls, const lf_shared_thread *thread,
                       lf_record_activity activity, const lf_thread_sample *sample) {
    lf_stall_timer *stall = &thread->stalls->loop;
    thread->stalls->waits_for_new_thread =
        sample->state != LF_STATE_RUNNING && lf_py_waits_for_new_thread(&sample->stack);
    if (!sample->stack.depth || sample->time < stall->first) {
        return;
    }
    lf_loop_position position = position_of(stalls, thread, sample);
    bool holds_hub = lf_greenlet_set_count() && lf_py_holds_hub(&sample->stack);
    bool may_hold = (position != LF_BETWEEN_STEPS && position != LF_IN_REACTOR) || holds_hub;
    struct lf_thread_stalls *own = thread->stalls;
    own->runs_reactor = own->runs_reactor || position == LF_IN_REACTOR;
    bool is_uncounted =
        position == LF_IN_REACTOR_CALLBACK && !lf_py_has_entered_context(thread->python);
    bool has_mark = is_uncounted && stall->phase != LF_STALL_NONE && own->callback.mark &&
                    lf_py_callback_goes_on(&own->callback);
    int64_t step_cpu_ns = is_uncounted && !has_mark ? sample->cpu_ns : 0;
    if (own->step != sample->stack.step || own->step_cpu_ns != step_cpu_ns || !may_hold ||
        (own->callback.mark && !has_mark)) {
        lf_stall_end(stalls, thread, stall, sample->time);
    }
    if (!may_hold) {
        return;
    }
    if (stall->phase == LF_STALL_NONE) {
        own->step = sample->stack.step;
        own->step_cpu_ns = step_cpu_ns;
        own->callback.mark = 0;
        if (is_uncounted && sample->state == LF_STATE_RUNNING) {
            begin_callback(stalls, thread, sample);
        } else {
            begin(stalls, thread, sample->time, sample->cpu_ns);
        }
    } else {
        extend(stalls, thread, sample->time);
    }
    thread->stalls->position = (uint8_t)position;
    thread->stalls->holds_hub = holds_hub;
    stall->stack = activity.stack;
    stall->state = activity.state;
    if (stall->phase == LF_STALL_CONFIRMED) {
        lf_stall_report(stalls, thread, stall, sample->time);
    }
}

void lf_loop_stall_check(lf_stalls *stalls, const lf_shared_thread *thread, bool ends_batch) {
    lf_stall_timer *stall = &thread->stalls->loop;
    if (stall->phase == LF_STALL_NONE) {
        return;
    }
    lf_time now = lf_clock_now();
    /* Most steps are short. A step that this very poll has found is checked by the next. */
    if (stall->phase == LF_STALL_SEEN && !ends_batch &&
        now - stall->first < stalls->shared->period / 8) {
        return;
    }
    uint64_t step = 0;
    int64_t step_cpu_ns = thread->stalls->step_cpu_ns;
    if (!lf_py_step_now(thread->python, &step) || step != thread->stalls->step ||
        (step_cpu_ns && lf_thread_read_clock(lf_thread_clock(thread->tid)) != step_cpu_ns) ||
        (thread->stalls->callback.mark && !lf_py_callback_goes_on(&thread->stalls->callback))) {
        lf_stall_end(stalls, thread, stall, now);
        return;
    }
    extend(stalls, thread, now);
    if (stall->phase == LF_STALL_CONFIRMED && ends_batch) {
        lf_stall_report(stalls, thread, stall, now);
    } else if (stall->phase == LF_STALL_CONFIRMED) {
        lf_cpu_wait_measure(thread, stall); /* the step may be over by the next report */
    } else if (ends_batch || !thread->stalls->holds_hub) {
        stall->phase = LF_STALL_NONE; /* it runs no loop; only a hub can still be found */
    }
}
