/* Decides which thread is examined when, and keeps the cycles for as long as they last. */
#include "sampler/detectors/deadlocks/state.h"

#include "base/thread.h"

/* While there are threads to examine, they get 5% of a core, and at most this much at a time. */
enum { NS_PER_MICROSECOND = 50, MOST_NS = 12500000 };

lf_deadlocks *lf_deadlocks_new(const lf_sampler_view *view) {
    lf_deadlocks *deadlocks = lf_alloc(view->budget, sizeof *deadlocks);
    if (deadlocks) {
        deadlocks->view = view;
    }
    return deadlocks;
}

static void mark_members(const lf_cycle *cycle, bool is_in_cycle) {
    for (size_t i = 0; i < cycle->count; i++) {
        lf_lock_waiter *waiter = cycle->members[i].thread->deadlocks->waiter;
        if (waiter) {
            waiter->is_in_cycle = is_in_cycle;
            waiter->searched = LF_SEARCH_NONE;
        }
    }
}

static void end_cycle(lf_deadlocks *deadlocks, lf_cycle **link) {
    lf_cycle *cycle = *link;
    *link = cycle->next;
    mark_members(cycle, false);
    deadlocks->due = 0;
    lf_free(deadlocks->view->budget, cycle);
}

static bool has_member(const lf_cycle *cycle, const lf_thread_view *thread) {
    for (size_t i = 0; i < cycle->count; i++) {
        if (cycle->members[i].thread == thread) {
            return true;
        }
    }
    return false;
}

void lf_deadlocks_forget(lf_deadlocks *deadlocks, const lf_thread_view *thread) {
    for (lf_cycle **link = &deadlocks->cycles; *link;) {
        if (has_member(*link, thread)) {
            end_cycle(deadlocks, link);
        } else {
            link = &(*link)->next;
        }
    }
    lf_free(deadlocks->view->budget, thread->deadlocks->waiter);
    thread->deadlocks->waiter = NULL;
}

/* False without memory. */
static bool search_from(lf_deadlocks *deadlocks, const lf_thread_view *thread,
                        lf_search_depth search) {
    lf_cycle found;
    if (lf_cycle_find(deadlocks, thread, search, &found)) {
        lf_cycle *cycle = lf_alloc(deadlocks->view->budget, sizeof *cycle);
        if (!cycle) {
            return false;
        }
        *cycle = found;
        cycle->record.id = ++deadlocks->last_id;
        cycle->next = deadlocks->cycles;
        deadlocks->cycles = cycle;
        mark_members(cycle, true);
    }
    thread->deadlocks->waiter->searched = search;
    return true;
}

/* When it is to be examined, if it stays as it is. Most of a pool sleeps on one line, in
 * Condition.wait, where one thread stands for all. */
static lf_time suspect_from(const lf_deadlocks *deadlocks, const lf_thread_view *thread) {
    bool is_harmless = thread->deadlocks->has_timeout || thread->deadlocks->has_left ||
                       (thread->deadlocks->condition_line &&
                        thread->deadlocks->condition_line == deadlocks->harmless_line);
    bool may_be = !thread->deadlocks->waiter && thread->asleep_cpu_ns >= 0 &&
                  thread->position.state == LF_STATE_LOCK_WAIT && !is_harmless;
    return may_be ? thread->position.time + LF_SUSPECT_AFTER : INT64_MAX;
}

static lf_time work_due(const lf_deadlocks *deadlocks, const lf_thread_view *thread) {
    const lf_lock_waiter *waiter = thread->deadlocks->waiter;
    if (!waiter || !lf_waiter_is_blocked(waiter) || waiter->is_in_cycle) {
        return suspect_from(deadlocks, thread);
    }
    if (waiter->searched == LF_SEARCH_NONE || waiter->holds_gil) {
        return 0;
    }
    return waiter->searched == LF_SEARCH_KNOWN ? waiter->since + LF_GUESS_AFTER : INT64_MAX;
}

static lf_search_depth search_due(const lf_lock_waiter *waiter, lf_time now) {
    if (!waiter || !lf_waiter_is_blocked(waiter) || waiter->is_in_cycle) {
        return LF_SEARCH_NONE;
    }
    /* Another thread may come to wait for its GIL at any time, and will never be a waiter. */
    if (waiter->searched == LF_SEARCH_NONE || waiter->holds_gil) {
        return LF_SEARCH_KNOWN;
    }
    bool may_guess = waiter->searched == LF_SEARCH_KNOWN && now - waiter->since >= LF_GUESS_AFTER;
    return may_guess ? LF_SEARCH_GUESSED : LF_SEARCH_NONE;
}

/* Goes round the threads from where it last ran out of time. False without memory. */
static bool examine_and_search(lf_deadlocks *deadlocks, lf_time now) {
    const lf_sampler_view *view = deadlocks->view;
    if (now < deadlocks->due) {
        return true;
    }
    deadlocks->due = now + LF_SUSPECT_AFTER; /* for those that have not stopped yet */
    lf_time elapsed = now - deadlocks->checked;
    int64_t earned_ns = (elapsed < LF_SECOND ? elapsed : LF_SECOND) * NS_PER_MICROSECOND;
    int64_t until_ns =
        lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) + (earned_ns < MOST_NS ? earned_ns : MOST_NS);
    deadlocks->checked = now;
    lf_py_lock_reader *reader = NULL;
    bool has_memory = true;
    for (size_t left = view->thread_count; left > 0; left--) {
        const lf_thread_view *thread = view->threads[deadlocks->next_thread++ % view->thread_count];
        bool examines = now >= suspect_from(deadlocks, thread);
        if (examines) {
            reader = reader ? reader : lf_py_lock_reader_new(deadlocks->view->budget);
            has_memory = reader && lf_waiter_examine(deadlocks, thread, reader);
        }
        lf_search_depth search = search_due(thread->deadlocks->waiter, now);
        if (search) {
            has_memory = search_from(deadlocks, thread, search);
        }
        deadlocks->due = lf_time_min(deadlocks->due, work_due(deadlocks, thread));
        if (!has_memory ||
            ((examines || search) && lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) > until_ns)) {
            deadlocks->due = 0;
            break;
        }
    }
    lf_free(deadlocks->view->budget, reader);
    return has_memory;
}

/* The sampler may take a while to notice that an idle thread has run. */
static bool still_holds(const lf_cycle *cycle) {
    for (size_t i = 0; i < cycle->count; i++) {
        if (cycle->members[i].waits_for != LF_WAITS_FOR_GIL &&
            lf_waiter_has_run(cycle->members[i].thread)) {
            return false;
        }
    }
    return true;
}

static void report_all(lf_deadlocks *deadlocks) {
    for (lf_cycle **link = &deadlocks->cycles; *link;) {
        if (still_holds(*link)) {
            lf_cycle_report(deadlocks, *link);
            link = &(*link)->next;
        } else {
            end_cycle(deadlocks, link);
        }
    }
}

bool lf_deadlocks_have_backlog(const lf_deadlocks *deadlocks) {
    return !deadlocks->due || deadlocks->cycles;
}

void lf_deadlocks_check(lf_deadlocks *deadlocks) {
    for (size_t i = 0; i < deadlocks->view->active_count; i++) {
        const lf_thread_view *thread = deadlocks->view->threads[i];
        if (thread->deadlocks->waiter &&
            thread->asleep_cpu_ns != thread->deadlocks->waiter->cpu_ns &&
            lf_waiter_has_run(thread)) {
            lf_deadlocks_forget(deadlocks, thread);
        }
    }
    bool has_memory = examine_and_search(deadlocks, lf_clock_now());
    lf_batch_count_loss(deadlocks->view->batch, LF_LOSS_MEMORY_LIMIT, !has_memory);
    report_all(deadlocks);
}
