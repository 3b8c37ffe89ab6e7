/* Decides which thread is examined when, and keeps the cycles for as long as they last. */
#include "sampler/detectors/deadlocks/deadlocks.h"

#include "sampler/detectors/deadlocks/state.h"

/* While there are threads to examine, they get 5% of a core, and at most this much at a time. */
enum { NS_PER_MICROSECOND = 50, MOST_NS = 12500000 };

bool lf_deadlocks_prepare(void) {
    return lf_py_locks_prepare();
}

static void mark_members(const lf_cycle *cycle, bool is_in_cycle) {
    for (size_t i = 0; i < cycle->count; i++) {
        lf_waiter *waiter = cycle->members[i].thread->waiter;
        if (waiter) {
            waiter->is_in_cycle = is_in_cycle;
            waiter->searched = LF_SEARCH_NONE;
        }
    }
}

static void end_cycle(lf_sampler_state *watch, lf_cycle **link) {
    lf_cycle *cycle = *link;
    *link = cycle->next;
    mark_members(cycle, false);
    watch->deadlocks->due = 0;
    lf_free(watch->budget, cycle);
}

static bool has_member(const lf_cycle *cycle, const lf_sampled_thread *thread) {
    for (size_t i = 0; i < cycle->count; i++) {
        if (cycle->members[i].thread == thread) {
            return true;
        }
    }
    return false;
}

void lf_deadlocks_forget(lf_sampler_state *watch, lf_sampled_thread *thread) {
    if (!watch->deadlocks) {
        return;
    }
    for (lf_cycle **link = &watch->deadlocks->cycles; *link;) {
        if (has_member(*link, thread)) {
            end_cycle(watch, link);
        } else {
            link = &(*link)->next;
        }
    }
    lf_free(watch->budget, thread->waiter);
    thread->waiter = NULL;
}

/* False without memory. */
static bool search_from(lf_sampler_state *watch, lf_sampled_thread *thread, lf_search search) {
    lf_deadlocks *self = watch->deadlocks;
    lf_cycle found;
    if (lf_cycle_find(watch, thread, search, &found)) {
        lf_cycle *cycle = lf_alloc(watch->budget, sizeof *cycle);
        if (!cycle) {
            return false;
        }
        *cycle = found;
        cycle->record.id = ++self->last_id;
        cycle->next = self->cycles;
        self->cycles = cycle;
        mark_members(cycle, true);
    }
    thread->waiter->searched = search;
    return true;
}

/* When it is to be examined, if it stays as it is. Most of a pool sleeps on one line, in
 * Condition.wait, where one thread stands for all. */
static lf_time suspect_from(const lf_deadlocks *self, const lf_sampled_thread *thread) {
    bool is_harmless = thread->has_timeout || (thread->notice && thread->notice == self->notice);
    bool may_be = !thread->waiter && thread->still_ns >= 0 &&
                  thread->row.state == LF_STATE_LOCK_WAIT && !is_harmless;
    return may_be ? thread->row.time + LF_SUSPECT_AFTER : INT64_MAX;
}

static lf_time work_due(const lf_deadlocks *self, const lf_sampled_thread *thread) {
    const lf_waiter *waiter = thread->waiter;
    if (!waiter || !lf_waiter_is_blocked(waiter) || waiter->is_in_cycle) {
        return suspect_from(self, thread);
    }
    if (waiter->searched == LF_SEARCH_NONE || waiter->holds_gil) {
        return 0;
    }
    return waiter->searched == LF_SEARCH_KNOWN ? waiter->since + LF_GUESS_AFTER : INT64_MAX;
}

static lf_search search_due(const lf_waiter *waiter, lf_time now) {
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

static int64_t own_ns(void) {
    return lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* Goes round the thread table from where it last ran out of time. False without memory. */
static bool work(lf_sampler_state *watch, lf_time now) {
    lf_deadlocks *self = watch->deadlocks;
    const lf_thread_table *thread_table = &watch->thread_table;
    if (now < self->due) {
        return true;
    }
    self->due = now + LF_SUSPECT_AFTER; /* for those that have not stopped yet */
    lf_time elapsed = now - self->checked;
    int64_t earned_ns = (elapsed < LF_SECOND ? elapsed : LF_SECOND) * NS_PER_MICROSECOND;
    int64_t until_ns = own_ns() + (earned_ns < MOST_NS ? earned_ns : MOST_NS);
    self->checked = now;
    lf_py_lock_reader *reader = NULL;
    bool has_memory = true;
    for (size_t left = thread_table->count; left > 0; left--) {
        lf_sampled_thread *thread =
            lf_thread_table_at(thread_table, self->turn++ % thread_table->count);
        bool examines = now >= suspect_from(self, thread);
        if (examines) {
            reader = reader ? reader : lf_py_lock_reader_new(watch->budget);
            has_memory = reader && lf_waiter_examine(watch, thread, reader);
        }
        lf_search search = search_due(thread->waiter, now);
        if (search) {
            has_memory = search_from(watch, thread, search);
        }
        self->due = lf_time_min(self->due, work_due(self, thread));
        if (!has_memory || ((examines || search) && own_ns() > until_ns)) {
            self->due = 0;
            break;
        }
    }
    lf_free(watch->budget, reader);
    return has_memory;
}

/* The thread table may take a while to notice that an idle thread has run. */
static bool still_holds(const lf_cycle *cycle) {
    for (size_t i = 0; i < cycle->count; i++) {
        if (cycle->members[i].bond != LF_BOND_GIL && lf_waiter_has_run(cycle->members[i].thread)) {
            return false;
        }
    }
    return true;
}

static void report(lf_sampler_state *watch, const lf_cycle *cycle) {
    lf_record_member members[LF_MAX_MEMBERS];
    for (size_t i = 0; i < cycle->count; i++) {
        const lf_sampled_thread *thread = cycle->members[i].thread;
        lf_stack stack;
        lf_stack_read(watch->reader, thread->python, LF_THREAD_ASLEEP, &stack);
        members[i] = (lf_record_member){
            .thread = (uint32_t)thread->tid,
            .stack = lf_batch_stack(watch->batch, &stack),
            .bond = cycle->members[i].bond,
        };
    }
    lf_batch_write(watch->batch, LF_RECORD_DEADLOCK, &cycle->record, sizeof cycle->record,
                   (lf_bytes){(const char *)members, cycle->count * sizeof *members});
}

static void report_all(lf_sampler_state *watch) {
    for (lf_cycle **link = &watch->deadlocks->cycles; *link;) {
        if (still_holds(*link)) {
            report(watch, *link);
            link = &(*link)->next;
        } else {
            end_cycle(watch, link);
        }
    }
}

bool lf_deadlocks_have_backlog(const lf_sampler_state *watch) {
    return watch->deadlocks && (!watch->deadlocks->due || watch->deadlocks->cycles);
}

void lf_deadlocks_check(lf_sampler_state *watch) {
    if (!watch->deadlocks) {
        watch->deadlocks = lf_alloc(watch->budget, sizeof *watch->deadlocks);
    }
    for (size_t i = 0; i < watch->thread_table.active; i++) {
        lf_sampled_thread *thread = lf_thread_table_at(&watch->thread_table, i);
        if (thread->waiter && thread->still_ns != thread->waiter->cpu_ns &&
            lf_waiter_has_run(thread)) {
            lf_deadlocks_forget(watch, thread);
        }
    }
    bool has_memory = watch->deadlocks && work(watch, lf_clock_now());
    lf_batch_count_loss(watch->batch, LF_LOSS_MEMORY_LIMIT, !has_memory);
    if (watch->deadlocks) {
        report_all(watch);
    }
}
