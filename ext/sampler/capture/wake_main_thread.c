#include "sampler/capture/wake_main_thread.h"

#include "os/thread_info.h"
#include "os/timer.h"
#include "python/gil.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Longer than two checks are ever apart. */
#define LATELY (2 * LF_SECOND)

/* One wake-up is enough for a host's signal, but its next signal can come before a check has seen
 * the first handled. */
enum { MAX_SENT = 3 };

void lf_main_waker_check(lf_main_waker *self, const lf_shared_state *shared) {
    lf_address main_thread = lf_py_thread_with_pending_signal();
    if (!main_thread) {
        self->main_ns = 0;
        self->sent = 0;
        return;
    }
    if (self->sent == MAX_SENT || lf_clock_now() - self->last_cause > LATELY) {
        return;
    }
    int tid = lf_kernel_tid_of_pthread(main_thread);
    int64_t before_ns = self->main_ns;
    self->main_ns = tid > 0 ? lf_cpu_ns_of(tid) : 0;
    if (before_ns <= 0 || before_ns != self->main_ns) {
        return;
    }
    /* A thread that waits for a CPU or the GIL will come to the signal by itself. */
    lf_kernel_wait wait = lf_kernel_read_wait(tid);
    const lf_shared_thread *thread = shared->find_thread(shared, tid);
    bool wants_gil = thread && wait.futex && lf_py_is_in_gil(thread->python, wait.futex);
    if (wait.state != LF_STATE_RUNNING && !wants_gil &&
        !lf_kernel_thread_blocks_signal(tid, LF_SIGNAL)) {
        self->sent++;
        syscall(SYS_tgkill, getpid(), tid, LF_SIGNAL);
    }
}
