/* Follows who waits for whom, until that leads back to the start. Each wait has at most one known
 * holder, but may have several that can be guessed. */
#include "sampler/detectors/deadlocks/state.h"

#include "python/gil.h"
#include "sampler/detectors/lock_owner.h"

typedef struct {
    lf_deadlocks *deadlocks;
    const lf_shared_thread *start;
    lf_cycle *path;
    bool may_guess;
    lf_time now;
    int scans; /* of all threads, that are left */
} cycle_search;

enum { MAX_SCANS = 4 * LF_MAX_MEMBERS };

static bool visit(cycle_search *self, const lf_shared_thread *thread);

static bool follow(cycle_search *self, const lf_shared_thread *from, lf_deadlock_wait waits_for,
                   const lf_shared_thread *to) {
    lf_cycle *path = self->path;
    if (!to || path->count == LF_MAX_MEMBERS) {
        return false;
    }
    path->members[path->count].thread = from;
    path->members[path->count++].waits_for = waits_for;
    bool closes = to == self->start || visit(self, to);
    path->count -= !closes;
    return closes;
}

/* A thread that wants the GIL wakes all the time, so it has no lf_lock_waiter. But if it was seen
 * to ask since the holder stopped, it cannot have got any further. */
static bool follow_gil(cycle_search *self, const lf_shared_thread *thread) {
    const lf_shared_thread *start = self->start;
    return thread->position.state == LF_STATE_GIL_WAIT &&
           thread->position_seen > start->position.time &&
           lf_py_read_gil(thread->python).holder == start->python.state &&
           follow(self, thread, LF_WAITS_FOR_GIL, start);
}

static const lf_py_held_lock *hold_on(const lf_shared_thread *thread, lf_address lock) {
    const lf_lock_waiter *waiter = thread->deadlocks->waiter;
    return waiter ? lf_py_find_held(waiter->held, waiter->held_count, lock) : NULL;
}

static bool is_old(const cycle_search *self, const lf_shared_thread *thread) {
    return self->now - thread->deadlocks->waiter->since >= LF_GUESS_AFTER;
}

static bool follow_lock(cycle_search *self, const lf_shared_thread *thread) {
    const lf_shared_state *shared = self->deadlocks->shared;
    lf_address lock = thread->deadlocks->waiter->wait.lock;
    const lf_shared_thread *holder = NULL;
    lf_deadlock_wait waits_for = LF_WAITS_FOR_ENTERED_LOCK;
    size_t holders = 0;
    bool is_explained = false;
    for (size_t i = 0; i < shared->thread_count; i++) {
        const lf_shared_thread *other = shared->threads[i];
        const lf_py_held_lock *hold = hold_on(other, lock);
        if (hold && hold->kind != LF_PY_HELD_PERHAPS) {
            holders++;
            holder = other;
            waits_for =
                hold->kind == LF_PY_HELD_UNTIL_EXIT ? LF_WAITS_FOR_JOIN : LF_WAITS_FOR_ENTERED_LOCK;
        }
        is_explained =
            is_explained || (other->deadlocks->waiter && other->deadlocks->waiter->is_in_cycle &&
                             other->deadlocks->waiter->wait.lock == lock);
    }
    /* If two threads are in a `with` block on the lock, a third has released it for one of them. */
    if (holders) {
        return holders == 1 && follow(self, thread, waits_for, holder);
    }
    for (size_t i = 0; self->may_guess && !is_explained && i < shared->thread_count; i++) {
        const lf_shared_thread *other = shared->threads[i];
        if (hold_on(other, lock) && follow(self, thread, LF_WAITS_FOR_UNOWNED_LOCK, other)) {
            return true;
        }
    }
    return false;
}

static bool visit(cycle_search *self, const lf_shared_thread *thread) {
    lf_lock_waiter *waiter = thread->deadlocks->waiter;
    uint64_t number = self->deadlocks->searches;
    if (!waiter || !waiter->wait.lock) {
        return follow_gil(self, thread);
    }
    if (waiter->is_in_cycle || waiter->visit == number ||
        (self->may_guess && !is_old(self, thread))) {
        return false;
    }
    waiter->visit = number;
    if (waiter->wait.kind == LF_PY_WAIT_LOCK) {
        return self->scans-- > 0 && follow_lock(self, thread);
    }
    lf_deadlock_wait waits_for =
        waiter->wait.kind == LF_PY_WAIT_JOIN ? LF_WAITS_FOR_JOIN : LF_WAITS_FOR_OWNED_LOCK;
    return follow(self, thread, waits_for, lf_lock_owner(self->deadlocks->shared, waiter->wait));
}

bool lf_cycle_find(lf_deadlocks *deadlocks, const lf_shared_thread *start, lf_search_depth kind,
                   lf_cycle *cycle) {
    *cycle = (lf_cycle){0};
    cycle_search self = {deadlocks,      start,    cycle, kind == LF_SEARCH_GUESSED,
                         lf_clock_now(), MAX_SCANS};
    deadlocks->searches++;
    if (!visit(&self, start)) {
        return false;
    }
    for (size_t i = 0; i < cycle->count; i++) {
        const lf_shared_thread *thread = cycle->members[i].thread;
        lf_time since =
            cycle->members[i].waits_for == LF_WAITS_FOR_GIL ? 0 : thread->deadlocks->waiter->since;
        cycle->record.start = lf_time_max(since, cycle->record.start);
    }
    return true;
}
