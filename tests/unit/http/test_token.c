/* The comparison of tokens tells nothing by its time. Instructions are counted, as a clock could
 * not be trusted to show a few of them. */
#include "fixture.h"

#include "http/token.h"
#include "model/endpoint.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST = LF_TOKEN_SIZE - 1, UNTRACEABLE = 77 };

/* How many instructions a child takes to refuse `authorization`, with a few of its own. */
static long steps_to_refuse(const lf_token *token, const char *authorization) {
    pid_t child = fork();
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL)) {
            _exit(UNTRACEABLE);
        }
        lf_token_is_bearer(token, authorization); /* binds its symbols */
        kill(getpid(), SIGSTOP);
        _exit(lf_token_is_bearer(token, authorization));
    }
    assert_true(child > 0);
    long steps = 0;
    int status = 0;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        if (ptrace(PTRACE_SINGLESTEP, child, NULL, NULL)) {
            kill(child, SIGKILL);
        }
        steps++;
    }
    assert_true(WIFEXITED(status));
    if (WEXITSTATUS(status) == UNTRACEABLE) {
        print_message("skipped: this machine lets no process trace its child\n");
        skip();
    }
    assert_int_equal(WEXITSTATUS(status), 0);
    return steps;
}

static void a_guess_costs_the_same_however_near_it_is(void **state) {
    (void)state;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    print_message("skipped: a sanitizer's own instructions vary\n");
    skip();
#endif
    char guess[LF_TOKEN_SIZE + 8];
    snprintf(guess, sizeof guess, "Bearer %0*d", LONGEST, 0);
    char secrets[3][LF_TOKEN_SIZE] = {"0"};
    snprintf(secrets[1], sizeof *secrets, "1%0*d", LONGEST - 1, 0);
    snprintf(secrets[2], sizeof *secrets, "%0*d", LONGEST, 1);
    lf_token token;
    assert_true(lf_token_init(&token, guess + strlen("Bearer ")));
    assert_true(lf_token_is_bearer(&token, guess));
    token.digest[sizeof token.digest - 1] ^= 1;
    long steps = steps_to_refuse(&token, guess);
    for (size_t i = 0; i < sizeof secrets / sizeof *secrets; i++) {
        assert_true(lf_token_init(&token, secrets[i]));
        assert_int_equal(steps_to_refuse(&token, guess), steps);
    }
}

int run_token_tests(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_guess_costs_the_same_however_near_it_is)};
    return cmocka_run_group_tests_name("token", tests, NULL, NULL);
}
