/* Our own threads: every signal blocked, a known stack size, and a join that cannot hang.
 * Not for the signal handler. */
#ifndef LF_BASE_THREAD_H
#define LF_BASE_THREAD_H

#include "base/clock.h"
#include "base/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Starts zeroed. It may be started again after a join, and its CPU time then adds up. */
typedef struct {
    pthread_t handle;
    bool started;
    atomic_bool has_returned;
    atomic_int tid; /* 0 unless it runs */
    int last_tid;
    _Atomic int64_t earlier_cpu_ns;
    const char *name;
    void (*run)(void *);
    void *argument;
} lf_thread;

/* `name` is static, and at most 15 bytes. Does nothing if the thread is already started. */
lf_status lf_thread_start(lf_thread *thread, const char *name, void (*run)(void *), void *argument);

/* Waits until `run` has returned and the kernel no longer counts the thread, as os.fork()'s
 * warning requires. False if that takes over two seconds: the thread is then still started. */
bool lf_thread_join(lf_thread *thread);

/* The same, but false at once if `run` has not returned. */
bool lf_thread_try_join(lf_thread *thread);

/* True if the process surely has more than one thread that is not ours. */
bool lf_thread_host_has_several(void);

/* For a forked child, which has none of ours. */
void lf_thread_forget_all(void);

/* The CPU time of all its runs. Any thread may ask. */
int64_t lf_thread_cpu_ns(const lf_thread *thread);

/* The CPU clock of any thread of this process. */
clockid_t lf_thread_clock(int tid);

/* The reading of a clock, or -1 if its thread is gone. Safe in the signal handler. */
int64_t lf_thread_read_clock(clockid_t clock);

/* False if the lock is not to be had within that time. */
bool lf_lock_within(pthread_mutex_t *lock, int seconds);

/* Initialises a condition whose timed waits take `lf_clock_deadline`. */
void lf_thread_init_condition(pthread_cond_t *condition);

#endif
