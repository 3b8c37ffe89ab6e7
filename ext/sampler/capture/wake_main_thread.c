#include "sampler/capture/wake_main_thread.h"

#include "os/thread_info.h"
#include "python/gil.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Longer than two checks are ever apart. */
#define LATELY (2 * LF_SECOND)

/* One is enough for a signal, but the next can come before a check has seen the first handled. */
enum { MAX_NUDGES = 3 };

void lf_wake_main_check(lf_sampler_state *watch) {
    lf_address main_thread = lf_py_thread_owed_a_signal();
    if (!main_thread) {
        watch->nudge.main_ns = 0;
        watch->nudge.sent = 0;
        return;
    }
    if (watch->nudge.sent == MAX_NUDGES || !watch->timers ||
        lf_clock_now() - watch->nudge.cause > LATELY) {
        return;
    }
    int tid = lf_task_of_pthread(main_thread);
    int64_t before_ns = watch->nudge.main_ns;
    watch->nudge.main_ns = tid > 0 ? lf_thread_read_clock(lf_thread_clock(tid)) : 0;
    if (before_ns <= 0 || before_ns != watch->nudge.main_ns) {
        return;
    }
    /* A thread that waits for a CPU or the GIL will come to the signal by itself. */
    lf_task_wait wait = lf_task_read_wait(tid);
    const lf_sampled_thread *thread = lf_thread_table_find(&watch->thread_table, tid);
    bool wants_gil = thread && wait.futex && lf_py_is_in_gil(thread->python, wait.futex);
    if (wait.state != LF_STATE_RUNNING && !wants_gil && !lf_task_blocks_signal(tid, LF_SIGNAL)) {
        watch->nudge.sent++;
        syscall(SYS_tgkill, getpid(), tid, LF_SIGNAL);
    }
}
