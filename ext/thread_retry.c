#include "thread_retry.h"

#include "os/imports.h"
#include "waitpid_hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

static void (*retry_threads)(bool has_reaped);

/* The program's own, which a preloaded library may have replaced. */
static int (*programs_clock_gettime)(clockid_t, struct timespec *);

static void retry_keeping_errno(bool has_reaped) {
    int error = errno;
    retry_threads(has_reaped);
    errno = error;
}

static int hooked_clock_gettime(clockid_t clock, struct timespec *time) {
    retry_keeping_errno(false);
    return programs_clock_gettime(clock, time);
}

static int hooked_cond_signal(pthread_cond_t *condition) {
    retry_keeping_errno(false);
    return pthread_cond_signal(condition);
}

static pid_t hooked_waitpid(pid_t pid, int *status, int options) {
    pid_t reaped = lf_waitpid_and_note(pid, status, options);
    retry_keeping_errno(reaped > 0);
    return reaped;
}

void lf_thread_retry_install(const void *interpreter, void (*retry)(bool has_reaped)) {
    static const lf_import hooks[] = {
        {"clock_gettime", (lf_function)hooked_clock_gettime},
        {"pthread_cond_signal", (lf_function)hooked_cond_signal},
        {"waitpid", (lf_function)hooked_waitpid},
    };
    if (!retry_threads) {
        retry_threads = retry;
        programs_clock_gettime = dlsym(RTLD_DEFAULT, "clock_gettime");
        lf_imports_redirect(interpreter, hooks, sizeof hooks / sizeof *hooks);
    }
}
