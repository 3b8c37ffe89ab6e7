/* Decides which thread is examined when, and keeps the cycles for as long as they last. */
#include "sampler/detectors/deadlocks/state.h"

/* While there are threads to examine, they get 5% of a core, and at most this much at a time. */
enum { NS_PER_MICROSECOND = 50, MOST_NS = 12500000 };

lf_deadlocks *lf_deadlocks_new(const lf_shared_state *shared) {
    lf_deadlocks *deadlocks = lf_alloc(shared->budget, sizeof *deadlocks);
    if (deadlocks) {
        deadlocks->shared = shared;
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
    lf_free(deadlocks->shared->budget, cycle);
}

static bool has_member(const lf_cycle *cycle, const lf_shared_thread *thread) {
    for (size_t i = 0; i < cycle->count; i++) {
        if (cycle->members[i].thread == thread) {
            return true;
        }
    }
    return false;
}

void lf_deadlocks_forget(lf_deadlocks *deadlocks, const lf_shared_thread *thread) {
    for (lf_cycle **link = &deadlocks->cycles; *link;) {
        if (has_member(*link, thread)) {
            end_cycle(deadlocks, link);
        } else {
            link = &(*link)->next;
        }
    }
    lf_free(deadlocks->shared->budget, thread->deadlocks->waiter);
    thread->deadlocks->waiter = NULL;
}

void lf_deadlocks_on_run(lf_deadlocks *deadlocks, const lf_shared_thread *thread, int64_t cpu_ns) {
    const lf_lock_waiter *waiter = thread->deadlocks->waiter;
    if (waiter && waiter->cpu_ns != cpu_ns) {
        lf_deadlocks_forget(deadlocks, thread);
    }
}

/* False without memory. */
static bool search_from(lf_deadlocks *deadlocks, const lf_shared_thread *thread,
                        lf_search_depth search) {
    lf_cycle found;
    if (lf_cycle_find(deadlocks, thread, search, &found)) {
        lf_cycle *cycle = lf_alloc(deadlocks->shared->budget, sizeof *cycle);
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

/* When the thread is to be examined, if it stays as it is. Most of a thread pool sleeps on one
 * line, in Condition.wait, where one thread stands for all. */
static lf_time suspect_from(const lf_deadlocks *deadlocks, const lf_shared_thread *thread) {
    bool is_harmless = thread->deadlocks->has_timeout || thread->deadlocks->has_left ||
                       (thread->deadlocks->condition_line &&
                        thread->deadlocks->condition_line == deadlocks->harmless_line);
    bool may_be = !thread->deadlocks->waiter && lf_thread_was_asleep(thread) &&
                  thread->position.state == LF_STATE_LOCK_WAIT && !is_harmless;
    return may_be ? thread->position.time + LF_SUSPECT_AFTER : INT64_MAX;
}

/* A waiter that holds the GIL is searched from again and again: another thread may come to wait for
 * that at any time, and will never be a waiter itself. */
static lf_search_depth next_search(const lf_lock_waiter *waiter) {
    return waiter->searched == LF_SEARCH_NONE || waiter->holds_gil ? LF_SEARCH_KNOWN
                                                                   : LF_SEARCH_GUESSED;
}

/* When that search is due. Accepts NULL. */
static lf_time search_due(const lf_lock_waiter *waiter) {
    if (!waiter || !waiter->wait.lock || waiter->is_in_cycle) {
        return INT64_MAX;
    }
    if (next_search(waiter) == LF_SEARCH_KNOWN) {
        return 0;
    }
    return waiter->searched == LF_SEARCH_KNOWN ? waiter->since + LF_GUESS_AFTER : INT64_MAX;
}

/* Goes round the threads from where it last ran out of time. False without memory. */
static bool examine_and_search(lf_deadlocks *deadlocks, lf_time now) {
    const lf_shared_state *shared = deadlocks->shared;
    if (now < deadlocks->due) {
        return true;
    }
    deadlocks->due = now + LF_SUSPECT_AFTER; /* for those that have not stopped yet */
    int64_t earned_ns = lf_time_min(now - deadlocks->checked, LF_SECOND) * NS_PER_MICROSECOND;
    int64_t until_ns = lf_this_thread_cpu_ns() + lf_time_min(earned_ns, MOST_NS);
    deadlocks->checked = now;
    lf_py_lock_reader *reader = NULL;
    bool has_memory = true;
    for (size_t left = shared->thread_count; left > 0; left--) {
        const lf_shared_thread *thread =
            shared->threads[deadlocks->next_thread++ % shared->thread_count];
        bool examines = now >= suspect_from(deadlocks, thread);
        if (examines) {
            reader = reader ? reader : lf_py_lock_reader_new(deadlocks->shared->budget);
            has_memory = reader && lf_waiter_examine(deadlocks, thread, reader);
        }
        const lf_lock_waiter *waiter = thread->deadlocks->waiter;
        bool searches = now >= search_due(waiter);
        if (searches) {
            has_memory = search_from(deadlocks, thread, next_search(waiter));
        }
        lf_time due = waiter ? search_due(waiter) : suspect_from(deadlocks, thread);
        deadlocks->due = lf_time_min(deadlocks->due, due);
        if (!has_memory || ((examines || searches) && lf_this_thread_cpu_ns() > until_ns)) {
            deadlocks->due = 0;
            break;
        }
    }
    lf_free(deadlocks->shared->budget, reader);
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
    bool has_memory = examine_and_search(deadlocks, lf_clock_now());
    lf_batch_count_loss(deadlocks->shared->batch, LF_LOSS_MEMORY_LIMIT, !has_memory);
    report_all(deadlocks);
}
