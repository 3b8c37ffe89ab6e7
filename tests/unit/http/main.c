/* The whole server, over loopback, with a fake sampler. An argument picks tests by a pattern. */
#include "fixture.h"

#include <signal.h>

int main(int count, char **arguments) {
    if (count > 1) {
        cmocka_set_test_filter(arguments[1]);
    }
    /* As in a host that a stray write would kill. */
    signal(SIGPIPE, SIG_DFL);
    int failures = run_request_tests();
    failures += run_control_tests();
    failures += run_access_tests();
    failures += run_token_tests();
    failures += run_place_tests();
    failures += run_tls_tests();
    failures += run_stream_tests();
    failures += run_task_tests();
    failures += run_native_tests();
    failures += run_client_tests();
    failures += run_host_tests();
    failures += run_library_tests();
    failures += run_loss_tests();
    return failures > 0;
}
