/* Who is let in. */
#include "endpoints.h"

#include "http/access.h"
#include "http/address.h"
#include "http/peer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/socket.h>

#define BASIC "Authorization: Basic Z286c35jcj50Pz8=\r\n"
#define TOKEN_PROTOCOL "liveflame.token.c35jcj50Pz8"
#define SUBPROTOCOLS "Sec-WebSocket-Protocol: liveflame.v1, " TOKEN_PROTOCOL "\r\n"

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

static void assert_refused(const char *headers, int status, const char *advice) {
    assert_int_equal(ask_with("POST /api/v1/start", headers, ""), status);
    assert_contains(last.body, advice);
    assert_null(strstr(last.body, TOKEN));
    assert_null(strstr(last.head, "Basic"));
    assert_int_equal(strstr(last.head, "WWW-Authenticate: Bearer") != NULL, status == 401);
    char upgrade[2048];
    snprintf(upgrade, sizeof upgrade, "%s" UPGRADE_HEADERS, headers);
    assert_int_equal(ask_with("GET /api/v1/stream", upgrade, ""), status);
    assert_int_equal(ask_with("GET /", headers, ""), 200);
    assert_int_equal(ask_with("GET /healthz", headers, ""), 200);
    assert_int_equal(fake.starts, 0);
}

static void a_caller_that_is_not_local_is_asked_for_the_token(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"Host: example.test\r\n", "liveflame ps"},
        {"Host: localhost.example.test\r\n", "Host is"},
        {"Host: 127.0.0.1.example.test\r\n", "Host is"},
        {"Host: localhost:1@example.test\r\n", "Host is"},
        {"Host: 0.0.0.0\r\n", "Host is"},
        {"Host: [::1\r\n", "Host is"},
        {"Host: [::1]x\r\n", "Host is"},
        {"Host: [::1%lo]\r\n", "Host is"},
        {"Host: [127.0.0.1]\r\n", "Host is"},
        {"x-forwarded-for: 127.0.0.1\r\n", "proxy"},
        {"X-Forwarded-Host: localhost\r\n", "proxy"},
        {"Forwarded: for=127.0.0.1\r\n", "proxy"},
        {"X-Real-IP: 127.0.0.1\r\n", "proxy"},
        {"Via: 1.1 relay\r\n", "proxy"},
    };
    listen_instead(endpoint_at("127.0.0.1"));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_refused(cases[i][0], 401, cases[i][1]);
        char with_token[256];
        snprintf(with_token, sizeof with_token, "%s" BEARER, cases[i][0]);
        assert_int_equal(ask_with("POST /api/v1/stop", with_token, ""), 200);
    }
    /* A page may still hold the token of the last run. */
    assert_int_equal(ask_with("GET /api/v1/status", "Authorization: Bearer old\r\n", ""), 200);
}

static void another_site_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"Origin: http://example.test\r\n", "open http://localhost/"},
        {"Origin: http://localhost:8000\r\n", "another site"},
        {"Origin: https://localhost\r\n", "another site"},
        {"Origin: null\r\n", "another site"},
        {"Origin: http://example.test\r\nOrigin: http://localhost\r\n", "only once"},
        {"Sec-Fetch-Site: cross-site\r\n", "Sec-Fetch-Site"},
        {"Sec-Fetch-Site: same-site\r\n", "Sec-Fetch-Site"},
        {"Sec-Fetch-Site: cross-site\r\n" BEARER, "Sec-Fetch-Site"},
        {"Sec-Fetch-Site: cross-site\r\n" SUBPROTOCOLS, "Sec-Fetch-Site"},
        {"Origin: http://example.test\r\n" BASIC, "X-Forwarded-Host"},
        {"Authorization: Bearer guess\r\n" BEARER, "only once"},
    };
    listen_instead(endpoint_at("127.0.0.1"));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_refused(cases[i][0], 403, cases[i][1]);
    }
    /* No page can put that header on a WebSocket: a proxy has added it. */
    assert_int_equal(ask_with("GET /api/v1/stream",
                              "Origin: http://example.test\r\n" BEARER UPGRADE_HEADERS, ""),
                     403);
    assert_int_equal(fake.collects, 0);
}

static void the_token_is_let_in_by_each_way(void **state) {
    (void)state;
    static const char *const headers[] = {
        BEARER,
        BASIC,
        SUBPROTOCOLS,
        "authorization: bEARER   " TOKEN " \r\n",
        "Authorization: Basic OnN+Y3I+dD8/\r\n", /* no user name */
        "Sec-WebSocket-Protocol: liveflame.v1\r\nSec-WebSocket-Protocol: " TOKEN_PROTOCOL "\r\n",
        /* Behind proxies: one with a password of its own, and ones that keep the name or not. */
        "Authorization: Basic YTpi\r\nOrigin: https://ops.test\r\n" SUBPROTOCOLS,
        "Host: ops.test\r\nOrigin: https://ops.test\r\n" BASIC,
        "X-Forwarded-Host: ops.test\r\nOrigin: https://ops.test\r\n" BEARER,
        "Sec-Fetch-Site: same-origin\r\nOrigin: https://ops.test\r\n" BASIC,
    };
    listen_instead(guarded_endpoint());
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        assert_int_equal(ask_with("GET /api/v1/status", headers[i], ""), 200);
        char upgrade[512];
        snprintf(upgrade, sizeof upgrade, "%s" UPGRADE_HEADERS, headers[i]);
        assert_int_equal(ask_with("GET /api/v1/stream", upgrade, ""), 101);
        assert_null(strstr(last.head, "liveflame.token"));
        assert_int_equal(strstr(last.head, "liveflame.v1") != NULL,
                         strstr(headers[i], "liveflame.v1") != NULL);
    }
    assert_int_equal(ask_with("POST /api/v1/stop", "Origin: http://ops.test\r\n" BEARER, ""), 200);
}

static void nothing_but_a_given_token_is_let_in(void **state) {
    (void)state;
    static const char *const headers[] = {
        "Authorization: Bearer\r\n",
        "Authorization: Bearer s~cr>t?\r\n",
        "Authorization: Bearer " TOKEN "?\r\n",
        "Authorization: Bearer S~CR>T??\r\n",
        "Authorization: Bearer" TOKEN "\r\n",
        "Authorization: " TOKEN "\r\n",
        "Authorization: Basic " TOKEN "\r\n",
        "Authorization: Basic c35jcj50Pz8=\r\n",     /* with no colon */
        "Authorization: Basic c35jcj50Pz86\r\n",     /* as the user name */
        "Authorization: Basic OnN+Y3I+dD8/AA==\r\n", /* and a NUL */
        "Sec-WebSocket-Protocol: liveflame.v1, liveflame.token.\r\n",
        "Sec-WebSocket-Protocol: x" TOKEN_PROTOCOL "\r\n",
        "Sec-WebSocket-Protocol: liveflame.token.YQ, " TOKEN_PROTOCOL "\r\n", /* one guess only */
    };
    listen_instead(guarded_endpoint());
    assert_refused("", 401, "the token is needed");
    assert_refused("Cookie: token=" TOKEN "\r\n", 401, "that the service was started with");
    assert_int_equal(ask("GET /api/v1/status?token=s~cr%3Et%3F%3F"), 401);
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        assert_refused(headers[i], 401, "the token is");
    }
    char huge[1500];
    snprintf(huge, sizeof huge, "Authorization: Basic %01400d\r\n", 0);
    assert_refused(huge, 401, "the token is wrong");

    /* Being let in once is not being let in again: a proxy shares its connections. */
    int client = open_client();
    client_send(client, "GET /api/v1/status", BEARER, "");
    assert_int_equal(client_read(client), 200);
    client_send(client, "GET /api/v1/status", "", "");
    assert_int_equal(client_read(client), 401);
}

static void each_listener_has_its_own_rule(void **state) {
    (void)state;
    uint16_t first = listening.port;
    pause_server();
    assert_int_equal(lf_server_listen(server, guarded_endpoint(), &listening), LF_OK);
    resume_server();
    assert_refused("", 401, "`sudo -u USER env LIVEFLAME_RUNTIME_DIR=FOLDER liveflame ps`");
    assert_int_equal(ask_with("GET /api/v1/status", BEARER, ""), 200);

    listening.port = first; /* it has no token at all */
    assert_int_equal(ask("GET /api/v1/status"), 200);
    assert_refused("Via: relay\r\n" BEARER, 401, "wrong");
    assert_refused("Via: relay\r\nAuthorization: Basic Og==\r\n", 401, "wrong");
}

static void off_loopback_not_even_root_is_local(void **state) {
    (void)state;
    lf_access_policy gate = {.listing = {.exists = true, .reader = OTHER_USER}};
    assert_true(lf_token_init(&gate.token, TOKEN));
    lf_caller root = {.known = true};
    lf_claims claims = {.host = "localhost"};
    lf_problem problem = {0};
    assert_false(lf_access_check(&gate, -1, &root, &claims, &problem));
    assert_int_equal(problem.status, 401);
    assert_contains(problem.message, "`sudo -u USER liveflame ps`");
    claims.authorization = "Bearer " TOKEN;
    assert_true(lf_access_check(&gate, -1, &root, &claims, &(lf_problem){0}));
}

static void the_longest_refusal_is_whole(void **state) {
    (void)state;
    lf_access_policy gate = {
        .is_private = true,
        .listing = {.exists = true, .is_elsewhere = true, .reader = UINT32_MAX - 1}};
    char name[300];
    snprintf(name, sizeof name, "X-Forwarded-%0280d", 0);
    const lf_claims cases[] = {{.host = name}, {.forwarded_by = name}, {.host = "localhost"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        lf_problem problem = {0};
        assert_false(lf_access_check(&gate, -1, &(lf_caller){0}, &cases[i], &problem));
        assert_contains(problem.message, ", and the token is needed");
        assert_contains(problem.message, "the service's own FOLDER.");
    }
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
    listen_instead(endpoint_at("localhost"));
    setfsuid(OTHER_USER); /* for this thread alone, and what a new socket's owner is */
    int client = open_client();
    setfsuid(0);
    client_send(client, "GET /api/v1/status", "", "");
    assert_int_equal(client_read(client), 401);
    assert_contains(last.body, "user 54321 is neither");
    assert_contains(last.body, "`sudo -u '#0' env LIVEFLAME_RUNTIME_DIR=FOLDER liveflame ps`");
    client_send(client, "GET /api/v1/status", BEARER, "");
    assert_int_equal(client_read(client), 200);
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
    uid_t expected = geteuid() ? geteuid() : OTHER_USER;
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

static void a_host_must_be_an_address(void **state) {
    (void)state;
    static const char *const hosts[] = {"1.2.3",       "::1%",   "::1%no-such",
                                        "127.0.0.1%1", "a.test", ""};
    pause_server();
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++) {
        lf_listening refused;
        assert_int_equal(listen_on(server, hosts[i], 0, false, &refused), LF_INVALID);
    }
}

int run_access_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(local_headers_are_let_in),
        SERVER_TEST(a_caller_that_is_not_local_is_asked_for_the_token),
        SERVER_TEST(another_site_is_refused),
        SERVER_TEST(the_token_is_let_in_by_each_way),
        SERVER_TEST(nothing_but_a_given_token_is_let_in),
        SERVER_TEST(each_listener_has_its_own_rule),
        cmocka_unit_test(off_loopback_not_even_root_is_local),
        cmocka_unit_test(the_longest_refusal_is_whole),
        SERVER_TEST(a_caller_that_has_already_closed_is_not_root),
        SERVER_TEST(another_user_is_refused),
        SERVER_TEST(the_kernel_names_the_peer_until_it_closes),
        SERVER_TEST(ipv6_works_alike),
        SERVER_TEST(a_host_must_be_an_address),
    };
    return cmocka_run_group_tests_name("access", tests, NULL, NULL);
}
