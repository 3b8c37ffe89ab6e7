/* https and wss. */
#include "endpoints.h"

#include "http/connections.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

static lf_endpoint *secured(lf_endpoint *endpoint) {
    add_certificate(endpoint);
    return endpoint;
}

static int open_secure(int receive_buffer) {
    int client = own(client_connect("127.0.0.1", listening.port, receive_buffer));
    assert_non_null(client_secure(client, "NORMAL", 0));
    return client;
}

static int ask_on(int client, const char *line, const char *headers) {
    client_send(client, line, headers, "");
    return client_read(client);
}

static void one_connection_carries_requests_and_then_a_stream(void **state) {
    (void)state;
    static const char *const versions[] = {"NORMAL:-VERS-ALL:+VERS-TLS1.3",
                                           "NORMAL:-VERS-ALL:+VERS-TLS1.2"};
    listen_instead(secured(guarded_endpoint()));
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
        int client = open_client();
        assert_non_null(client_secure(client, versions[i], 0));
        assert_int_equal(ask_on(client, "GET /", ""), 200);
        assert_int_equal(ask_on(client, "GET /api/v1/status", ""), 401);
        assert_int_equal(ask_on(client, "GET /api/v1/profile?seconds=0.01", BEARER), 200);
        assert_int_equal(ask_on(client, "GET /api/v1/stream", BEARER UPGRADE_HEADERS), 101);
        client_read_frame(client);
        assert_contains(last.body, "\"snapshot\"");
        client_send_frame(client, 9, "ping", 4);
        WAIT_UNTIL(client_read_frame(client) == 10);
        client_send_frame(client, 8, "\3\350", 2);
        client_expect_end(client);
    }
}

static void old_versions_and_weak_ciphers_are_refused(void **state) {
    (void)state;
    static const char *const priorities[] = {
        "NORMAL:-VERS-ALL:+VERS-TLS1.0:+VERS-TLS1.1",
        "NORMAL:-VERS-ALL:+VERS-TLS1.2:-CIPHER-ALL:+AES-128-CBC",
        "NORMAL:-GROUP-ALL:+GROUP-FFDHE8192",
    };
    listen_instead(secured(endpoint_at("localhost")));
    for (size_t i = 0; i < sizeof priorities / sizeof *priorities; i++) {
        assert_null(client_secure(open_client(), priorities[i], 0));
    }
    assert_int_equal(ask_on(open_secure(0), "GET /healthz", ""), 200);
}

static void plain_http_and_junk_are_turned_away_at_once(void **state) {
    (void)state;
    listen_instead(secured(endpoint_at("localhost")));
    assert_int_equal(ask("GET /api/v1/status"), 400);
    assert_contains(cJSON_GetObjectItem(last_field("error"), "message")->valuestring, "https://");
    int client = open_client();
    client_write(client, "\26\3\1\0\10\1\0\0\4junk", 13);
    client_expect_end(client);
    client = open_secure(0);
    assert_int_equal(send(client, "\27\3\3\0\4junk", 9, MSG_NOSIGNAL), 9);
    client_expect_end(client);
}

static void the_local_rule_sees_the_real_caller(void **state) {
    (void)state;
    listen_instead(secured(endpoint_at("localhost")));
    int client = open_secure(0);
    assert_int_equal(ask_on(client, "GET /api/v1/status", "Origin: https://localhost\r\n"), 200);
    assert_int_equal(ask_on(client, "GET /api/v1/status", "Origin: http://localhost\r\n"), 403);
    if (geteuid() != 0) {
        print_message("skipped in part: only root can give a socket to another user\n");
        return;
    }
    client = open_secure(0);
    assert_int_equal(fchown(client, OTHER_USER, OTHER_USER), 0);
    assert_int_equal(ask_on(client, "GET /api/v1/status", ""), 401);
}

static void a_long_reply_reaches_a_slow_reader_whole(void **state) {
    (void)state;
    listen_instead(secured(endpoint_at("localhost")));
    add_functions(4000);
    for (size_t longest_record = 0; longest_record <= 512; longest_record += 512) {
        int client = own(client_connect("127.0.0.1", listening.port, 4096));
        gnutls_session_t session = client_secure(client, "NORMAL", longest_record);
        client_send(client, "GET /api/v1/profile?format=folded", "Connection: close\r\n", "");
        assert_int_equal(gnutls_bye(session, GNUTLS_SHUT_WR), 0);
        WAIT_UNTIL(sleeps_for(20000));
        assert_int_equal(client_read(client), 200);
        assert_int_equal(folded_total(), 4000);
        assert_int_equal(gnutls_record_recv(session, last.body, 1), 0); /* a proper goodbye */
    }
}

static void a_long_request_is_read_whole(void **state) {
    (void)state;
    listen_instead(secured(endpoint_at("localhost")));
    static char body[1 << 20];
    memset(body, 'x', sizeof body - 1);
    int client = open_secure(0);
    client_send(client, "POST /api/v1/start", "", body);
    assert_int_equal(client_read(client), 413);
}

static void a_client_that_leaves_gives_everything_back(void **state) {
    (void)state;
    listen_instead(secured(endpoint_at("localhost")));
    add_functions(4000);
    int descriptors = count_servers_descriptors();
    int sockets[] = {open_client(), open_secure(0), open_secure(0), open_secure(4096),
                     open_secure(4096)};
    client_write(sockets[0], "\26\3", 2);
    client_send(sockets[2], "GET /api/v1/profile?seconds=3600", "", "");
    client_send(sockets[3], "GET /api/v1/profile", "Connection: close\r\n", "");
    assert_int_equal(ask_on(sockets[4], "GET /api/v1/stream", UPGRADE_HEADERS), 101);
    WAIT_UNTIL(is_sampling());
    assert_no_spin();
    for (size_t i = 0; i < sizeof sockets / sizeof *sockets; i++) {
        hang_up(sockets[i]);
    }
    WAIT_UNTIL(count_servers_descriptors() == descriptors && !is_sampling());
}

static void anonymous_clients_in_mid_handshake_keep_nobody_out(void **state) {
    (void)state;
    listen_instead(secured(guarded_endpoint()));
    int descriptors = count_servers_descriptors();
    int slow = open_client();
    int first = -1;
    for (int i = 0; i < 2 * LF_MAX_CONNECTIONS; i++) {
        int anonymous = own(client_connect_from("127.0.0.2", listening.port));
        client_write(anonymous, "\26\3\1\1\0", i % 2 ? 5 : 0);
        first = i ? first : anonymous;
    }
    assert_int_equal(ask_on(open_secure(0), "GET /api/v1/status", BEARER), 200);
    assert_true(count_servers_descriptors() <= descriptors + LF_MAX_CONNECTIONS / 2 * 3);
    client_expect_end(first);
    assert_non_null(client_secure(slow, "NORMAL", 0));
    assert_int_equal(ask_on(slow, "GET /api/v1/status", BEARER), 200);
}

static void a_forked_child_keeps_nothing_and_cuts_nothing(void **state) {
    (void)state;
    listen_instead(secured(endpoint_at("localhost")));
    int client = open_secure(0);
    assert_int_equal(ask_on(client, "GET /healthz", ""), 200);
    pause_server();
    pid_t child = fork();
    if (!child) {
        lf_server_abandon(server);
        _exit(count_servers_descriptors());
    }
    resume_server();
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(ask_on(client, "GET /healthz", ""), 200);
}

static void bad_credentials_are_told_apart(void **state) {
    (void)state;
    static lf_endpoint good;
    static lf_endpoint bad;
    good = *secured(endpoint_at("localhost"));
    pause_server();
    int descriptors = count_servers_descriptors();
    bad = good;
    bad.certificate[40] = '!';
    assert_cannot_listen(&bad, EBADMSG);
    memcpy(bad.certificate, good.key, LF_PEM_SIZE);
    assert_cannot_listen(&bad, EBADMSG);
    bad = good;
    memcpy(bad.key, good.certificate, LF_PEM_SIZE);
    assert_cannot_listen(&bad, ENOKEY);
    bad.key[0] = '\0';
    assert_cannot_listen(&bad, ENOKEY);
    memcpy(bad.key, secured(endpoint_at("localhost"))->key, LF_PEM_SIZE);
    assert_cannot_listen(&bad, EKEYREJECTED);
    assert_int_equal(count_servers_descriptors(), descriptors);

    /* One file may hold both. */
    bad = good;
    snprintf(bad.key, LF_PEM_SIZE, "%.9000s%.9000s", good.certificate, good.key);
    snprintf(bad.certificate, LF_PEM_SIZE, "%.9000s%.9000s", good.key, good.certificate);
    listen_instead(&bad);
    int client = open_secure(0);
    listen_instead(endpoint_at("localhost")); /* while a session uses the credentials */
    client_expect_end(client);
}

int run_tls_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(one_connection_carries_requests_and_then_a_stream),
        SERVER_TEST(old_versions_and_weak_ciphers_are_refused),
        SERVER_TEST(plain_http_and_junk_are_turned_away_at_once),
        SERVER_TEST(the_local_rule_sees_the_real_caller),
        SERVER_TEST(a_long_reply_reaches_a_slow_reader_whole),
        SERVER_TEST(a_long_request_is_read_whole),
        SERVER_TEST(a_client_that_leaves_gives_everything_back),
        SERVER_TEST(anonymous_clients_in_mid_handshake_keep_nobody_out),
        SERVER_TEST(a_forked_child_keeps_nothing_and_cuts_nothing),
        SERVER_TEST(bad_credentials_are_told_apart),
    };
    return cmocka_run_group_tests_name("tls", tests, NULL, NULL);
}
