#include "os/perf.h"

#include "base/file.h"
#include "base/kernel.h"
#include "os/safe_read.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <ucontext.h>

/* For the files in /proc, and those of native frames. */
enum { SPARE_DESCRIPTORS = 48 };

static int open_clock(int tid, int64_t period_ns) {
    struct perf_event_attr wanted = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER0,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &wanted, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

lf_perf_support lf_perf_try(void) {
    if (!lf_kernel_lets_us_try(SYS_perf_event_open)) {
        return LF_PERF_DENIED;
    }
    int perf = open_clock(0, 1000000);
    int error = perf < 0 ? errno : 0;
    lf_file_close(perf);
    if (!error || error == EMFILE || error == ENFILE) {
        return LF_PERF_WORKS;
    }
    return error == EACCES || error == EPERM ? LF_PERF_DENIED : LF_PERF_MISSING;
}

int lf_perf_open(int tid, int64_t period_ns) {
    int perf = open_clock(tid, period_ns);
    struct rlimit limit;
    struct f_owner_ex owner = {F_OWNER_TID, tid};
    /* In this order: until it is told otherwise it sends SIGIO, which kills. */
    if (perf < 0 || getrlimit(RLIMIT_NOFILE, &limit) ||
        (rlim_t)perf + SPARE_DESCRIPTORS > limit.rlim_cur ||
        syscall(SYS_fcntl, perf, F_SETSIG, (long)LF_SIGNAL) ||
        syscall(SYS_fcntl, perf, F_SETOWN_EX, &owner) ||
        syscall(SYS_fcntl, perf, F_SETFL, (long)O_ASYNC) ||
        syscall(SYS_ioctl, perf, PERF_EVENT_IOC_ENABLE, 0L)) {
        lf_file_close(perf);
        return LF_NO_PERF;
    }
    return perf;
}

void lf_perf_set_period(int perf, int64_t period_ns) {
    syscall(SYS_ioctl, perf, PERF_EVENT_IOC_PERIOD, &period_ns);
}

void lf_perf_close(int perf) {
    lf_file_close(perf);
}

bool lf_perf_sent(const siginfo_t *info) {
    return info->si_code == POLL_IN; /* urgent data on a socket comes as SI_KERNEL */
}

bool lf_perf_is_blind_to(const void *context) {
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    /* `syscall` leaves its return address in rcx. */
    return machine->gregs[REG_RCX] == machine->gregs[REG_RIP];
#elif defined(__aarch64__)
    const uint32_t svc = 0xd4000001;
    uint32_t before = 0;
    return lf_read(&before, machine->pc - sizeof before, sizeof before) && before == svc;
#else
    (void)machine;
    return false;
#endif
}
