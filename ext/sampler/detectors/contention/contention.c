/* Weighs the waiters' time, and writes it under the holders. */
#include "sampler/detectors/contention/state.h"

#include "python/context_labels.h"
#include "python/gil.h"

enum {
    PAUSE_PER_COST = 200, /* so weighing takes half a percent of a core at most */
    COST_SMOOTHING = 8,
    SEARCH_NS = 1000000, /* that one weighing may spend on finding holders */
    ASKED_SEARCH_NS = 20000000,
    NEWCOMER_PERIODS = 10, /* polls are further apart only while the program hardly runs */
    WAITERS_PER_RECORD = 256,
};

#define LONGEST_HANDOVER LF_SECOND /* a lock with no holder for longer is used as a signal */
#define LONGEST_SEARCH_PAUSE (8 * LF_SECOND)
#define KEPT_FOR (5 * LF_SECOND) /* a lock with no waiters, and the cache of lockless waits */

lf_contention *lf_contention_new(const lf_shared_state *shared) {
    lf_contention *self = lf_alloc(shared->budget, sizeof *self);
    if (self) {
        self->shared = shared;
        self->locks = lf_table_of(shared->budget, sizeof(lf_contended_lock), sizeof(lf_address));
    }
    return self;
}

void lf_contention_start(lf_contention *self) {
    self->accounted = lf_clock_now();
}

static void write_weight(const lf_contention *self, lf_record_activity holder, lf_state state,
                         lf_time waited) {
    lf_record_contention record = {holder, waited};
    record.activity.time = lf_clock_now();
    record.activity.state = (uint8_t)state;
    record.activity.stack = lf_stack_or_unsampled(holder.stack);
    lf_batch_write(self->shared->batch, LF_RECORD_CONTENTION, &record, sizeof record,
                   (lf_bytes){0});
}

/* --- The GIL --- */

static bool waits_for_gil(const lf_shared_thread *thread) {
    return thread->position.state == LF_STATE_GIL_WAIT && lf_thread_was_asleep(thread);
}

/* NULL unless some thread waits for it. Between two holders, the last one is to blame. */
static const lf_shared_thread *find_gil_holder(const lf_shared_state *shared, lf_time *waiters) {
    const lf_shared_thread *waiter = NULL;
    for (size_t i = 0; i < shared->active_count; i++) {
        waiter = waits_for_gil(shared->threads[i]) ? shared->threads[i] : waiter;
        *waiters += waits_for_gil(shared->threads[i]);
    }
    if (!waiter) {
        return NULL;
    }
    lf_address state = lf_py_read_gil(waiter->python).holder;
    state = state ? state : lf_py_read_gil_version().last_holder;
    const lf_shared_thread *holder = lf_thread_with_state(shared, state);
    *waiters -= holder && waits_for_gil(holder); /* it has got the GIL since the poll */
    return *waiters ? holder : NULL;
}

void lf_contention_on_activity(lf_contention *self, const lf_shared_thread *thread,
                               lf_record_activity activity) {
    if (thread->contention->gil_owed && activity.holds_gil && activity.stack != LF_NO_STACK) {
        write_weight(self, activity, LF_STATE_GIL_WAIT, thread->contention->gil_owed);
        thread->contention->gil_owed = 0;
    }
}

/* A holder that runs tells where it is by its own next sample, which costs nothing more. */
static void weigh_gil(lf_contention *self, lf_time elapsed) {
    lf_time waiters = 0;
    const lf_shared_thread *holder = elapsed ? find_gil_holder(self->shared, &waiters) : NULL;
    if (!holder) {
        return;
    }
    holder->contention->gil_owed += waiters * elapsed;
    if (lf_thread_was_asleep(holder) && holder->position.holds_gil) {
        lf_record_activity activity = lf_holder_activity(self, holder);
        activity.holds_gil = true;
        lf_contention_on_activity(self, holder, activity);
    }
}

/* --- Locks --- */

static void write_waited(const lf_contention *self, lf_contended_lock *lock) {
    if (!lock->waited) {
        return;
    }
    write_weight(self, lock->place.activity, LF_STATE_LOCK_WAIT, lock->waited);
    lf_record_evidence evidence = {
        .duration = lock->waited,
        .kind = LF_FINDING_LOCK_CONTENTION,
        .thread = lock->place.activity.thread,
        .stack = lock->place.activity.stack,
        .origin = lock->place.origin,
        .count = lock->most_waiters,
        .arrivals = lock->arrivals,
    };
    lf_bytes operation =
        lock->operation ? lf_scoreboard_value(lf_py_scoreboard, lock->operation) : lf_bytes_of("");
    lf_batch_write_evidence(self->shared->batch, evidence, operation, lf_bytes_of(lock->name));
    lock->waited = 0;
    lock->arrivals = 0;
}

static bool is_same_place(lf_holder_place one, lf_holder_place other) {
    return one.activity.thread == other.activity.thread &&
           one.activity.stack == other.activity.stack &&
           one.activity.labels == other.activity.labels && one.origin == other.origin;
}

static void find_holder(lf_contention *self, lf_contended_lock *lock, lf_time now) {
    lf_holder_place place;
    const lf_shared_thread *holder = lf_holder_find(self, lock, &place);
    lock->holder = holder ? holder->tid : 0;
    if (!holder) {
        lf_time unchanged = lf_time_min(now - lock->changed, LONGEST_SEARCH_PAUSE);
        lock->next_search = lf_contention_is_out_of_time(self) ? 0 : now + unchanged;
        return;
    }
    if (!is_same_place(place, lock->place)) {
        write_waited(self, lock);
    }
    lock->holder_cpu_ns = holder->asleep_cpu_ns;
    lock->has_place = true;
    lock->place = place;
    lock->waited += lock->owed;
    lock->owed = 0;
}

static void weigh_locks(lf_contention *self, lf_time now, lf_time elapsed, lf_time for_newcomers,
                        bool is_asked) {
    uint32_t count = self->locks.rows.count;
    uint32_t first = self->next_lock;
    bool has_time = true;
    self->has_holders = false;
    for (uint32_t i = 0; i < count; i++) {
        lf_contended_lock *lock = lf_contended_lock_at(self, (first + i) % count);
        lf_time newcomers = lf_time_min(lock->newcomers, lock->waiters);
        lock->newcomers = 0;
        lock->owed = !lock->holder && now - lock->changed > LONGEST_HANDOVER ? 0 : lock->owed;
        lock->owed += newcomers * for_newcomers + (lock->waiters - newcomers) * elapsed;
        lock->most_waiters =
            lock->waiters > lock->most_waiters ? lock->waiters : lock->most_waiters;
        if (lock->waiters && has_time && (is_asked || now >= lock->next_search)) {
            find_holder(self, lock, now);
            has_time = !lf_contention_is_out_of_time(self);
            self->next_lock = (first + i + 1) % count;
        }
        self->has_holders = self->has_holders || (lock->waiters && lock->holder);
    }
}

static void weigh(lf_contention *self, lf_time now, bool is_asked) {
    const lf_shared_state *shared = self->shared;
    lf_time elapsed = shared->is_sampling ? now - self->accounted : 0;
    lf_time pause = self->cost_ns * PAUSE_PER_COST / 1000;
    lf_time for_newcomers = lf_time_min(elapsed, NEWCOMER_PERIODS * shared->period + pause);
    self->accounted = now;
    weigh_gil(self, for_newcomers);
    if (!self->locks.rows.count) {
        self->cost_ns = 0;
        self->has_holders = false;
        return;
    }
    int64_t began_ns = lf_this_thread_cpu_ns();
    self->deadline_ns = began_ns + (is_asked ? ASKED_SEARCH_NS : SEARCH_NS);
    weigh_locks(self, now, elapsed, for_newcomers, is_asked);
    if (!is_asked) {
        lf_smooth(&self->cost_ns, lf_this_thread_cpu_ns() - began_ns, COST_SMOOTHING);
    }
    self->next_weighing = now + pause;
}

void lf_contention_on_poll(lf_contention *self) {
    lf_time now = lf_clock_now();
    if (now >= self->next_weighing) {
        weigh(self, now, false);
    }
}

/* --- The end of a batch --- */

/* `lock` is 0 for the GIL. */
static void write_holder(const lf_contention *self, lf_holder_place place, lf_address lock,
                         const char *name) {
    const lf_shared_state *shared = self->shared;
    lf_record_holder record = {place.activity.thread, place.activity.stack, place.origin, 0};
    uint32_t tail[WAITERS_PER_RECORD + LF_LOCK_NAME_SIZE / sizeof(uint32_t)];
    for (size_t i = 0; i < shared->thread_count && record.thread != LF_NO_THREAD; i++) {
        const lf_shared_thread *thread = shared->threads[i];
        if ((lock ? thread->contention->wait.lock == lock : waits_for_gil(thread)) &&
            thread->id != LF_NO_THREAD && (lock || thread->id != record.thread)) {
            tail[record.waiters++] = thread->id;
        }
        if (record.waiters == WAITERS_PER_RECORD ||
            (record.waiters && i + 1 == shared->thread_count)) {
            size_t size = strlen(name);
            memcpy(tail + record.waiters, name, size);
            size += record.waiters * sizeof *tail;
            lf_batch_write_if_roomy(shared->batch, LF_RECORD_HOLDER, &record, sizeof record,
                                    (lf_bytes){(const char *)tail, size});
            record.waiters = 0;
        }
    }
}

static void report_locks(lf_contention *self, lf_time now) {
    bool has_stale = false;
    for (uint32_t i = 0; i < self->locks.rows.count; i++) {
        lf_contended_lock *lock = lf_contended_lock_at(self, i);
        write_waited(self, lock);
        if (lock->waiters && lock->holder && lock->has_place) {
            write_holder(self, lock->place, lock->address, lock->name);
        }
        lock->has_place = false;
        lock->most_waiters = 0;
        lock->operation = lock->waiters ? lock->operation : 0;
        lock->row.mark = lock->waiters || now - lock->changed < KEPT_FOR;
        has_stale = has_stale || !lock->row.mark;
    }
    if (has_stale) {
        lf_table_sweep(&self->locks);
        lf_array_trim(&self->locks.rows);
    }
}

void lf_contention_report(lf_contention *self, bool is_asked) {
    lf_time now = lf_clock_now();
    if (is_asked || self->cost_ns < SEARCH_NS || now >= self->next_weighing) {
        weigh(self, now, is_asked);
    }
    report_locks(self, now);
    lf_time waiters = 0;
    const lf_shared_thread *holder = find_gil_holder(self->shared, &waiters);
    if (holder) {
        write_holder(self, (lf_holder_place){lf_holder_activity(self, holder), LF_NO_STACK}, 0,
                     "GIL");
    }
    if (self->reader && now - self->forgotten > KEPT_FOR) {
        self->forgotten = now;
        memset(self->lockless_waits, 0, sizeof self->lockless_waits);
        lf_py_lock_reader_forget(self->reader);
    }
}

bool lf_contention_is_under_way(const lf_contention *self) {
    return self->has_holders;
}
