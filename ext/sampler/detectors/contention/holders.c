/* Finds the thread that holds a lock. An RLock and a native mutex name it. For a Lock, the threads'
 * frames are searched; a thread that has not run since its last search is passed over, unless the
 * lock may have been among those found. */
#include "sampler/detectors/contention/state.h"

#include "base/hash.h"
#include "sampler/detectors/lock_owner.h"

enum { MAX_GUESSED_THREADS = 8 };

bool lf_contention_is_out_of_time(const lf_contention *self) {
    return lf_this_thread_cpu_ns() > self->deadline_ns;
}

lf_record_activity lf_holder_activity(const lf_contention *self, const lf_shared_thread *thread) {
    const lf_shared_state *shared = self->shared;
    lf_stack stack;
    lf_stack_result result =
        lf_stack_read(shared->reader, thread->python, LF_THREAD_MOVING, &stack);
    lf_record_activity activity = {
        .thread = thread->id,
        .stack = lf_batch_stack(shared->batch, &stack),
        .labels = lf_batch_labels(shared->batch, &stack.labels),
    };
    /* A stack that cannot be read is best told by the thread itself. */
    if (result == LF_STACK_UNREADABLE && thread->position_seen > lf_batch_began(shared->batch)) {
        activity.stack = thread->position.stack;
        activity.labels = thread->position.labels;
    }
    return activity;
}

static uint64_t filter_bit(lf_address lock) {
    return (uint64_t)1 << lf_hash_word(0, lock) % 64;
}

/* The thread's hold on the lock, or NULL. It lasts until the reader's next use. */
static const lf_py_held_lock *search(lf_contention *self, const lf_shared_thread *thread,
                                     lf_address lock, bool guesses) {
    struct lf_thread_contention *own = thread->contention;
    const lf_py_held_locks *held =
        lf_py_read_held_locks(self->reader, thread->python, own->wait, guesses);
    own->searched_cpu_ns = thread->asleep_cpu_ns;
    own->may_hold_more = held->calls_acquire && !guesses;
    own->held_filter = 0;
    for (size_t i = 0; i < held->count; i++) {
        own->held_filter |= filter_bit(held->locks[i].lock);
    }
    const lf_py_held_lock *found = lf_py_find_held(held->locks, held->count, lock);
    return found && found->kind != LF_PY_HELD_UNTIL_EXIT ? found : NULL;
}

static const lf_py_held_lock *hold_of(lf_contention *self, const lf_shared_thread *thread,
                                      lf_address lock) {
    return lf_py_read_hold(self->reader, thread->python, thread->contention->wait, lock);
}

static bool may_hold(const lf_shared_thread *thread, lf_address lock) {
    const struct lf_thread_contention *own = thread->contention;
    bool is_unchanged = thread->asleep_cpu_ns > 0 && thread->asleep_cpu_ns == own->searched_cpu_ns;
    return thread->python.state && own->wait.lock != lock &&
           (!is_unchanged || own->held_filter & filter_bit(lock));
}

/* After a search of all threads. A guess counts only if just one thread may hold the lock. */
static const lf_shared_thread *guess_holder(lf_contention *self, lf_address lock) {
    const lf_shared_thread *guess = NULL;
    int searches = MAX_GUESSED_THREADS;
    for (size_t i = 0; i < self->shared->thread_count; i++) {
        const lf_shared_thread *thread = self->shared->threads[i];
        if (!thread->contention->may_hold_more || thread->contention->wait.lock == lock) {
            continue;
        }
        bool holds = searches-- > 0 && search(self, thread, lock, true);
        if (searches < 0 || (holds && guess)) {
            return NULL;
        }
        guess = holds ? thread : guess;
    }
    return guess;
}

/* A thread in a `with` block on the lock is known to be its holder. */
static const lf_shared_thread *search_all(lf_contention *self, lf_address lock) {
    for (size_t i = 0; i < self->shared->thread_count; i++) {
        const lf_shared_thread *thread = self->shared->threads[i];
        if (!may_hold(thread, lock)) {
            continue;
        }
        if (search(self, thread, lock, false)) {
            return thread;
        }
        if (lf_contention_is_out_of_time(self)) {
            return NULL;
        }
    }
    return guess_holder(self, lock);
}

static bool has_stayed(const lf_contended_lock *lock, const lf_shared_thread *holder) {
    return holder && lock->has_place && lf_thread_was_asleep(holder) &&
           holder->asleep_cpu_ns == lock->holder_cpu_ns;
}

const lf_shared_thread *lf_holder_find(lf_contention *self, lf_contended_lock *lock,
                                       lf_holder_place *place) {
    const lf_shared_state *shared = self->shared;
    const lf_shared_thread *holder =
        lock->holder ? shared->find_thread(shared, lock->holder) : NULL;
    if (has_stayed(lock, holder)) {
        *place = lock->place;
        return holder;
    }
    bool is_ownerless = lock->wait.kind == LF_PY_WAIT_LOCK;
    /* Most often the last holder still has it. */
    const lf_py_held_lock *held = is_ownerless && holder && may_hold(holder, lock->address)
                                      ? hold_of(self, holder, lock->address)
                                      : NULL;
    if (!held) {
        holder = is_ownerless ? search_all(self, lock->address) : lf_lock_owner(shared, lock->wait);
        held = holder && lock->wait.kind ? hold_of(self, holder, lock->address) : NULL;
    }
    if (!holder || (is_ownerless && !held)) {
        return NULL;
    }
    *place = (lf_holder_place){lf_holder_activity(self, holder), LF_NO_STACK};
    lf_stack origin;
    if (held && lf_py_held_lock_origin(self->reader, held, shared->reader, &origin)) {
        place->origin = lf_batch_stack(shared->batch, &origin);
    }
    if (!lock->is_named) {
        lf_py_lock_name(self->reader, lock->address, held, lock->name);
        lock->is_named = held != NULL;
    }
    /* A holder that runs may have let go before its stack was read. */
    bool still_holds = lf_thread_is_still_asleep(holder) ||
                       (is_ownerless ? hold_of(self, holder, lock->address) != NULL
                                     : lf_lock_owner(shared, lock->wait) == holder);
    return still_holds ? holder : NULL;
}
