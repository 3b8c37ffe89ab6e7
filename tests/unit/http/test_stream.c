/* The WebSocket: its handshake, its pace, and its end. */
#include "fixture.h"

enum { TEXT = 1, CLOSE = 8, PING = 9, PONG = 10 };

static bool next_is_snapshot(int client) {
    assert_int_equal(client_read_frame(client), TEXT);
    return !strcmp(last_field("type")->valuestring, "snapshot");
}

static bool next_is_sampling(int client) {
    next_is_snapshot(client);
    return cJSON_IsTrue(cJSON_GetObjectItem(last_field("status"), "sampling"));
}

static void an_upgrade_may_come_second_on_a_connection(void **state) {
    (void)state;
    int client = begin("GET /api/v1/status");
    assert_int_equal(client_read(client), 200);
    client_send(client, "GET /api/v1/stream",
                UPGRADE_HEADERS "Sec-WebSocket-Protocol: other, liveflame.v1\r\n", "");
    assert_int_equal(client_read_head(client), 101);
    assert_contains(last.head, "Bz3qJYTGdOe8gUSpLosEdiLKDrk=");
    assert_contains(last.head, ": liveflame.v1\r\n");
    assert_true(next_is_snapshot(client));
    assert_int_equal(cJSON_GetArraySize(last_field("threads")), 2);
}

static void an_invalid_handshake_is_told_what_to_send(void **state) {
    (void)state;
    static const char *const headers[] = {
        "Sec-WebSocket-Version: 8\r\n" UPGRADE_HEADERS,
        "Sec-WebSocket-Key: short\r\n" UPGRADE_HEADERS,
        "Connection: Upgrade\r\nUpgrade: h2c\r\n" HANDSHAKE_HEADERS,
    };
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        assert_int_equal(ask_with("GET /api/v1/stream", headers[i], ""), 426);
        assert_contains(last.head, "Sec-WebSocket-Version: 13");
    }
}

static void a_list_may_come_in_several_headers(void **state) {
    (void)state;
    int client = open_client();
    client_send(client, "GET /api/v1/stream",
                "Connection: keep-alive\r\nSec-WebSocket-Protocol: other\r\nConnection: Upgrade\r\n"
                "Upgrade: websocket\r\nSec-WebSocket-Protocol: liveflame.v1\r\n" HANDSHAKE_HEADERS,
                "");
    assert_int_equal(client_read_head(client), 101);
    assert_contains(last.head, ": liveflame.v1\r\n");
}

static void closing_the_listener_sends_a_close_frame(void **state) {
    (void)state;
    int client = open_stream("", 0);
    assert_true(next_is_snapshot(client));
    pause_server();
    lf_server_unlisten(server, listening.id);
    WAIT_UNTIL(client_read_frame(client) == CLOSE);
    assert_memory_equal(last.body, "\x03\xe9", 2); /* 1001, going away */
    client_expect_end(client);
}

static void it_follows_start_reset_and_stop(void **state) {
    (void)state;
    int client = open_stream("mode=wall", 0);
    assert_null(strstr(last.head, "liveflame.v1"));
    assert_true(next_is_snapshot(client));
    double seq = last_number("seq");
    unsigned describes = fake.describes;
    WAIT_UNTIL(fake.describes > describes);
    assert_false(next_is_snapshot(client));
    assert_int_equal(last_number("seq"), seq + 1);

    ask("POST /api/v1/start");
    WAIT_UNTIL(next_is_sampling(client));
    ask("POST /api/v1/reset");
    WAIT_UNTIL(next_is_snapshot(client));
    ask("POST /api/v1/stop");
    WAIT_UNTIL(!next_is_sampling(client));
}

static void it_ignores_messages_and_answers_pings_and_closes(void **state) {
    (void)state;
    int descriptors = count_servers_descriptors();
    int client = open_stream("", 0);
    static char noise[60000];
    memset(noise, 'x', sizeof noise);
    for (int i = 0; i < 4; i++) {
        client_send_frame(client, TEXT, noise, sizeof noise);
    }
    client_send_frame(client, PING, "hello", 5);
    WAIT_UNTIL(client_read_frame(client) == PONG);
    assert_string_equal(last.body, "hello");
    client_send_frame(client, CLOSE, "\x03\xe8", 2);
    WAIT_UNTIL(client_read_frame(client) == CLOSE);
    client_expect_end(client);
    WAIT_UNTIL(count_servers_descriptors() == descriptors);
}

static double sum_weights(void) {
    double sum = 0;
    const cJSON *pair;
    cJSON_ArrayForEach(pair, last_field("weights")) {
        sum += cJSON_GetArrayItem(pair, 1)->valuedouble;
    }
    return sum;
}

static void a_client_that_falls_behind_gets_no_queue(void **state) {
    (void)state;
    enum { FIRST = 3000, CHANGES = 100 };
    add_functions(FIRST);
    int behind = open_stream("", 16 << 10);
    int other = open_stream("thread=sleeper", 0);
    assert_true(next_is_snapshot(other));
    for (int i = 0; i < CHANGES; i++) {
        fake.new_functions = 1;
        call("POST", "/api/v1/start", NULL, NULL);
        next_is_snapshot(other);
    }
    ask("POST /api/v1/stop");
    assert_no_spin();
    ask("GET /api/v1/profile?format=folded");
    double expected = (double)folded_total();

    int messages = 0;
    for (double total = 0; total != expected; messages++) {
        assert_in_range(messages, 0, 4);
        total = next_is_snapshot(behind) ? sum_weights() : total + sum_weights();
    }
}

static void a_client_that_vanishes_mid_message_is_cleaned_up(void **state) {
    (void)state;
    add_functions(3000);
    int descriptors = count_servers_descriptors();
    hang_up(open_stream("", 4096));
    WAIT_UNTIL(count_servers_descriptors() == descriptors);
    double memory = memory_in_use();
    for (int i = 0; i < 5; i++) {
        int client = open_stream("", 4096);
        assert_int_equal(read(client, last.body, 1), 1);
        hang_up(client);
    }
    WAIT_UNTIL(count_servers_descriptors() == descriptors && memory_in_use() <= memory);
}

static void streams_are_bounded_in_number(void **state) {
    (void)state;
    int client = -1;
    for (int i = 0; i < 16; i++) {
        client = open_stream("", 0);
    }
    assert_int_equal(ask_with("GET /api/v1/stream", UPGRADE_HEADERS, ""), 429);
    hang_up(client);
    WAIT_UNTIL(ask_with("GET /api/v1/stream", UPGRADE_HEADERS, "") == 101);
}

int run_stream_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(an_upgrade_may_come_second_on_a_connection),
        SERVER_TEST(an_invalid_handshake_is_told_what_to_send),
        SERVER_TEST(a_list_may_come_in_several_headers),
        SERVER_TEST(closing_the_listener_sends_a_close_frame),
        SERVER_TEST(it_follows_start_reset_and_stop),
        SERVER_TEST(it_ignores_messages_and_answers_pings_and_closes),
        SERVER_TEST(a_client_that_falls_behind_gets_no_queue),
        SERVER_TEST(a_client_that_vanishes_mid_message_is_cleaned_up),
        SERVER_TEST(streams_are_bounded_in_number),
    };
    return cmocka_run_group_tests_name("stream", tests, NULL, NULL);
}
