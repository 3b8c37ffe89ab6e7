/* Learns what a sleeping thread waits for. */
#include "sampler/detectors/deadlocks/state.h"

#include "base/hash.h"
#include "base/thread.h"
#include "os/mutex.h"
#include "python/frame_match.h"

static bool clock_reads(const lf_thread_view *thread, int64_t cpu_ns) {
    return lf_thread_read_clock(lf_thread_clock(thread->tid)) == cpu_ns;
}

bool lf_waiter_has_run(const lf_thread_view *thread) {
    return !clock_reads(thread, thread->deadlocks->waiter->cpu_ns);
}

void lf_deadlocks_see(const lf_thread_view *thread, const lf_kernel_wait *wait,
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

bool lf_waiter_examine(lf_deadlocks *deadlocks, const lf_thread_view *thread,
                       lf_py_lock_reader *reader) {
    /* Among thousands of threads, the sampler can take seconds to notice that one has run. */
    thread->deadlocks->has_left = !clock_reads(thread, thread->asleep_cpu_ns);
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
        found.mutex = !found.wait.kind && lf_mutex_owner(wait.futex) ? wait.futex : 0;
    }
    const lf_py_held_locks *held =
        lf_waiter_is_blocked(&found)
            ? lf_py_read_held_locks(reader, thread->python, found.wait, true)
            : NULL;
    if (!clock_reads(thread, found.cpu_ns)) {
        return true;
    }
    if (thread->deadlocks->condition_line && wait.is_endless && !lf_waiter_is_blocked(&found)) {
        deadlocks->harmless_line = thread->deadlocks->condition_line;
    }
    found.held_count = held ? held->count : 0;
    size_t held_size = found.held_count * sizeof(lf_py_held_lock);
    thread->deadlocks->waiter = lf_alloc(deadlocks->view->budget, sizeof found + held_size);
    if (!thread->deadlocks->waiter) {
        return false;
    }
    *thread->deadlocks->waiter = found;
    if (held) {
        memcpy(thread->deadlocks->waiter->held, held->locks, held_size);
    }
    return true;
}

const lf_thread_view *lf_waiter_owner(const lf_deadlocks *deadlocks, const lf_lock_waiter *waiter) {
    int tid = waiter->mutex ? lf_mutex_owner(waiter->mutex)
                            : lf_kernel_tid_of_pthread(lf_read_pointer(waiter->wait.owner));
    return tid ? deadlocks->view->find_thread(deadlocks->view, tid) : NULL;
}
