#include "recorder/stderr_log.h"

#include "base/descriptor.h"
#include "formats/text/layout.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

enum { BURST = 3 };
#define INTERVAL (30 * LF_SECOND)

void lf_stderr_log_say(lf_stderr_log *stderr_log, const char *text) {
    lf_buffer *waiting = &stderr_log->waiting;
    size_t before = waiting->size;
    lf_buffer_text(waiting, "liveflame: ");
    lf_page_paragraph(&(lf_page_writer){waiting, sizeof(lf_phrase)}, 0, text);
    /* No more than a pipe takes in one piece. */
    if (waiting->failed || waiting->size > PIPE_BUF) {
        lf_buffer_rewind(waiting, before);
    }
}

void lf_stderr_log_announce(lf_stderr_log *stderr_log, const lf_finding_row *finding, lf_time now) {
    lf_finding_kind kind = lf_kind_of(finding);
    if (!lf_rate_limiter_take(&stderr_log->rate_limiter, kind, now, BURST, INTERVAL)) {
        stderr_log->passed_over[kind]++;
        return;
    }
    lf_phrase line = {""};
    lf_phrase_add(&line, "%s in pid %" PRIu32 ": %s", finding->kind, finding->pid,
                  finding->summary);
    if (stderr_log->passed_over[kind]) {
        lf_phrase_add(&line, " (%" PRIu64 " earlier of this kind not shown)",
                      stderr_log->passed_over[kind]);
    }
    lf_stderr_log_say(stderr_log, line.text);
    stderr_log->passed_over[kind] = 0;
}

static void send_lines(void *argument) {
    const lf_buffer *lines = argument;
    struct pollfd target = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (lf_has_stderr() && poll(&target, 1, 50) == 1 && target.revents == POLLOUT) {
        ssize_t ignored = write(STDERR_FILENO, lines->data, lines->size);
        (void)ignored;
    }
}

void lf_stderr_log_turn(lf_stderr_log *stderr_log) {
    if (!lf_io_job_is_over(&stderr_log->io_job)) {
        return;
    }
    lf_buffer_release(&stderr_log->sending);
    if (stderr_log->waiting.size) {
        stderr_log->sending = stderr_log->waiting;
        stderr_log->waiting = (lf_buffer){.budget = stderr_log->sending.budget};
        lf_io_job_start(&stderr_log->io_job, "liveflame-say", send_lines, &stderr_log->sending);
    }
}

void lf_stderr_log_release(lf_stderr_log *stderr_log) {
    lf_buffer_release(&stderr_log->waiting);
    lf_buffer_release(&stderr_log->sending);
}
