/* Life inside a host: pauses, forks, ports, descriptors, signals and wake-ups. */
#include "fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void assert_still_served(clients each) {
    client_send(each.idle, "POST /api/v1/reset", "", "");
    assert_int_equal(client_read(each.idle), 200);
    WAIT_UNTIL(client_read_frame(each.stream) && strstr(last.body, "\"snapshot\""));
    assert_true(is_sampling());
    assert_int_equal(ask("GET /healthz"), 200);
}

static void pauses_lose_nothing(void **state) {
    (void)state;
    add_functions(3000);
    clients each = open_one_of_each();
    int exact = begin("GET /api/v1/profile?format=folded&mode=wall&thread=8&seconds=0.05");
    int download = own(client_connect("127.0.0.1", listening.port, 16 << 10));
    client_send(download, "GET /api/v1/profile", "", "");
    for (int i = 0; i < 100; i++) {
        client_send(each.idle, "GET /api/v1/status", "", "");
        pause_server();
        pause_server();
        resume_server();
        resume_server();
        assert_int_equal(client_read(each.idle), 200);
    }
    assert_int_equal(client_read(exact), 200);
    assert_int_equal(folded_total(), 50000);
    assert_int_equal(client_read(download), 200);
    assert_true(cJSON_GetArraySize(last_field("frames")) > 3000);
    assert_still_served(each);
}

static atomic_bool is_late;

static void be_late(void) {
    is_late = true;
    while (is_late) {
        usleep(1000);
    }
}

static void a_thread_that_is_late_for_its_pause_goes_on(void **state) {
    (void)state;
    clients each = open_one_of_each();
    fake.meanwhile = be_late;
    WAIT_UNTIL(is_late);
    assert_false(lf_server_pause(server));
    resume_server();
    is_late = false;
    assert_still_served(each);
}

static void a_child_keeps_no_descriptor_and_harms_no_client(void **state) {
    (void)state;
    clients each = open_one_of_each();
    pause_server();
    for (int i = 0; i < MAX_DESCRIPTOR; i++) {
        assert_true(!is_servers(i) || fcntl(i, F_GETFD) & FD_CLOEXEC);
    }
    pid_t child = fork();
    if (!child) {
        lf_server_abandon(server);
        _exit(count_servers_descriptors());
    }
    resume_server();
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_still_served(each);
}

static atomic_bool has_forked_enough;

static void *fetch_profiles(void *unused) {
    while (!has_forked_enough) {
        lf_call *made = lf_call_new(server, "GET", "/api/v1/profile", NULL, 0);
        lf_call_wait(made, TIMEOUT_SECONDS * LF_SECOND);
        lf_call_free(made);
    }
    return unused;
}

static void a_fork_does_not_end_the_thread_and_its_child_keeps_no_descriptor(void **state) {
    (void)state;
    add_functions(3000);
    clients each = open_one_of_each();
    int tid = lf_server_thread(server)->tid;
    pthread_t fetcher;
    assert_int_equal(pthread_create(&fetcher, NULL, fetch_profiles, NULL), 0);
    int kept = 0;
    for (int i = 0; i < 50; i++) {
        int client = begin("GET /healthz");
        assert_true(lf_server_prepare_fork(server, false));
        pid_t child = fork();
        if (!child) {
            lf_server_abandon(server);
            _exit(count_servers_descriptors());
        }
        resume_server();
        int status = -1;
        waitpid(child, &status, 0);
        kept += status != 0;
        assert_int_equal(client_read(client), 200);
        hang_up(client);
    }
    has_forked_enough = true;
    pthread_join(fetcher, NULL);
    assert_int_equal(kept, 0);
    assert_true(lf_server_thread(server)->tid == tid || lf_is_sanitized());
    assert_still_served(each);
}

static void the_last_listener_takes_everything_with_it(void **state) {
    (void)state;
    double memory = 0;
    for (int i = 0; i < 10; i++) {
        clients each = open_one_of_each();
        call("POST", "/api/v1/reset", NULL, NULL);
        pause_server();
        uint64_t id = listening.id;
        lf_server_unlisten(server, id);
        assert_int_equal(count_servers_descriptors(), 0);
        assert_true(lf_server_is_idle(server));
        client_expect_end(each.idle);
        client_expect_end(each.waiting);
        client_expect_end(each.stream);
        resume_server();
        call("POST", "/api/v1/reset", NULL, NULL);
        memory = i ? memory : memory_in_use();
        assert_true(memory_in_use() < memory + 8192);
        pause_server();
        listen_again(listening.port);
        assert_int_not_equal(listening.id, id);
        resume_server();
    }
}

static void listeners_are_independent(void **state) {
    (void)state;
    clients first = open_one_of_each();
    lf_listening old = listening;
    pause_server();
    assert_int_equal(listen_on(server, "localhost", old.port, false, &listening), LF_SYSTEM);
    assert_int_equal(errno, EADDRINUSE);
    assert_int_equal(listen_on(server, "localhost", old.port, true, &listening), LF_OK);
    assert_true(listening.port > old.port);
    resume_server();
    clients second = open_one_of_each();
    pause_server();
    lf_server_unlisten(server, old.id);
    lf_server_unlisten(server, old.id);
    resume_server();
    client_expect_end(first.idle);
    client_expect_end(first.waiting);
    client_expect_end(first.stream);
    assert_still_served(second);
}

static void stopped_with_no_client_it_never_wakes(void **state) {
    (void)state;
    clients each = open_one_of_each();
    hang_up(each.idle);
    hang_up(each.waiting);
    hang_up(each.stream);
    WAIT_UNTIL(sleeps_for(1200000));
    assert_no_spin();
}

static void a_listen_without_descriptors_fails_cleanly(void **state) {
    (void)state;
    pause_server();
    lf_server_shut_down(server);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    lf_status outcome = LF_SYSTEM;
    for (rlim_t limit = 3; outcome != LF_OK; limit++) {
        assert_int_equal(count_servers_descriptors(), 0);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, before.rlim_max});
        outcome = listen_on(server, "localhost", 0, false, &listening);
        int error = errno;
        setrlimit(RLIMIT_NOFILE, &before);
        assert_true(outcome == LF_OK || (outcome == LF_SYSTEM && error == EMFILE));
    }
    resume_server();
    assert_int_equal(ask("GET /healthz"), 200);
}

static void sigpipe_and_stderr_are_left_alone(void **state) {
    (void)state;
    pause_server();
    lf_server_shut_down(server);
    int capture = own(memfd_create("stderr", 0));
    int real_stderr = own(dup(STDERR_FILENO));
    dup2(capture, STDERR_FILENO);

    /* Ignoring a signal, for however short a time, discards it if it is pending. */
    sigset_t pipe_only;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, NULL);
    raise(SIGPIPE);
    lf_status outcome = listen_on(server, "localhost", 0, false, &listening);
    int pending = sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &pipe_only, NULL);
    dup2(real_stderr, STDERR_FILENO);

    assert_int_equal(outcome, LF_OK);
    /* Under a filter, as in most containers, the disposition can only be put back. */
    assert_true(pending == SIGPIPE || prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER);
    assert_int_equal(lseek(capture, 0, SEEK_END), 0);
    struct sigaction disposition;
    assert_int_equal(sigaction(SIGPIPE, NULL, &disposition), 0);
    assert_true(disposition.sa_handler == SIG_DFL);
}

int run_host_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(pauses_lose_nothing),
        SERVER_TEST(a_thread_that_is_late_for_its_pause_goes_on),
        SERVER_TEST(a_child_keeps_no_descriptor_and_harms_no_client),
        SERVER_TEST(a_fork_does_not_end_the_thread_and_its_child_keeps_no_descriptor),
        SERVER_TEST(the_last_listener_takes_everything_with_it),
        SERVER_TEST(listeners_are_independent),
        SERVER_TEST(stopped_with_no_client_it_never_wakes),
        SERVER_TEST(a_listen_without_descriptors_fails_cleanly),
        SERVER_TEST(sigpipe_and_stderr_are_left_alone),
    };
    return cmocka_run_group_tests_name("host", tests, NULL, NULL);
}
