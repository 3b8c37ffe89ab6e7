/* The `native` setting, and the dump of threads, through the routes. */
#include "fixture.h"

static void assert_native(bool native, unsigned starts) {
    assert_int_equal(ask("GET /api/v1/status"), 200);
    assert_int_equal(cJSON_IsTrue(last_field("native")), native);
    assert_int_equal(fake.native, native);
    assert_int_equal(fake.starts, starts);
}

static void set_native(bool native) {
    pause_server();
    lf_options settings = lf_server_get_settings(server);
    settings.native = native;
    lf_server_set_settings(server, settings);
    resume_server();
}

static void native_applies_at_once_and_stays(void **state) {
    (void)state;
    ask("POST /api/v1/start");
    assert_native(false, 1);
    ask("POST /api/v1/start?native=true");
    assert_native(true, 2);
    ask("POST /api/v1/start");
    assert_native(true, 2);
    ask("POST /api/v1/stop");
    assert_int_equal(ask("GET /api/v1/profile?seconds=0.001"), 200);
    assert_native(true, 3);
    ask("POST /api/v1/start?hz=7");
    assert_native(true, 4);
    set_native(false);
    assert_native(false, 5);
}

static void a_refusal_keeps_the_setting(void **state) {
    (void)state;
    ask("POST /api/v1/start");
    fake.refusal = "no room";
    assert_int_equal(ask("POST /api/v1/start?native=true"), 503);
    assert_native(false, 1);
    set_native(true);
    assert_native(false, 1);
}

static void only_the_reply_that_asks_has_the_dump(void **state) {
    (void)state;
    assert_int_equal(ask("GET /api/v1/threads?native=true"), 200);
    assert_int_equal(cJSON_GetArraySize(last_field("threads")), 3);
    assert_contains(last.body, "\"name\":\"foreign\"");
    assert_int_equal(ask("GET /api/v1/threads"), 200);
    assert_int_equal(cJSON_GetArraySize(last_field("threads")), 2);
    assert_native(false, 0);
}

int run_native_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(native_applies_at_once_and_stays),
        SERVER_TEST(a_refusal_keeps_the_setting),
        SERVER_TEST(only_the_reply_that_asks_has_the_dump),
    };
    return cmocka_run_group_tests_name("native", tests, NULL, NULL);
}
