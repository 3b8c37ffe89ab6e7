/* Follows who waits for whom, until that leads back to the start. Each wait has at most one known
 * holder, but may have several that can be guessed. */
#include "sampler/detectors/deadlocks/state.h"

#include "python/gil.h"

typedef struct {
    lf_sampler_state *watch;
    lf_sampled_thread *start;
    lf_cycle *path;
    bool may_guess;
    lf_time now;
    int scans; /* of the thread table, that are left */
} search;

enum { MAX_SCANS = 4 * LF_MAX_MEMBERS };

static bool visit(search *self, lf_sampled_thread *thread);

static bool follow(search *self, lf_sampled_thread *from, lf_bond bond, lf_sampled_thread *to) {
    lf_cycle *path = self->path;
    if (!to || path->count == LF_MAX_MEMBERS) {
        return false;
    }
    path->members[path->count].thread = from;
    path->members[path->count++].bond = bond;
    bool closes = to == self->start || visit(self, to);
    path->count -= !closes;
    return closes;
}

/* A thread that wants the GIL wakes all the time, so it is no waiter. But if it was seen to ask
 * since the holder stopped, it cannot have got any further. */
static bool follow_gil(search *self, lf_sampled_thread *thread) {
    lf_sampled_thread *start = self->start;
    return thread->row.state == LF_STATE_GIL_WAIT && thread->row_seen > start->row.time &&
           lf_py_read_gil(thread->python).holder == start->python.state &&
           follow(self, thread, LF_BOND_GIL, start);
}

static const lf_py_claim *claim_on(const lf_sampled_thread *thread, lf_address lock) {
    for (size_t i = 0; thread->waiter && i < thread->waiter->claim_count; i++) {
        if (thread->waiter->claims[i].lock == lock) {
            return &thread->waiter->claims[i];
        }
    }
    return NULL;
}

static bool is_old(const search *self, const lf_sampled_thread *thread) {
    return self->now - thread->waiter->since >= LF_GUESS_AFTER;
}

static bool follow_lock(search *self, lf_sampled_thread *thread) {
    const lf_thread_table *thread_table = &self->watch->thread_table;
    lf_address lock = thread->waiter->wait.lock;
    lf_sampled_thread *holder = NULL;
    lf_bond bond = LF_BOND_ENTERED_LOCK;
    size_t holders = 0;
    bool is_explained = false;
    for (size_t i = 0; i < thread_table->count; i++) {
        lf_sampled_thread *other = lf_thread_table_at(thread_table, i);
        const lf_py_claim *claim = claim_on(other, lock);
        if (claim && claim->kind != LF_PY_CLAIM_MENTIONED) {
            holders++;
            holder = other;
            bond = claim->kind == LF_PY_CLAIM_LIFELONG ? LF_BOND_JOIN : LF_BOND_ENTERED_LOCK;
        }
        is_explained = is_explained || (other->waiter && other->waiter->is_in_cycle &&
                                        other->waiter->wait.lock == lock);
    }
    /* If two are inside it, it has been released behind the back of one. */
    if (holders) {
        return holders == 1 && follow(self, thread, bond, holder);
    }
    for (size_t i = 0; self->may_guess && !is_explained && i < thread_table->count; i++) {
        lf_sampled_thread *other = lf_thread_table_at(thread_table, i);
        if (claim_on(other, lock) && follow(self, thread, LF_BOND_UNOWNED_LOCK, other)) {
            return true;
        }
    }
    return false;
}

static bool visit(search *self, lf_sampled_thread *thread) {
    lf_waiter *waiter = thread->waiter;
    uint64_t number = self->watch->deadlocks->searches;
    if (!waiter || !lf_waiter_is_blocked(waiter)) {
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
    lf_bond bond = waiter->wait.kind == LF_PY_WAIT_JOIN ? LF_BOND_JOIN : LF_BOND_OWNED_LOCK;
    return follow(self, thread, bond, lf_waiter_owner(self->watch, waiter));
}

bool lf_cycle_find(lf_sampler_state *watch, lf_sampled_thread *start, lf_search kind,
                   lf_cycle *cycle) {
    *cycle = (lf_cycle){0};
    search self = {watch, start, cycle, kind == LF_SEARCH_GUESSED, lf_clock_now(), MAX_SCANS};
    watch->deadlocks->searches++;
    if (!visit(&self, start)) {
        return false;
    }
    for (size_t i = 0; i < cycle->count; i++) {
        const lf_sampled_thread *thread = cycle->members[i].thread;
        lf_time since = cycle->members[i].bond == LF_BOND_GIL ? 0 : thread->waiter->since;
        cycle->record.start = since > cycle->record.start ? since : cycle->record.start;
    }
    return true;
}
