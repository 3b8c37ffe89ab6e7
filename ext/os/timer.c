#include "os/timer.h"

#include "base/kernel.h"
#include "base/thread.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Raw system calls: older C libraries allocate for a timer, and keep these in librt. */

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

static atomic_bool forbidden;

void lf_timer_prepare(void) {
    forbidden = !lf_kernel_lets_us_try(SYS_timer_create);
}

/* The two lowest bits of a CPU clock's id choose its kind, and 0 is user plus system ticks. */
clockid_t lf_timer_tick_clock(int tid) {
    return lf_thread_clock(tid) & ~3;
}

lf_timer lf_timer_new(clockid_t clock, int tid, uintptr_t token) {
    if (forbidden) {
        return LF_NO_TIMER;
    }
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = LF_SIGNAL,
        .sigev_value.sival_ptr = (void *)token,
    };
    event.sigev_notify_thread_id = tid;
    lf_timer timer = LF_NO_TIMER;
    return syscall(SYS_timer_create, clock, &event, &timer) ? LF_NO_TIMER : timer;
}

static struct timespec duration(lf_time time) {
    return (struct timespec){time / LF_SECOND, time % LF_SECOND * 1000};
}

void lf_timer_arm(lf_timer timer, lf_time first, lf_time interval) {
    struct itimerspec setting = {.it_value = duration(first), .it_interval = duration(interval)};
    syscall(SYS_timer_settime, timer, 0, &setting, NULL);
}

void lf_timer_free(lf_timer timer) {
    if (timer != LF_NO_TIMER) {
        syscall(SYS_timer_delete, timer);
    }
}

lf_time lf_timer_tick(void) {
    struct timespec step = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &step);
    /* gVisor claims a nanosecond, and moves its CPU clocks every 10 ms. */
    return step.tv_nsec >= 100000 ? step.tv_nsec / 1000 : 10 * LF_MILLISECOND;
}

bool lf_timer_has_coarse_clocks(void) {
    /* A system call takes longer than any fine clock's step, and a tick cannot fall in each. */
    int still = 0;
    for (int tries = 0; tries < 4; tries++) {
        int64_t before_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
        still += lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) == before_ns;
    }
    return still > 2;
}

/* The versions from which each architecture builds with CONFIG_POSIX_CPU_TIMERS_TASK_WORK. */
bool lf_timer_spares_waits(void) {
#if defined(__x86_64__)
    return lf_kernel_is_at_least(5, 10);
#elif defined(__aarch64__)
    return lf_kernel_is_at_least(5, 16);
#else
    return false;
#endif
}
