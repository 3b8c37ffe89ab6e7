#include "os/alarm.h"

#include <sys/syscall.h>
#include <unistd.h>

lf_timer lf_alarm_new(void) {
    return lf_timer_new(CLOCK_MONOTONIC, (int)syscall(SYS_gettid), 0);
}

void lf_alarm_set(lf_timer alarm, lf_time time) {
    struct itimerspec setting = {.it_value = lf_clock_deadline(time)};
    syscall(SYS_timer_settime, alarm, TIMER_ABSTIME, &setting, NULL);
}

void lf_alarm_ring(int tid) {
    syscall(SYS_tgkill, getpid(), tid, LF_SIGNAL);
}

bool lf_alarm_sleep(lf_time longest) {
    /* Raw, since the C library hides that a signal came from tgkill. */
    uint64_t wanted = (uint64_t)1 << (LF_SIGNAL - 1);
    struct timespec limit = {longest / LF_SECOND, longest % LF_SECOND * 1000};
    siginfo_t info = {0};
    if (syscall(SYS_rt_sigtimedwait, &wanted, &info, &limit, sizeof wanted) != LF_SIGNAL ||
        info.si_code == SI_TKILL || (info.si_code == SI_TIMER && !info.si_value.sival_ptr)) {
        return true;
    }
    /* It is the host's, unless it has no sender: ours lose theirs when the signal queue is full. */
    if (info.si_code != SI_USER || info.si_pid) {
        kill(getpid(), LF_SIGNAL);
    }
    return false;
}
