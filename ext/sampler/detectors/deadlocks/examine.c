/* Learns what a sleeping thread waits for. */
#include "sampler/detectors/deadlocks/state.h"

#include "base/hash.h"
#include "os/mutex.h"
#include "python/frame_match.h"

bool lf_waiter_has_run(const lf_shared_thread *thread) {
    return lf_cpu_ns_of(thread->tid) != thread->deadlocks->waiter->cpu_ns;
}

void lf_deadlocks_on_wait(const lf_shared_thread *thread, const lf_kernel_wait *wait,
                          const lf_stack *stack) {
    thread->deadlocks->has_timeout = wait->futex && !wait->is_endless;
    thread->deadlocks->has_left = false;
    thread->deadlocks->condition_line = 0;
    const lf_stack_frame *frame = lf_stack_python_frame(stack, 0);
    if (wait->is_endless && lf_frame_is(frame, "/threading.py", "wait")) {
        thread->deadlocks->condition_line =
            lf_hash_bytes((uint64_t)frame->line, frame->file.data, frame->file.size) | 1;
    }
}

bool lf_waiter_examine(lf_deadlocks *deadlocks, const lf_shared_thread *thread,
                       lf_py_lock_reader *reader) {
    /* Among thousands of threads, the sampler can take seconds to notice that one has run. */
    thread->deadlocks->has_left = !lf_thread_is_still_asleep(thread);
    if (thread->deadlocks->has_left) {
        return true;
    }
    lf_lock_waiter found = {
        .cpu_ns = thread->asleep_cpu_ns,
        .since = thread->position.time,
        .holds_gil = thread->position.holds_gil,
    };
    lf_kernel_wait wait = lf_kernel_read_wait(thread->tid);
    if (wait.is_endless) {
        found.wait = lf_py_read_wait(reader, thread->python, wait.futex);
        if (!found.wait.kind && lf_mutex_owner(wait.futex)) {
            found.wait.lock = wait.futex;
        }
    }
    const lf_py_held_locks *held =
        found.wait.lock ? lf_py_read_held_locks(reader, thread->python, found.wait, true) : NULL;
    if (!lf_thread_is_still_asleep(thread)) {
        return true;
    }
    if (thread->deadlocks->condition_line && wait.is_endless && !found.wait.lock) {
        deadlocks->harmless_line = thread->deadlocks->condition_line;
    }
    found.held_count = held ? held->count : 0;
    size_t held_size = found.held_count * sizeof(lf_py_held_lock);
    thread->deadlocks->waiter = lf_alloc(deadlocks->shared->budget, sizeof found + held_size);
    if (!thread->deadlocks->waiter) {
        return false;
    }
    *thread->deadlocks->waiter = found;
    if (held) {
        memcpy(thread->deadlocks->waiter->held, held->locks, held_size);
    }
    return true;
}
