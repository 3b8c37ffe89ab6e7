/* What the kernel says about one of this process's threads. Any thread; not the signal handler. */
#ifndef LF_OS_THREAD_INFO_H
#define LF_OS_THREAD_INFO_H

#include "model/record.h"
#include "os/safe_read.h"

typedef struct {
    lf_state state;   /* LF_STATE_RUNNING also when it waits for a CPU; never LF_STATE_GIL_WAIT */
    lf_address futex; /* what a LF_STATE_LOCK_WAIT waits on, or 0 */
    bool in_epoll;
    bool is_endless;          /* a wait on that futex, with no timeout */
    lf_address stack_pointer; /* these two are 0 if the kernel does not say */
    lf_address instruction;
} lf_kernel_wait;

lf_kernel_wait lf_kernel_read_wait(int tid);

/* Opening a thread's file costs more than reading it. So while this is on, some stay open. It is
 * for a thread that has a descriptor table of its own, and is the only one to call these functions
 * until it turns this off again and ends. */
void lf_kernel_keep_thread_files(bool keep);

/* The meaning of the text of a /proc/PID/task/TID/syscall. */
lf_kernel_wait lf_kernel_parse_wait(const char *text);

/* Over the thread's life; zeros if the kernel does not count them. */
typedef struct {
    lf_time queued; /* waiting for a CPU */
    int64_t turns;  /* times that it got a CPU */
} lf_kernel_schedule;

lf_kernel_schedule lf_kernel_read_schedule(int tid);

/* How long ago a thread that waits for a CPU last had one; negative if the kernel does not say.
 * `own_tid` is the caller's. */
lf_time lf_kernel_time_off_cpu(int tid, int own_tid);

/* The calling thread's time in the run queue, for when it is about to exit and its file with it.
 * To spare the read, it is 0 for a thread that has never been preempted. */
lf_time lf_kernel_own_time_queued(int tid);

bool lf_kernel_thread_blocks_signal(int tid, int signal);

/* The kernel's name for the thread. Returns its size, or 0. */
size_t lf_kernel_thread_name(int tid, char *name, size_t capacity);

/* All the threads of the process; their number is 0 if the kernel does not say. */
size_t lf_kernel_count_threads(void);
void lf_kernel_list_threads(void (*visit)(void *context, int tid), void *context);

/* The kernel's id for a pthread_t, which may be that of a thread that is long gone; or 0. */
int lf_kernel_tid_of_pthread(lf_address pthread);

#endif
