/* How much of a stall was no fault of its code: the thread was ready, and the machine or a quota
 * gave it no CPU. Its time off the CPU is either that or sleep, and the kernel's count of its time
 * in the run queue tells which. */
#include "sampler/detectors/stalls/state.h"

#include "base/thread.h"
#include "os/thread_info.h"

/* Less than this is not worth asking the kernel about. */
#define NEGLIGIBLE LF_MILLISECOND

void lf_cpu_wait_begin(lf_stall_timer *stall, lf_time time, int64_t cpu_ns) {
    stall->measured = time;
    stall->cpu_ns = cpu_ns;
}

static lf_time time_queued(const lf_thread_view *thread, const lf_stall_timer *stall,
                           int64_t cpu_ns, lf_time off_cpu) {
    bool has_run = cpu_ns != stall->cpu_ns;
    if (!has_run && cpu_ns == thread->asleep_cpu_ns) {
        return 0;
    }
    lf_time before = thread->stalls->queued;
    thread->stalls->queued = lf_kernel_read_schedule(thread->tid).queued;
    /* The kernel counts a wait only when it ends. */
    bool is_queued = cpu_ns != thread->asleep_cpu_ns &&
                     lf_thread_read_clock(lf_thread_clock(thread->tid)) == cpu_ns &&
                     lf_kernel_read_wait(thread->tid).state == LF_STATE_RUNNING;
    return is_queued ? off_cpu : lf_time_clamp(thread->stalls->queued - before, 0, off_cpu);
}

void lf_cpu_wait_measure(const lf_thread_view *thread, lf_stall_timer *stall) {
    int64_t cpu_ns = lf_thread_read_clock(lf_thread_clock(thread->tid));
    lf_time now = lf_clock_now();
    lf_time off_cpu = now - stall->measured - (cpu_ns - stall->cpu_ns) / 1000;
    if (!stall->measured || cpu_ns < stall->cpu_ns || off_cpu < NEGLIGIBLE) {
        return;
    }
    /* A wait for the GIL is one for a CPU, for as long as the holder has none. */
    bool waits_for_gil = thread->position.state == LF_STATE_GIL_WAIT;
    int64_t process_ns = waits_for_gil ? lf_thread_read_clock(CLOCK_PROCESS_CPUTIME_ID) : 0;
    if (waits_for_gil) {
        lf_time ran = stall->process_ns ? (process_ns - stall->process_ns) / 1000 : 0;
        stall->cpu_wait += lf_time_clamp(now - stall->measured - ran, 0, off_cpu);
    } else {
        stall->cpu_wait += time_queued(thread, stall, cpu_ns, off_cpu);
    }
    stall->process_ns = process_ns;
    lf_cpu_wait_begin(stall, now, cpu_ns);
}
