/* The whole server, over loopback, with a fake sampler. An argument picks tests by a pattern. */
#include "fixture.h"

#include <signal.h>

int main(int count, char **arguments) {
    if (count > 1) {
        cmocka_set_test_filter(arguments[1]);
    }
    /* As in a host that a stray write would kill. */
    signal(SIGPIPE, SIG_DFL);
    return run_request_tests() + run_control_tests() + run_access_tests() + run_stream_tests() +
               run_client_tests() + run_host_tests() >
           0;
}
