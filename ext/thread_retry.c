#include "thread_retry.h"

#include "os/symbol_imports.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

static void (*_Atomic retry_threads)(bool has_reaped);

/* The program's own, which a preloaded library may have replaced. */
static int (*programs_clock_gettime)(clockid_t, struct timespec *);

void lf_thread_retry(bool has_reaped) {
    int error = errno;
    if (retry_threads) {
        retry_threads(has_reaped);
    }
    errno = error;
}

static int hooked_clock_gettime(clockid_t clock, struct timespec *time) {
    lf_thread_retry(false);
    return programs_clock_gettime(clock, time);
}

static int hooked_cond_signal(pthread_cond_t *condition) {
    lf_thread_retry(false);
    return pthread_cond_signal(condition);
}

void lf_thread_retry_install(const void *interpreter, void (*retry)(bool has_reaped)) {
    static const lf_import hooks[] = {
        {"clock_gettime", (lf_function)hooked_clock_gettime},
        {"pthread_cond_signal", (lf_function)hooked_cond_signal},
    };
    if (!retry_threads) {
        retry_threads = retry;
        programs_clock_gettime = dlsym(RTLD_DEFAULT, "clock_gettime");
        lf_imports_redirect(interpreter, hooks, sizeof hooks / sizeof *hooks);
    }
}
