/* Our lines on the host's stderr, which may be blocked, closed or broken. A line that it cannot
 * take is dropped. On the server thread, or while it is paused. */
#ifndef LF_RECORDER_STDERR_LOG_H
#define LF_RECORDER_STDERR_LOG_H

#include "base/io_job.h"
#include "recorder/rate_limiter.h"

/* Starts as `lf_stderr_log_of`. */
typedef struct {
    lf_io_job io_job;
    lf_buffer waiting;
    lf_buffer sending; /* the I/O job's */

    lf_rate_limiter rate_limiter;
    uint64_t passed_over[LF_FINDING_KINDS];
} lf_stderr_log;

static inline lf_stderr_log lf_stderr_log_of(lf_budget *budget) {
    return (lf_stderr_log){.waiting.budget = budget, .sending.budget = budget};
}

/* Adds one line, after "liveflame: ". `text` may be any bytes. */
void lf_stderr_log_say(lf_stderr_log *stderr_log, const char *text);

/* Says it, unless its kind has come too often of late. */
void lf_stderr_log_announce(lf_stderr_log *stderr_log, const lf_finding_row *finding, lf_time now);

/* Sends what waits, once the last has gone. */
void lf_stderr_log_turn(lf_stderr_log *stderr_log);

/* The I/O job must be over. */
void lf_stderr_log_release(lf_stderr_log *stderr_log);

#endif
