/* Measures a stall's time without a CPU. A thread's time off the CPU is either that or sleep, and
 * the kernel's count of its time in the run queue tells which. */
#include "sampler/detectors/stalls/cpu_wait.h"

#include "base/thread.h"
#include "os/thread_info.h"
#include "sampler/detectors/stalls/state.h"

/* Less than this is not worth asking the kernel about. */
#define NEGLIGIBLE LF_MILLISECOND

/* A sleeper's clock stands still also once it is woken and waits for a CPU. The kernel is asked
 * which it is only this far into a stall, or a hang would cost a system call at each poll. */
#define WAKING_ASKED_FOR (2 * LF_SECOND)

static lf_state state_of(const lf_shared_thread *thread) {
    return thread->stalls->waits_for_new_thread ? LF_STATE_GIL_WAIT : thread->position.state;
}

void lf_cpu_wait_begin(const lf_shared_thread *thread, lf_stall_timer *stall, lf_time time,
                       int64_t cpu_ns) {
    stall->measured_state = state_of(thread);
    stall->measured = time;
    stall->cpu_ns = cpu_ns;
}

/* The kernel counts a wait for a CPU only when it ends, so one that goes on shows only thus. */
static bool is_queued(const lf_shared_thread *thread, int64_t cpu_ns) {
    return lf_thread_read_clock(lf_thread_clock(thread->tid)) == cpu_ns &&
           lf_kernel_read_wait(thread->tid).state == LF_STATE_RUNNING;
}

static lf_time time_queued(const lf_shared_thread *thread, const lf_stall_timer *stall,
                           int64_t cpu_ns, lf_time off_cpu) {
    bool was_asleep = cpu_ns == thread->asleep_cpu_ns;
    if (was_asleep && cpu_ns == stall->cpu_ns) {
        bool is_young = stall->measured - stall->first < WAKING_ASKED_FOR;
        return is_young && is_queued(thread, cpu_ns) ? off_cpu : 0;
    }
    lf_time before = thread->stalls->queued;
    thread->stalls->queued = lf_kernel_read_schedule(thread->tid).queued;
    return !was_asleep && is_queued(thread, cpu_ns) ? off_cpu : thread->stalls->queued - before;
}

void lf_cpu_wait_measure(const lf_shared_thread *thread, lf_stall_timer *stall) {
    int64_t cpu_ns = lf_thread_read_clock(lf_thread_clock(thread->tid));
    lf_time now = lf_clock_now();
    lf_time off_cpu = now - stall->measured - (cpu_ns - stall->cpu_ns) / 1000;
    if (!stall->measured || cpu_ns < stall->cpu_ns || off_cpu < NEGLIGIBLE) {
        return;
    }
    lf_stall_interval interval = {
        .passed = now - stall->measured,
        .ran = (cpu_ns - stall->cpu_ns) / 1000,
        .queued = time_queued(thread, stall, cpu_ns, off_cpu),
        .began = stall->measured_state,
        .ended = state_of(thread),
    };
    /* The process's clock costs by the thread. */
    int64_t others_ns = lf_interval_waits_for_gil(interval)
                            ? lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns
                            : 0;
    interval.others_ran = others_ns && stall->others_ns ? (others_ns - stall->others_ns) / 1000 : 0;
    stall->cpu_wait += lf_interval_cpu_wait(interval);
    stall->others_ns = others_ns;
    lf_cpu_wait_begin(thread, stall, now, cpu_ns);
}
