/* Routes, their parameters, and what bad requests get. */
#include "fixture.h"

#include <stdio.h>

static void assert_error(int status, const char *part) {
    const char *message = cJSON_GetStringValue(cJSON_GetObjectItem(last_field("error"), "message"));
    assert_contains(message, part);
    assert_int_equal(last.status, status);
}

static void files_have_types_and_a_policy(void **state) {
    (void)state;
    static const char *const files[][3] = {
        {"GET /", "text/html", "<p>page"},
        {"GET /index.html?view=1", "text/html", "<p>page"},
        {"GET /views/flame.js", "text/javascript", "export {}"},
        {"GET /page.css", "text/css", ""},
        {"GET /icon.svg", "image/svg+xml", "<svg/>"},
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        assert_int_equal(ask(files[i][0]), 200);
        assert_contains(last.head, files[i][1]);
        assert_string_equal(last.body, files[i][2]);
        assert_contains(last.head, "Cache-Control: no-cache");
        assert_contains(last.head, "X-Content-Type-Options: nosniff");
        assert_contains(last.head, "default-src 'none'; script-src 'self';");
        assert_contains(last.head, "frame-ancestors 'none'");
    }
}

static void status_is_the_same_both_ways(void **state) {
    (void)state;
    for (int way = 0; way < 2; way++) {
        unsigned collects = fake.collects;
        assert_int_equal(way ? ask("GET /api/v1/status") : call("GET", "/api/v1/status", 0, 0),
                         200);
        assert_int_equal(fake.collects, collects + 1);
        assert_true(cJSON_IsFalse(last_field("sampling")));
        assert_int_equal(last_number("hz"), 100);
        assert_int_equal(last_number("pid"), getpid());
        assert_int_equal(last_number("memory_limit_bytes"), MEMORY_LIMIT);
        assert_in_range(last_number("memory_bytes"), FAKE_MEMORY + 1, MEMORY_LIMIT);
    }
    assert_int_equal(call("POST", "/api/v1/start", "hz", "0"), 400);
    assert_error(400, "hz must be a whole number from 1 to 1000, not \"0\"");
    assert_int_equal(call("GET", "/api/v1/stream", NULL, NULL), 426);
}

static void threads_are_described_while_stopped(void **state) {
    (void)state;
    assert_int_equal(ask("GET /api/v1/threads?native=false"), 200);
    assert_int_equal(cJSON_GetArraySize(last_field("threads")), 2);
    assert_contains(last.body, "sleeper");
    assert_int_equal(fake.starts, 0);
}

static void parameters_come_in_three_ways(void **state) {
    (void)state;
    static const char *const requests[][2] = {
        {"POST /api/v1/start?hz=201&", ""},
        {"POST /api/v1/start", "h%7A=202&native=false\n"},
        {"POST /api/v1/start?seconds=1e3", " {\"hz\": 203.0, \"native\": false}\n"},
        {"POST /api/v1/start", "{\"hz\": \"204\", \"seconds\": 100.5}"},
    };
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        assert_int_equal(ask_with(requests[i][0], "Content-Type: text/x\r\n", requests[i][1]), 200);
        assert_int_equal(last_number("hz"), 201 + i);
        assert_int_equal(fake.hz, 201 + i);
    }
}

static void bad_requests_name_the_cause_and_change_nothing(void **state) {
    (void)state;
#define START "POST /api/v1/start"
#define PROFILE "GET /api/v1/profile"
    static const struct {
        const char *line;
        const char *body;
        int status;
        const char *message;
    } cases[] = {
        {START "?hz=1001", "", 400, "hz must be a whole number from 1 to 1000"},
        {START "?hz=1.5", "", 400, "hz must"},
        {START "?hz=0x10", "", 400, "hz must"},
        {START "?hz=4294967297", "", 400, "hz must"},
        {START "?hz", "", 400, "not \"\""},
        {START "?hz=%ff%0a%", "", 400, "not \"\\xff\\x0a%\""},
        {START "?hz=5%00", "", 400, "\"hz\" must not contain a NUL"},
        {START "?hz%00x=5", "", 400, "name must not contain a NUL"},
        {START "?hz=5&hz=5", "", 400, "\"hz\" must be given only once"},
        {START "?hz=5", "hz=5", 400, "only once"},
        {START "?hz=5&seconds=nan", "", 400, "seconds must be a number of seconds above 0"},
        {START "?seconds=inf", "", 400, "seconds must"},
        {START "?seconds=1e999", "", 400, "seconds must"},
        {START "?seconds=-1", "", 400, "seconds must"},
        {START "?seconds=0", "", 400, "seconds must"},
        {START "?native=1", "", 400, "native must be false or true"},
        {START "?rate=5", "", 400, "\"rate\": this route takes hz, seconds, native and heap"},
        {START, "{\"hz\": 5, \"hz\": 6}", 400, "only once"},
        {START, "{\"hz\": [5]}", 400, "hz must"},
        {START, "{\"hz\": null}", 400, "hz must"},
        {START, "{\"hz\": \"5\\u0000\"}", 400, "NUL"},
        {START, "{\"hz\": 5} x", 400, "not valid JSON"},
        {START, "{\"hz\": ", 400, "not valid JSON"},
        {START, "[5]", 400, "not an object"},
        {START, "{\"hz\":[[[[[[[[[[[[[[[[[[[[", 400, "nested too deeply"},
        {"POST /api/v1/stop?now=1", "", 400, "takes none"},
        {"GET /api/v1/threads?native=yes", "", 400, "native must be false or true"},
        {"GET /api/v1/profile?state=idle", "", 400,
         "state must be running, gil_wait, lock_wait, io_wait, sleeping or waiting, not"},
        {"GET /api/v1/profile?state=running&mode=tasks", "", 400,
         "state cannot be used with mode=tasks"},
        {"GET /api/v1/stream?state=running&mode=tasks&nest=true", "", 400, "state cannot be used"},
        {"GET /api/v1/lanes?limit=1001", "", 400, "limit must be a whole number from 0 to 1000"},
        {"GET /api/v1/lanes?last=5&from=1", "", 400, "last and from cannot be used together"},
        {"GET /api/v1/lanes?seconds=1", "", 400, "takes last, from, to, pid, thread and limit"},
        {PROFILE "?mode=nested_tasks", "", 400,
         "mode must be cpu, wall, gil, tasks, contention, alloc, heap or all"},
        {PROFILE "?nest=true", "", 400, "nest=true needs mode=tasks"},
        {PROFILE "?nest=true&mode=all", "", 400, "nest=true needs mode=tasks"},
        {PROFILE "?nest=1&mode=tasks", "", 400, "nest must be false or true"},
        {"GET /api/v1/stream?mode=wall&nest=true", "", 400, "nest=true needs mode=tasks"},
        {"GET /api/v1/tasks?id=0", "", 400, "id must be a whole number from 1 to 9007199254740991"},
        {"GET /api/v1/tasks?group=9007199254740992", "", 400, "group must"},
        {"GET /api/v1/tasks?awaited_by=x", "", 400, "awaited_by must"},
        {"GET /api/v1/tasks?limit=100001", "", 400,
         "limit must be a whole number from 0 to 100000"},
        {"GET /api/v1/tasks?offset=-1", "", 400, "offset must"},
        {"GET /api/v1/tasks?state=ready", "", 400, "takes pid, name, id, group, awaited_by, limit"},
        {"GET /api/v1/findings?last=1", "", 400, "takes pid"},
        {PROFILE "?format=svg&seconds=1", "", 400, "format must be json, folded, pprof"},
        {PROFILE "?mode=all&format=folded", "", 400,
         "mode must be cpu, wall, gil, tasks, "
         "contention, alloc or heap"},
        {PROFILE "?lines=yes", "", 400, "lines must be false or true"},
        {PROFILE "?thread=", "", 400, "thread must"},
        {PROFILE "?last=1&seconds=1", "", 400, "seconds and last cannot"},
        {PROFILE "?to=1&seconds=1", "", 400, "seconds and to cannot"},
        {PROFILE "?last=1&from=1", "", 400, "last and from cannot"},
        {PROFILE "?from=2&to=1", "", 400, "from must be no later than to"},
        {PROFILE "?from=1798189200000", "", 400, "from must be a time in Unix seconds"},
        {PROFILE "?seconds=3601", "", 400, "at most 3600"},
        {"GET /api/v1/stream?mode=all", "", 400,
         "mode must be cpu, wall, gil, tasks, "
         "contention, alloc or heap"},
        {"GET /api/v1/stream", "", 426, "WebSocket"},
        {"GET /api/v1/start", "", 405, "must be POST"},
        {"DELETE /", "", 405, "must be GET"},
        {"POST /api/v1/start%00", "", 404, "nothing at"},
        {"GET /views/../index.html", "", 404, "nothing at"},
        {"GET /api/v1/task", "", 404, "openapi.json lists the routes"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ask_with(cases[i].line, "", cases[i].body);
        assert_error(cases[i].status, cases[i].message);
    }
    assert_int_equal(fake.starts + fake.collects, 0);
    ask("GET /api/v1/reset");
    assert_contains(last.head, "Allow: POST\r\n");
    ask("POST /api/v1/status");
    assert_contains(last.head, "Allow: GET, HEAD\r\n");
}

static void oversized_requests_are_refused(void **state) {
    (void)state;
    static char text[100000];
    memset(text, 'x', sizeof text - 1);
    ask_with("POST /api/v1/start", "", text);
    assert_error(413, "at most 4096 bytes");
    call("GET", "/api/v1/profile", "thread", text);
    assert_error(400, "\"thread\" is too long");

    int client = open_client();
    const char *head =
        "POST /api/v1/start HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n";
    client_write(client, head, strlen(head));
    client_read(client);
    assert_error(413, "at most");

    char form[400] = "";
    for (int i = 0; i < 50; i++) {
        snprintf(form + strlen(form), sizeof form - strlen(form), "p%d=1&", i);
    }
    ask_with("POST /api/v1/start", "", form);
    assert_error(400, "one too many");
    assert_int_equal(fake.starts, 0);
}

static void head_has_no_body_and_does_not_sample(void **state) {
    (void)state;
    static const char *const lines[] = {"HEAD /", "HEAD /api/v1/status", "HEAD /healthz",
                                        "HEAD /api/v1/profile?seconds=3600"};
    int client = open_client();
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        client_send(client, lines[i], "", "");
        assert_int_equal(client_read_head(client), 200);
    }
    assert_int_equal(read(client, last.body, 1), 0);
    assert_int_equal(fake.starts, 0);
}

static void a_large_profile_arrives_whole(void **state) {
    (void)state;
    add_functions(5000);
    assert_int_equal(ask("GET /api/v1/profile?format=folded"), 200);
    assert_contains(last.head, "Transfer-Encoding: chunked");
    size_t size = last.size;
    assert_true(size > 900000);
    assert_int_equal(folded_total(), 5000);
    assert_int_equal(call("GET", "/api/v1/profile", "format", "folded"), 200);
    assert_int_equal(last.size, size);
    assert_int_equal(folded_total(), 5000);
}

static void a_target_may_be_a_whole_url(void **state) {
    (void)state;
    assert_int_equal(ask("GET http://localhost:1/api/v1/profile?format=folded"), 200);
    assert_contains(last.head, "text/plain");
    assert_int_equal(ask("GET HTTP://localhost"), 200);
    assert_string_equal(last.body, "<p>page");
    /* Its authority counts, and not Host. */
    assert_int_equal(ask("GET http://elsewhere.invalid/api/v1/status"), 401);
}

static void a_reply_has_the_date(void **state) {
    (void)state;
    time_t before = time(NULL);
    ask("GET /healthz");
    const char *header = strstr(last.head, "\r\nDate: ");
    struct tm date = {0};
    assert_non_null(strptime(header, "\r\nDate: %a, %d %b %Y %T GMT\r\n", &date));
    int weekday = date.tm_wday;
    assert_in_range(timegm(&date), before - 1, time(NULL) + 1);
    assert_int_equal(weekday, date.tm_wday);
}

int run_request_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(files_have_types_and_a_policy),
        SERVER_TEST(status_is_the_same_both_ways),
        SERVER_TEST(threads_are_described_while_stopped),
        SERVER_TEST(parameters_come_in_three_ways),
        SERVER_TEST(bad_requests_name_the_cause_and_change_nothing),
        SERVER_TEST(oversized_requests_are_refused),
        SERVER_TEST(head_has_no_body_and_does_not_sample),
        SERVER_TEST(a_large_profile_arrives_whole),
        SERVER_TEST(a_target_may_be_a_whole_url),
        SERVER_TEST(a_reply_has_the_date),
    };
    return cmocka_run_group_tests_name("requests", tests, NULL, NULL);
}
