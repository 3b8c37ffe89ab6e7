/* Clients that are many, slow, or do not read. */
#include "endpoints.h"

#include "http/connections.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum { SMALLEST_LIMIT = SAMPLER_MEMORY + (6 << 20) };

static void idle_clients_give_way_oldest_first(void **state) {
    (void)state;
    double memory = memory_in_use();
    int stream = open_stream("", 0);
    client_read_frame(stream);
    int descriptors = count_servers_descriptors() - 2; /* with the library's own */
    int oldest = open_client();
    int newest = -1;
    for (int i = 0; i < 300; i++) {
        newest = open_client();
        client_write(newest, "GET /healthz HTTP/1.1\r\nHost: local", i % 2 ? 34 : 0);
    }
    assert_int_equal(ask("GET /api/v1/status"), 200);
    assert_in_range(last_number("memory_bytes") - memory, 60 * LF_CONNECTION_MEMORY, 3 << 20);
    assert_true(count_servers_descriptors() <= descriptors + LF_MAX_CONNECTIONS + 1);
    client_expect_end(oldest);
    client_write(newest, "host\r\n\r\n", 8);
    assert_int_equal(client_read(newest), 200);

    ask("POST /api/v1/reset");
    WAIT_UNTIL(client_read_frame(stream) && strstr(last.body, "\"delta\""));
    assert_no_spin();
}

static void a_burst_of_requests_is_all_answered(void **state) {
    (void)state;
    set_memory_limit(SMALLEST_LIMIT);
    int sockets[100];
    pause_server();
    for (int i = 0; i < 100; i++) {
        sockets[i] = begin("GET /api/v1/status");
    }
    resume_server();
    for (int i = 0; i < 100; i++) {
        assert_int_equal(client_read(sockets[i]), 200);
    }
}

static void busy_clients_cannot_keep_a_newcomer_out(void **state) {
    (void)state;
    static const char request[] = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    int busy[LF_MAX_CONNECTIONS];
    for (int i = 0; i < LF_MAX_CONNECTIONS; i++) {
        busy[i] = begin("GET /healthz");
        client_read(busy[i]);
    }
    int newcomer = begin("GET /api/v1/status");
    for (int round = 0; recv(newcomer, last.body, 1, MSG_PEEK | MSG_DONTWAIT) < 1; round++) {
        assert_true(round < 100);
        for (int i = 0; i < LF_MAX_CONNECTIONS; i++) {
            /* Each may be the one that gives way. */
            send(busy[i], request, strlen(request), MSG_NOSIGNAL);
            recv(busy[i], last.body, sizeof last.body, 0);
        }
    }
    assert_int_equal(client_read(newcomer), 200);
}

static void anonymous_clients_push_out_only_each_other(void **state) {
    (void)state;
    static const char request[] = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
    listen_instead(guarded_endpoint());
    int known = own(client_connect_from("127.0.0.2", listening.port));
    client_send(known, "GET /api/v1/status", BEARER, "");
    assert_int_equal(client_read(known), 200);
    int slow = open_client(); /* from another address than the crowd, and silent so far */
    int crowd[4 * LF_MAX_CONNECTIONS];
    for (int i = 0; i < 4 * LF_MAX_CONNECTIONS; i++) {
        crowd[i] = own(client_connect_from("127.0.0.2", listening.port));
        /* Some are silent, some trickle, and some ask for more than they will ever read. */
        for (int j = 0; j < (i % 3 == 2 ? 1000 : i % 3); j++) {
            send(crowd[i], request, i % 3 == 2 ? strlen(request) : 9, MSG_NOSIGNAL | MSG_DONTWAIT);
        }
    }
    assert_int_equal(ask_with("GET /api/v1/status", BEARER, ""), 200);
    client_expect_end(crowd[0]);
    client_expect_end(crowd[2]);
    for (int i = 0; i < 2; i++) {
        client_send(i ? known : slow, "GET /api/v1/status", BEARER, "");
        assert_int_equal(client_read(i ? known : slow), 200);
    }
}

static void open_requests_leave_room_for_others(void **state) {
    (void)state;
    set_memory_limit(SMALLEST_LIMIT);
    int streams = 0;
    do {
        int client = open_client();
        client_send(client, "GET /api/v1/stream", UPGRADE_HEADERS, "");
        streams += client_read_head(client) == 101;
    } while (last.status == 101);
    assert_int_equal(last.status, 429);
    assert_in_range(streams, 8, 15);
    assert_int_equal(ask("GET /api/v1/profile?seconds=1"), 429);
    assert_int_equal(ask("GET /api/v1/profile"), 200);
    assert_int_equal(fake.starts, 0);
}

static void clients_that_do_not_read_give_their_memory_back(void **state) {
    (void)state;
    set_memory_limit(SMALLEST_LIMIT);
    add_functions(4000);
    int sockets[12];
    for (int i = 0; i < 12; i++) {
        sockets[i] = own(client_connect("127.0.0.1", listening.port, 4096));
        client_send(sockets[i], "GET /api/v1/profile", "", "");
        client_read_head(sockets[i]);
    }
    double memory = memory_in_use();
    assert_true(memory <= SMALLEST_LIMIT - SAMPLER_MEMORY + FAKE_MEMORY);
    assert_int_equal(ask("GET /api/v1/status"), 200);
    assert_int_equal(ask("GET /api/v1/profile?format=folded"), 200);
    assert_int_equal(folded_total(), 4000);
    assert_true(memory_in_use() < memory - (256 << 10));
}

static void stalled_streams_give_way_to_a_whole_profile(void **state) {
    (void)state;
    add_functions(4000);
    assert_int_equal(ask("GET /api/v1/profile?format=folded"), 200);
    size_t whole = last.size;
    assert_null(strstr(last.body, "[overflow]"));
    for (int i = 0; i < 12; i++) {
        open_stream("", 4096);
    }
    assert_int_equal(call("GET", "/api/v1/profile", "format", "folded"), 200);
    assert_null(strstr(last.body, "[overflow]"));
    assert_int_equal(last.size, whole);
}

static void idle_clients_leave_the_host_its_descriptors(void **state) {
    (void)state;
    enum { CLIENTS = 64, SPARE = 40 };
    pause_server();
    for (int i = 0; i < CLIENTS; i++) {
        open_client();
    }
    int last_client = begin("GET /healthz");
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)last_client + 1 + SPARE, before.rlim_max});
    resume_server();
    int status = client_read(last_client);
    pause_server();
    unsigned left = lf_descriptors_free(SPARE);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_int_equal(status, 200);
    assert_in_range(left, SPARE * 3 / 4, SPARE);
}

static void it_backs_off_when_descriptors_run_out(void **state) {
    (void)state;
    pause_server();
    int client = begin("GET /api/v1/status");
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    int lowest_free = fcntl(client, F_DUPFD, 0);
    close(lowest_free);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, before.rlim_max});
    resume_server();
    assert_no_spin();
    int status = call("GET", "/api/v1/status", NULL, NULL);
    setrlimit(RLIMIT_NOFILE, &before);
    assert_int_equal(status, 200);
    assert_int_equal(client_read(client), 200);
}

int run_client_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(idle_clients_give_way_oldest_first),
        SERVER_TEST(a_burst_of_requests_is_all_answered),
        SERVER_TEST(busy_clients_cannot_keep_a_newcomer_out),
        SERVER_TEST(anonymous_clients_push_out_only_each_other),
        SERVER_TEST(open_requests_leave_room_for_others),
        SERVER_TEST(clients_that_do_not_read_give_their_memory_back),
        SERVER_TEST(stalled_streams_give_way_to_a_whole_profile),
        SERVER_TEST(idle_clients_leave_the_host_its_descriptors),
        SERVER_TEST(it_backs_off_when_descriptors_run_out),
    };
    return cmocka_run_group_tests_name("clients", tests, NULL, NULL);
}
