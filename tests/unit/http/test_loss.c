/* A host that closes the server's descriptors behind its back. */
#include "fixture.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#ifdef __SANITIZE_THREAD__
/* That test closes descriptors in use on purpose. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void) {
    return "race:the_host_closes_everything_while_it_sleeps";
}
#endif

/* The host's new files, under the numbers that were the server's. */
static int taken[64];
static int taken_count;

static void take_number(int number) {
    /* It looks like the libraries' own, and any read or write would show in its count. */
    int file = eventfd(42, EFD_NONBLOCK);
    taken[taken_count++] = own(dup2(file, number));
    close(file);
}

static void take_every_number(void) {
    int numbers[64];
    int count = 0;
    for (int i = 0; i < MAX_DESCRIPTOR; i++) {
        if (is_servers(i)) {
            numbers[count++] = i;
        }
    }
    while (count) {
        take_number(numbers[--count]);
    }
}

static void assert_taken_are_untouched(void) {
    while (taken_count) {
        int number = taken[--taken_count];
        eventfd_t value = 0;
        assert_int_equal(eventfd_read(number, &value), 0);
        assert_int_equal(value, 42);
        hang_up(number);
    }
}

static void assert_it_gave_up_and_can_listen_again(void) {
    WAIT_UNTIL(lf_server_is_idle(server));
    assert_int_equal(call("POST", "/api/v1/start", NULL, NULL), 200);
    assert_no_spin();
    pause_server();
    lf_server_unlisten(server, listening.id);
    listen_again(0);
    resume_server();
    client_read_frame(open_stream("", 0));
    assert_taken_are_untouched();
}

static void the_host_closes_everything_while_it_sleeps(void **state) {
    (void)state;
    WAIT_UNTIL(sleeps_for(50000));
    for (int i = 0; i < MAX_DESCRIPTOR; i++) {
        if (is_servers(i)) {
            close(i);
        }
    }
    assert_it_gave_up_and_can_listen_again();
}

static void the_host_reuses_every_number_during_a_request(void **state) {
    (void)state;
    clients each = open_one_of_each();
    ask("POST /api/v1/stop");
    WAIT_UNTIL(sleeps_for(50000));
    fake.meanwhile = take_every_number;
    client_send(each.idle, "GET /api/v1/status", "", "");
    client_expect_end(each.idle);
    assert_it_gave_up_and_can_listen_again();
}

static bool is_listener(int number) {
    int listens = 0;
    socklen_t size = sizeof listens;
    return !getsockopt(number, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) && listens;
}

static void the_host_takes_any_one_number_and_it_serves_on(void **state) {
    (void)state;
    for (int skipped = 0;; skipped++) {
        int stream = open_stream("", 0);
        pause_server();
        int number = 0;
        for (int seen = 0; number < MAX_DESCRIPTOR; number++) {
            if (is_servers(number) && !is_listener(number) && seen++ == skipped) {
                break;
            }
        }
        if (number == MAX_DESCRIPTOR) {
            assert_true(skipped >= 7);
            return;
        }
        take_number(number);
        resume_server();
        assert_int_equal(ask("GET /api/v1/status"), 200);
        pause_server();
        lf_server_unlisten(server, listening.id);
        assert_taken_are_untouched();
        hang_up(stream);
        listen_again(0);
        resume_server();
    }
}

int run_loss_tests(void) {
#ifdef __SANITIZE_ADDRESS__
    /* In place of the check at exit: from here on, the libraries' memory is given up by design. */
    __lsan_do_leak_check();
#endif
    const struct CMUnitTest tests[] = {
        SERVER_TEST(the_host_closes_everything_while_it_sleeps),
        SERVER_TEST(the_host_reuses_every_number_during_a_request),
        SERVER_TEST(the_host_takes_any_one_number_and_it_serves_on),
    };
    return cmocka_run_group_tests_name("loss", tests, NULL, NULL);
}
