#include "base/io_job.h"

#include "base/fork_gate.h"
#include "base/kernel.h"

/* A job that takes longer may keep a descriptor open across a fork, rather than hold that up. */
#define FORKS_WAIT (10 * LF_MILLISECOND)

bool lf_io_job_start(lf_io_job *io_job, const char *name, void (*work)(void *), void *argument) {
    io_job->started_at = lf_clock_now();
    return lf_thread_start(&io_job->thread, name, work, argument) == LF_OK;
}

static void work_unshared(void *argument) {
    lf_io_job *io_job = argument;
    lf_kernel_own_descriptors();
    io_job->work(io_job->argument);
}

bool lf_io_job_start_unshared(lf_io_job *io_job, const char *name, void (*work)(void *),
                              void *argument) {
    io_job->work = work;
    io_job->argument = argument;
    return lf_kernel_lets_us_try(LF_CLOSE_RANGE)
               ? lf_io_job_start(io_job, name, work_unshared, io_job)
               : lf_io_job_start(io_job, name, work, argument);
}

bool lf_io_job_is_over(lf_io_job *io_job) {
    return lf_thread_try_join(&io_job->thread);
}

bool lf_io_job_wait(lf_io_job *io_job, lf_time timeout) {
    while (!lf_io_job_is_over(io_job)) {
        if (lf_clock_now() - io_job->started_at >= timeout) {
            return false;
        }
        bool were_allowed = lf_allow_forks(lf_clock_now() - io_job->started_at > FORKS_WAIT);
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
        lf_allow_forks(were_allowed);
    }
    return true;
}

void lf_io_job_watch(const lf_io_job *io_job, lf_poll_set *poll_set) {
    if (io_job->thread.started) {
        lf_time now = lf_clock_now();
        lf_poll_set_until(poll_set,
                          now + lf_time_max(now - io_job->started_at, 20 * LF_MILLISECOND));
    }
}
