#include "saved/herald.h"

#include "text/page.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

enum { BURST = 3 };
#define INTERVAL (30 * LF_SECOND)

void lf_herald_say(lf_herald *herald, const char *text) {
    lf_buffer *waiting = &herald->waiting;
    size_t before = waiting->size;
    lf_buffer_text(waiting, "liveflame: ");
    lf_page_paragraph(&(lf_page_writer){waiting, sizeof(lf_phrase)}, 0, text);
    /* No more than a pipe takes in one piece. */
    if (waiting->failed || waiting->size > PIPE_BUF) {
        lf_buffer_rewind(waiting, before);
    }
}

void lf_herald_announce(lf_herald *herald, const lf_finding_row *finding, lf_time now) {
    lf_finding_kind kind = lf_kind_of(finding);
    if (!lf_ration_take(&herald->ration, kind, now, BURST, INTERVAL)) {
        herald->passed_over[kind]++;
        return;
    }
    lf_phrase line = {""};
    lf_phrase_add(&line, "%s in pid %" PRIu32 ": %s", finding->kind, finding->pid,
                  finding->summary);
    if (herald->passed_over[kind]) {
        lf_phrase_add(&line, " (%" PRIu64 " earlier of this kind not shown)",
                      herald->passed_over[kind]);
    }
    lf_herald_say(herald, line.text);
    herald->passed_over[kind] = 0;
}

static void send_lines(void *argument) {
    const lf_buffer *lines = argument;
    /* A stderr outlives an exec. What does not is some file that got the number after a close. */
    struct pollfd target = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (fcntl(STDERR_FILENO, F_GETFD) == 0 && poll(&target, 1, 50) == 1 &&
        target.revents == POLLOUT) {
        ssize_t ignored = write(STDERR_FILENO, lines->data, lines->size);
        (void)ignored;
    }
}

void lf_herald_turn(lf_herald *herald) {
    if (!lf_errand_is_over(&herald->errand)) {
        return;
    }
    lf_buffer_release(&herald->sending);
    if (herald->waiting.size) {
        herald->sending = herald->waiting;
        herald->waiting = (lf_buffer){.budget = herald->sending.budget};
        lf_errand_start(&herald->errand, "liveflame-say", send_lines, &herald->sending);
    }
}

void lf_herald_release(lf_herald *herald) {
    lf_buffer_release(&herald->waiting);
    lf_buffer_release(&herald->sending);
}
