/* Tells what a thread on a futex waits for, and counts the waiters of each lock. */
#include "sampler/detectors/contention/state.h"

#include "base/hash.h"
#include "os/mutex.h"
#include "python/frame_match.h"
#include "python/layout.h"

static const char threading[] = "/threading.py";

/* Reading a frame's slots takes dozens of system calls, so a wait that was for no lock is
 * remembered. Each call of Condition.wait has a futex of its own, and there the line tells all. */
static lf_py_wait read_wait(lf_contention *self, const lf_shared_thread *thread, lf_address futex,
                            int64_t cpu_ns, const lf_stack_frame *frame) {
    uint64_t hash = lf_hash_word(lf_frame_is(frame, threading, "wait") ? 0 : futex,
                                 (uint64_t)frame->first_line << 32 | (uint32_t)frame->line);
    uint64_t *known = &self->lockless_waits[hash % LF_KNOWN_WAITS];
    if (*known == hash) {
        return (lf_py_wait){0};
    }
    lf_py_wait wait = lf_py_read_wait(self->reader, thread->python, futex);
    if (!wait.kind && lf_cpu_ns_of(thread->tid) == cpu_ns) {
        *known = hash;
    }
    return wait;
}

/* For a wait that is not for a lock. A SimpleQueue is native, and known only by who calls it. */
static lf_futex_use use_by_frames(const lf_stack *stack) {
    const lf_stack_frame *frame = lf_stack_python_frame(stack, 0);
    if (lf_frame_is(frame, threading, "wait")) {
        return lf_frame_is(lf_stack_python_frame(stack, 1), threading, "") ? LF_FUTEX_OF_SIGNAL
                                                                           : LF_FUTEX_OF_QUEUE;
    }
    bool takes_work = !frame || lf_frame_is(frame, "/concurrent/futures/thread.py", "_worker") ||
                      lf_frame_is(frame, "/multiprocessing/synchronize.py", "") ||
                      lf_frame_is(frame, "/multiprocessing/queues.py", "") ||
                      lf_frame_is(frame, "/multiprocessing/pool.py", "");
    return takes_work ? LF_FUTEX_OF_QUEUE : LF_FUTEX_OF_LIBRARY;
}

static void count_waiter(lf_contention *self, lf_py_wait wait, const lf_labels *labels) {
    bool may_add = lf_has_spare_memory(self->shared, 0);
    lf_contended_lock *lock =
        lf_table_get(&self->locks, lf_table_intern_if(&self->locks, &wait.lock, may_add));
    if (!lock) {
        return;
    }
    size_t depth = lf_labels_depth(labels);
    lock->wait = wait;
    lock->waiters++;
    lock->newcomers++;
    lock->arrivals++;
    lock->operation = depth ? labels->calls[depth - 1].name : lock->operation;
    lock->changed = lf_clock_now();
    lock->next_search = 0;
}

void lf_contention_on_futex(lf_contention *self, const lf_shared_thread *thread, lf_address futex,
                            int64_t cpu_ns, const lf_stack *stack) {
    struct lf_thread_contention *own = thread->contention;
    if (own->use) {
        return;
    }
    const lf_stack_frame *frame = lf_stack_python_frame(stack, 0);
    self->reader = self->reader ? self->reader : lf_py_lock_reader_new(self->shared->budget);
    /* Before 3.13, a join takes a Lock. */
    if (!self->reader || !lf_py_can_read(LF_PY_LOCKS) ||
        lf_frame_is(frame, threading, "_wait_for_tstate_lock") ||
        lf_frame_is(frame, threading, "_shutdown")) {
        own->use = LF_FUTEX_OF_SIGNAL;
        return;
    }
    lf_py_wait wait = frame ? read_wait(self, thread, futex, cpu_ns, frame) : (lf_py_wait){0};
    own->use = wait.kind == LF_PY_WAIT_JOIN ? LF_FUTEX_OF_SIGNAL
               : wait.kind                  ? LF_FUTEX_OF_LOCK
                                            : use_by_frames(stack);
    if ((own->use == LF_FUTEX_OF_LIBRARY || !frame) && lf_mutex_owner(futex)) {
        own->use = LF_FUTEX_OF_LOCK;
        wait.lock = futex;
    }
    if (own->use == LF_FUTEX_OF_LOCK) {
        own->wait = wait;
        count_waiter(self, wait, &stack->labels);
    }
}

void lf_contention_on_wake(lf_contention *self, const lf_shared_thread *thread) {
    struct lf_thread_contention *own = thread->contention;
    lf_contended_lock *lock =
        own->wait.lock ? lf_table_get(&self->locks, lf_table_find(&self->locks, &own->wait.lock))
                       : NULL;
    if (lock) {
        lock->waiters -= lock->waiters > 0;
        lock->changed = lf_clock_now();
        lock->next_search = 0;
    }
    own->use = LF_NO_FUTEX;
    own->wait = (lf_py_wait){0};
}
