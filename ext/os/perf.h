/* A timer on a thread's CPU time that does not depend on the kernel's tick: a task clock of
 * perf_event_open. It fires only in user mode, since a signal raised in the kernel could end a wait
 * with EINTR. Each is a descriptor, so these are for a thread that has a table of its own, except
 * where noted. */
#ifndef LF_OS_PERF_H
#define LF_OS_PERF_H

#include "os/timer.h"

enum { LF_NO_PERF = -1 };

typedef enum {
    LF_PERF_WORKS,
    LF_PERF_DENIED,
    LF_PERF_MISSING,
    LF_PERF_NO_TABLE, /* the thread has no descriptor table of its own */
} lf_perf_support;

/* The answer can change: with the user, a sysctl or a seccomp filter. */
lf_perf_support lf_perf_try(void);

/* Sends the thread LF_SIGNAL after each `period`. LF_NO_PERF if the kernel refuses, or if it would
 * take one of the last descriptors. */
int lf_perf_open(int tid, int64_t period_ns);

/* The period begins anew. */
void lf_perf_set_period(int perf, int64_t period_ns);

void lf_perf_close(int perf);

/* These two are for the signal handler. */
bool lf_perf_sent(const siginfo_t *info);

/* Whether the signal came on the way back from a system call, where a perf timer never fires. */
bool lf_perf_is_blind_to(const void *context);

#endif
