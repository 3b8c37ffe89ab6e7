#include "base/kernel.h"

#include "base/budget.h"
#include "base/file.h"

#include <limits.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

bool lf_kernel_is_at_least(long major, long minor) {
    struct utsname names;
    if (uname(&names)) {
        return false;
    }
    char *rest = NULL;
    long our_major = strtol(names.release, &rest, 10);
    long our_minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return our_major > major || (our_major == major && our_minor >= minor);
}

static int try_call(void *call) {
    /* With a limit of 1, not even a program that collects cores is started. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1})) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    }
    syscall(*(const long *)call, -1L, -1L, -1L, -1L, -1L, -1L);
    return 0;
}

static bool child_survives(long call) {
    enum { STACK_SIZE = 64 << 10 };
    char *stack = malloc(STACK_SIZE);
    if (!stack) {
        return false;
    }
    /* Sharing our memory is much cheaper, but before 5.16 a crash kills all who share it. With no
     * exit signal, the child is hidden from the host's SIGCHLD handler and wait(). */
    int flags = lf_kernel_is_at_least(5, 16) ? CLONE_VM | CLONE_VFORK : 0;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int child = clone(try_call, stack + STACK_SIZE, flags, &call);
    int status = -1;
    if (child > 0) {
        waitpid(child, &status, __WCLONE);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(stack);
    return status == 0;
}

/* 0 if the kernel does not say, as before 5.9. */
static uint64_t count_filters(void) {
    return strtoull(lf_file_find_field("/proc/thread-self/status", "Seccomp_filters:").value, NULL,
                    10);
}

bool lf_kernel_lets_us_try(long call) {
    if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_FILTER) {
        return true;
    }
    /* Filters are only ever added. So a forked worker need not try again what its parent has. */
    enum { REMEMBERED = 8 };
    static _Atomic uint64_t passed[REMEMBERED];
    static atomic_uint next;
    uint64_t filters = count_filters();
    uint64_t trial = filters << 32 | (uint64_t)call;
    for (size_t i = 0; filters && i < REMEMBERED; i++) {
        if (passed[i] == trial) {
            return true;
        }
    }
    bool survives = child_survives(call);
    if (survives) {
        passed[next++ % REMEMBERED] = trial;
    }
    return survives;
}

bool lf_kernel_own_descriptors(void) {
    /* A sanitizer follows descriptors by their numbers, and needs stderr for its reports. */
    const long unshare_first = 2;
    return !lf_is_sanitized() && syscall(LF_CLOSE_RANGE, 0L, (long)UINT_MAX, unshare_first) == 0;
}

void lf_kernel_take_short_slices(void) {
    /* The kernel's first version of it. Older C libraries have none. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (!syscall(SYS_sched_getattr, 0L, &attributes, sizeof attributes, 0L) &&
        attributes.policy == SCHED_OTHER) {
        attributes.runtime_ns = 100000; /* the shortest there is */
        syscall(SYS_sched_setattr, 0L, &attributes, 0L);
    }
}
