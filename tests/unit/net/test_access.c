/* Who is let in. */
#include "fixture.h"

#include "net/address.h"
#include "net/peer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/socket.h>

enum { STRANGER = 54321 };

static void need_ipv6(void) {
    lf_ip_address address;
    lf_address_parse_loopback("::1", &address);
    int probe = socket(AF_INET6, SOCK_STREAM, 0);
    if (probe < 0 || bind(own(probe), &address.any, sizeof address)) {
        print_message("skipped: this machine has no ::1\n");
        skip();
    }
}

static void local_headers_are_let_in(void **state) {
    (void)state;
    static const char *const headers[] = {
        "Host: LOCALHOST:9\r\n",
        "Host: 127.8.9.1\r\n",
        "Host: [::1]:6160\r\nOrigin: http://[::1]:6160\r\n",
        "Origin: http://localhost\r\nSec-Fetch-Site: same-origin\r\n",
        "Sec-Fetch-Site: none\r\n",
    };
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        assert_int_equal(ask_with("GET /api/v1/status", headers[i], ""), 200);
    }
}

static void other_headers_are_refused_with_advice(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"Host: example.test\r\n", "ssh -L"},
        {"Host: localhost.example.test\r\n", "Host must be"},
        {"Host: 127.0.0.1.example.test\r\n", "Host must be"},
        {"Host: localhost:1@example.test\r\n", "Host must be"},
        {"Host: 0.0.0.0\r\n", "Host must be"},
        {"Host: [::1\r\n", "Host must be"},
        {"Host: [::1]x\r\n", "Host must be"},
        {"Host: [127.0.0.1]\r\n", "Host must be"},
        {"Origin: http://example.test\r\n", "open http://localhost/"},
        {"Origin: http://localhost:8000\r\n", "another site"},
        {"Origin: https://localhost\r\n", "another site"},
        {"Origin: null\r\n", "another site"},
        {"Origin: http://example.test\r\nOrigin: http://localhost\r\n", "only once"},
        {"Sec-Fetch-Site: cross-site\r\n", "Sec-Fetch-Site"},
        {"Sec-Fetch-Site: same-site\r\n", "Sec-Fetch-Site"},
        {"x-forwarded-for: 127.0.0.1\r\n", "proxy"},
        {"X-Forwarded-Host: localhost\r\n", "proxy"},
        {"Forwarded: for=127.0.0.1\r\n", "proxy"},
        {"X-Real-IP: 127.0.0.1\r\n", "proxy"},
        {"Via: 1.1 relay\r\n", "proxy"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(ask_with("POST /api/v1/start", cases[i][0], ""), 403);
        assert_contains(last.body, cases[i][1]);
        char upgrade[512];
        snprintf(upgrade, sizeof upgrade, "%s" UPGRADE_HEADERS, cases[i][0]);
        assert_int_equal(ask_with("GET /api/v1/stream", upgrade, ""), 403);
        assert_int_equal(ask_with("GET /", cases[i][0], ""), 200);
        assert_int_equal(ask_with("GET /healthz", cases[i][0], ""), 200);
    }
    assert_int_equal(fake.starts + fake.collects, 0);
}

static void a_caller_that_has_already_closed_is_not_root(void **state) {
    (void)state;
    pause_server();
    hang_up(begin("POST /api/v1/start"));
    resume_server();
    assert_int_equal(ask("GET /healthz"), 200);
    assert_int_equal(ask("GET /api/v1/status"), 200);
    assert_int_equal(fake.starts, 0);
}

static void another_user_is_refused(void **state) {
    (void)state;
    if (geteuid() != 0) {
        print_message("skipped: only root can make a socket as another user\n");
        skip();
    }
    setfsuid(STRANGER); /* for this thread alone, and what a new socket's owner is */
    int client = open_client();
    setfsuid(0);
    client_send(client, "GET /api/v1/status", "", "");
    assert_int_equal(client_read(client), 403);
    assert_contains(last.body, "user 54321 is not let in");
}

static void check_lookups(const char *host, bool mapped) {
    lf_ip_address address;
    lf_address_parse_loopback(host, &address);
    socklen_t size = sizeof address;
    int listener = own(socket(address.any.sa_family, SOCK_STREAM, 0));
    assert_false(bind(listener, &address.any, size) || listen(listener, 1) ||
                 getsockname(listener, &address.any, &size));
    if (mapped) {
        address =
            (lf_ip_address){.v6 = {.sin6_family = AF_INET6, .sin6_port = address.v4.sin_port}};
        memcpy(&address.v6.sin6_addr.s6_addr[10], "\xff\xff\x7f\0\0\1", 6);
    }
    uid_t expected = geteuid() ? geteuid() : STRANGER;
    setfsuid(expected);
    int client = own(socket(address.any.sa_family, SOCK_STREAM, 0));
    setfsuid(geteuid());
    assert_return_code(connect(client, &address.any, sizeof address), errno);
    int accepted = own(accept(listener, NULL, NULL));

    for (int half_closed = 0; half_closed < 2; half_closed++) {
        uid_t users[2] = {0, 0};
        assert_true(lf_peer_user(accepted, &users[0]));
        assert_true(lf_peer_user_by_proc(accepted, &users[1]));
        assert_int_equal(users[0], expected);
        assert_int_equal(users[1], expected);
        shutdown(client, SHUT_WR);
    }
    hang_up(client);
    uid_t user;
    assert_false(lf_peer_user_by_netlink(accepted, &user));
    assert_false(lf_peer_user_by_proc(accepted, &user));
}

static void the_kernel_names_the_peer_until_it_closes(void **state) {
    (void)state;
    check_lookups("127.0.0.1", false);
}

static void ipv6_works_alike(void **state) {
    (void)state;
    need_ipv6();
    check_lookups("::1", false);
    check_lookups("127.0.0.1", true);
    lf_listening six;
    pause_server();
    assert_int_equal(listen_on(server, "::1", 0, false, &six), LF_OK);
    resume_server();
    int client = own(client_connect("::1", six.port, 0));
    client_send(client, "GET /api/v1/status", "Host: [::1]\r\n", "");
    assert_int_equal(client_read(client), 200);
}

static void it_listens_on_loopback_only(void **state) {
    (void)state;
    static const char *const hosts[] = {"0.0.0.0", "::", "192.0.2.1", "example.test", ""};
    pause_server();
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++) {
        lf_listening refused;
        assert_int_equal(listen_on(server, hosts[i], 0, false, &refused), LF_INVALID);
    }
}

int run_access_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(local_headers_are_let_in),
        SERVER_TEST(other_headers_are_refused_with_advice),
        SERVER_TEST(a_caller_that_has_already_closed_is_not_root),
        SERVER_TEST(another_user_is_refused),
        SERVER_TEST(the_kernel_names_the_peer_until_it_closes),
        SERVER_TEST(ipv6_works_alike),
        SERVER_TEST(it_listens_on_loopback_only),
    };
    return cmocka_run_group_tests_name("access", tests, NULL, NULL);
}
