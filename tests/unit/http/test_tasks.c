/* Tasks and findings through the routes, and what the sampler is asked for. */
#include "fixture.h"

static const cJSON *first_of(const char *list, const char *name) {
    const cJSON *item = cJSON_GetObjectItem(cJSON_GetArrayItem(last_field(list), 0), name);
    assert_non_null(item);
    return item;
}

static void the_query_reaches_the_sampler(void **state) {
    (void)state;
    fake.tasks = 1500;
    assert_int_equal(ask("GET /api/v1/tasks?name="), 200);
    assert_int_equal(cJSON_GetArraySize(last_field("tasks")), 1000);
    assert_int_equal(last_number("next_offset"), 1000);
    assert_string_equal(first_of("tasks", "name")->valuestring, "any 0 0 0");

    ask("GET /api/v1/tasks?name=a%ff&id=9007199254740991&group=2&awaited_by=3&offset=1499");
    assert_string_equal(first_of("tasks", "name")->valuestring,
                        "a\xef\xbf\xbd 9007199254740991 2 3");
    assert_int_equal(first_of("tasks", "id")->valueint, 1500);
    assert_true(cJSON_IsNull(last_field("next_offset")));

    assert_int_equal(call("GET", "/api/v1/tasks", "limit", "0"), 200);
    assert_int_equal(cJSON_GetArraySize(last_field("tasks")), 0);
    assert_int_equal(first_of("groups", "count")->valueint, 1500);
    assert_int_equal(fake.starts, 0);
}

static void ten_thousand_tasks_come_in_one_reply(void **state) {
    (void)state;
    double before = memory_in_use();
    fake.tasks = 10003;
    assert_int_equal(ask("GET /api/v1/tasks?limit=100000"), 200);
    assert_int_equal(cJSON_GetArraySize(last_field("tasks")), 10003);
    assert_true(cJSON_IsNull(last_field("next_offset")));
    assert_null(strstr(last.body, "[overflow]"));
    WAIT_UNTIL(memory_in_use() < before + 4096);
}

static void tasks_are_counted_only_for_those_who_need_them(void **state) {
    (void)state;
    static const struct {
        const char *line;
        lf_task_urgency urgency;
    } cases[] = {
        {"GET /api/v1/profile?mode=tasks", LF_TASKS_NOW},
        {"GET /api/v1/profile?mode=wall", LF_TASKS_AS_THEY_ARE},
        {"GET /api/v1/profile?mode=tasks&nest=true&format=folded", LF_TASKS_NOW},
        {"GET /api/v1/threads", LF_TASKS_AS_THEY_ARE},
        {"GET /api/v1/profile?mode=all&nest=false", LF_TASKS_NOW},
        {"GET /api/v1/findings", LF_TASKS_AS_THEY_ARE},
        {"GET /api/v1/status", LF_TASKS_AS_THEY_ARE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(ask(cases[i].line), 200);
        assert_int_equal(fake.urgency, cases[i].urgency);
    }
    assert_int_equal(fake.cheap_counts, 0);

    fake.tasks = 5;
    int client = open_stream("mode=tasks&nest=true", 0);
    client_read_frame(client);
    assert_contains(last.body, "\"tasks\":{\"total\":5,");
    fake.tasks = 6;
    WAIT_UNTIL(client_read_frame(client) && strstr(last.body, "\"count\":6,"));
}

static void a_recording_holds_the_task_time_between_its_ends(void **state) {
    (void)state;
    fake.tasks = 1;
    assert_int_equal(ask("GET /api/v1/profile?mode=tasks&seconds=0.02&format=folded"), 200);
    long long recorded = folded_total();
    assert_true(recorded >= 2 * 20000);
    ask("GET /api/v1/profile?format=folded");
    assert_int_equal(recorded, 2 * folded_total());

    /* Time that the sampler was holding back at the start is not the recording's. */
    ask("POST /api/v1/start");
    WAIT_UNTIL(ask("GET /api/v1/profile?format=folded") && folded_total() > recorded / 2 + 10000);
    long long before = folded_total();
    ask("GET /api/v1/profile?mode=tasks&nest=true&seconds=0.02&format=folded");
    recorded = folded_total();
    ask("GET /api/v1/profile?format=folded");
    assert_in_range(recorded, 3 * 20000, 3 * (folded_total() - before));
}

static void a_reset_drops_the_task_time_that_was_held_back(void **state) {
    (void)state;
    fake.tasks = 1;
    ask("GET /api/v1/profile?seconds=0.01");
    ask("POST /api/v1/reset");
    assert_int_equal(ask("GET /api/v1/profile?mode=tasks&format=folded"), 200);
    assert_int_equal(folded_total(), 0);
}

static void findings_follow_the_setting_and_end_with_a_stop(void **state) {
    (void)state;
    ask("POST /api/v1/start");
    assert_contains(last.body, "\"tasks_note\":null,\"blocked_after\":0.1,");
    fake.stall_length = 50 * LF_MILLISECOND;
    assert_int_equal(ask("GET /api/v1/findings"), 200);
    assert_int_equal(cJSON_GetArraySize(last_field("findings")), 0);

    pause_server();
    lf_options settings = lf_server_get_settings(server);
    settings.blocked_after = 20 * LF_MILLISECOND;
    lf_server_set_settings(server, settings);
    resume_server();
    ask("GET /api/v1/findings");
    assert_true(cJSON_IsTrue(first_of("findings", "ongoing")));
    client_read_frame(open_stream("", 0));
    assert_contains(last.body, "on worker for 0.050 s, computing in work (app.py:11).");

    ask("POST /api/v1/stop");
    assert_contains(last.body, "\"blocked_after\":0.02,");
    ask("GET /api/v1/findings");
    assert_true(cJSON_IsFalse(first_of("findings", "ongoing")));
    ask("POST /api/v1/reset");
    ask("GET /api/v1/findings");
    assert_int_equal(cJSON_GetArraySize(last_field("findings")), 0);
}

int run_task_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(the_query_reaches_the_sampler),
        SERVER_TEST(ten_thousand_tasks_come_in_one_reply),
        SERVER_TEST(tasks_are_counted_only_for_those_who_need_them),
        SERVER_TEST(a_recording_holds_the_task_time_between_its_ends),
        SERVER_TEST(a_reset_drops_the_task_time_that_was_held_back),
        SERVER_TEST(findings_follow_the_setting_and_end_with_a_stop),
    };
    return cmocka_run_group_tests_name("tasks", tests, NULL, NULL);
}
