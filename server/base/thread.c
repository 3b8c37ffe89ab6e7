#include "base/thread.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* cJSON recurses as deep as its input is nested, and the host's default may be far smaller. */
enum { STACK_SIZE = 1 << 20, JOIN_SECONDS = 2 };

static atomic_uint started_count;

clockid_t lf_thread_clock(int tid) {
    /* The kernel's encoding: the inverted id, then "per thread" (4) and "scheduler time" (2). */
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

int64_t lf_thread_read_clock(clockid_t clock) {
    struct timespec used;
    return clock_gettime(clock, &used) ? -1 : used.tv_sec * (int64_t)1000000000 + used.tv_nsec;
}

static void *enter(void *argument) {
    lf_thread *thread = argument;
    thread->last_tid = (int)syscall(SYS_gettid);
    thread->tid = thread->last_tid;
    prctl(PR_SET_NAME, thread->name);
    thread->run(thread->argument);
    thread->tid = 0;
    thread->earlier_cpu_ns += lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
    thread->has_returned = true;
    return NULL;
}

/* glibc reserves 64 MiB of address space for each thread that calls malloc, and has no way to keep
 * just ours from it. That costs nothing, unless address space is limited: then all threads share
 * the arenas that exist. */
static void spare_address_space(void) {
#ifdef M_ARENA_MAX
    struct rlimit limit;
    if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY) {
        mallopt(M_ARENA_MAX, 1);
    }
#endif
}

lf_status lf_thread_start(lf_thread *thread, const char *name, void (*run)(void *),
                          void *argument) {
    if (thread->started) {
        return LF_OK;
    }
    spare_address_space();
    thread->has_returned = false;
    thread->name = name;
    thread->run = run;
    thread->argument = argument;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread->handle, &attributes, enter, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);

    thread->started = !error;
    started_count += !error;
    errno = error;
    return error ? LF_SYSTEM : LF_OK;
}

static struct timespec realtime_after(int seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return deadline;
}

bool lf_thread_join(lf_thread *thread) {
    if (!thread->started) {
        return true;
    }
    lf_time give_up = lf_clock_now() + JOIN_SECONDS * LF_SECOND;
    struct timespec deadline = realtime_after(JOIN_SECONDS);
    if (pthread_timedjoin_np(thread->handle, NULL, &deadline)) {
        return false;
    }
    thread->started = false;
    started_count--;
    /* A join returns a moment before the kernel takes the thread out of the process. */
    while (syscall(SYS_tgkill, getpid(), thread->last_tid, 0) == 0 && lf_clock_now() < give_up) {
        nanosleep(&(struct timespec){.tv_nsec = 10000}, NULL);
    }
    return true;
}

bool lf_thread_try_join(lf_thread *thread) {
    return !thread->started || (thread->has_returned && lf_thread_join(thread));
}

bool lf_thread_host_has_several(void) {
    /* A folder has two links, and one more for each folder in it. */
    struct stat tasks;
    return !stat("/proc/self/task", &tasks) && tasks.st_nlink > 2 + started_count + 1;
}

void lf_thread_forget_all(void) {
    started_count = 0;
}

int64_t lf_thread_cpu_ns(const lf_thread *thread) {
    int64_t earlier = thread->earlier_cpu_ns;
    int tid = thread->tid;
    int64_t current = tid ? lf_thread_read_clock(lf_thread_clock(tid)) : 0;
    return earlier + (current > 0 ? current : 0);
}

bool lf_lock_within(pthread_mutex_t *lock, int seconds) {
    struct timespec deadline = realtime_after(seconds);
    return pthread_mutex_timedlock(lock, &deadline) == 0;
}

void lf_thread_init_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}
