/* Work that may block for ever, such as a write to a hung disk, on a thread that lasts only as long
 * as the work. On the server thread, or while it is paused.
 *
 * A fork may find the thread still there, so the work takes no lock and allocates nothing.
 * A SIGPIPE or SIGXFSZ that it causes stays pending on that thread, and ends with it. */
#ifndef LF_BASE_IO_JOB_H
#define LF_BASE_IO_JOB_H

#include "base/poll_set.h"
#include "base/thread.h"

/* Starts zeroed. */
typedef struct {
    lf_thread thread;
    lf_time started_at;
    void (*work)(void *);
    void *argument;
} lf_io_job;

/* The last one must be over. `name` is as for a thread. False: see errno. */
bool lf_io_job_start(lf_io_job *io_job, const char *name, void (*work)(void *), void *argument);

/* Likewise, for work that needs none of the host's descriptors. Where the kernel allows it, the
 * thread has a table of its own, so that a fork at any instant inherits none of its files. */
bool lf_io_job_start_unshared(lf_io_job *io_job, const char *name, void (*work)(void *),
                              void *argument);

/* True if none is under way: the thread is then joined, and what it wrote may be read. */
bool lf_io_job_is_over(lf_io_job *io_job);

/* Likewise, but waits until the I/O job is `timeout` old: one that hangs is waited for once. */
bool lf_io_job_wait(lf_io_job *io_job, lf_time timeout);

/* Asks for a turn in which to check again, ever more rarely. */
void lf_io_job_watch(const lf_io_job *io_job, lf_poll_set *poll_set);

#endif
