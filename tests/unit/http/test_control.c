/* Who starts and stops the sampler: people, timers, and requests for the next seconds. */
#include "fixture.h"

#define SLEEPER_FOR "GET /api/v1/profile?format=folded&mode=wall&thread=sleeper&seconds="

static void start_stop_and_reset(void **state) {
    (void)state;
    ask("POST /api/v1/start?hz=250");
    ask("POST /api/v1/start");
    assert_true(cJSON_IsTrue(last_field("sampling")));
    assert_int_equal(last_number("hz"), 250);
    unsigned collects = fake.collects;
    WAIT_UNTIL(fake.collects > collects);

    ask("POST /api/v1/stop");
    ask("POST /api/v1/stop");
    assert_true(cJSON_IsFalse(last_field("sampling")));
    assert_int_equal(last_number("achieved_hz"), 0);
    assert_true(last_number("samples") > 0);
    assert_int_equal(fake.starts, 1);
    assert_int_equal(fake.stops, 1);
    ask("GET /api/v1/profile?format=folded");
    assert_contains(last.body, "main (app.py:1);work (app.py:10) ");
    ask("GET /api/v1/profile?format=folded&lines=true&mode=wall&thread=8&last=60");
    assert_contains(last.body, "main (app.py:2);nap (app.py:21) ");
    assert_null(strstr(last.body, "work"));

    ask("POST /api/v1/reset");
    assert_int_equal(last_number("samples"), 0);
    ask("GET /api/v1/profile?format=folded");
    assert_string_equal(last.body, "");
}

static void a_refused_start_changes_nothing(void **state) {
    (void)state;
    fake.refusal = "there are no timers";
    assert_int_equal(ask("POST /api/v1/start?hz=5"), 503);
    assert_contains(last.body, "there are no timers");
    assert_int_equal(ask(SLEEPER_FOR "60"), 503);
    assert_false(is_sampling());
    assert_int_equal(last_number("hz"), 100);
}

static void a_timed_start_stops_unless_it_is_replaced(void **state) {
    (void)state;
    ask("POST /api/v1/start?seconds=3600");
    double now = (double)lf_clock_now() / LF_SECOND;
    assert_in_range(last_number("stops_at") - now, 3500, 3601);
    ask("POST /api/v1/start");
    assert_true(cJSON_IsNull(last_field("stops_at")));
    ask("POST /api/v1/start?seconds=0.05");
    WAIT_UNTIL(!fake.running);
    assert_false(is_sampling());
    assert_true(cJSON_IsNull(last_field("stops_at")));
}

static void overlapping_waits_are_each_exact(void **state) {
    (void)state;
    int longer = begin(SLEEPER_FOR "0.4");
    WAIT_UNTIL(fake.running);
    int shorter = begin(SLEEPER_FOR "0.123");
    assert_int_equal(ask("POST /api/v1/reset"), 200);
    assert_int_equal(client_read(shorter), 200);
    assert_int_equal(folded_total(), 123000);
    assert_int_equal(client_read(longer), 200);
    assert_int_equal(folded_total(), 400000);
    assert_false(is_sampling());

    client_send(longer, "GET /healthz", "", "");
    assert_int_equal(client_read(longer), 200);
}

static void a_start_outlasts_a_wait_and_a_wait_a_timed_start(void **state) {
    (void)state;
    int client = begin(SLEEPER_FOR "0.2");
    WAIT_UNTIL(fake.starts);
    ask("POST /api/v1/start");
    assert_int_equal(client_read(client), 200);
    assert_true(is_sampling());

    ask("POST /api/v1/start?seconds=0.05");
    assert_int_equal(ask(SLEEPER_FOR "0.2"), 200);
    assert_int_equal(folded_total(), 200000);
    assert_false(is_sampling());
}

static void a_stop_is_obeyed_during_a_wait(void **state) {
    (void)state;
    lf_call *waiting =
        lf_call_new(server, "GET", "/api/v1/profile", &(lf_parameter){"seconds", "3600"}, 1);
    WAIT_UNTIL(fake.running);
    ask("POST /api/v1/stop");
    assert_false(is_sampling());
    assert_false(lf_call_wait(waiting, 0));

    pause_server();
    lf_server_shut_down(server);
    assert_false(lf_server_is_idle(server));
    resume_server();
    assert_true(lf_call_wait(waiting, TIMEOUT_SECONDS * LF_SECOND));
    lf_bytes body;
    assert_int_equal(lf_call_reply(waiting, &body), 200);
    assert_true(lf_server_is_idle(server));
    lf_call_free(waiting);
}

static void a_client_that_leaves_releases_its_wait(void **state) {
    (void)state;
    int client = begin(SLEEPER_FOR "3600");
    WAIT_UNTIL(fake.running);
    hang_up(client);
    WAIT_UNTIL(!fake.running);

    lf_parameter seconds = {"seconds", "3600"};
    lf_call *waiting = lf_call_new(server, "GET", "/api/v1/profile", &seconds, 1);
    WAIT_UNTIL(fake.running);
    lf_call_free(waiting);
    WAIT_UNTIL(!fake.running);

    /* These two are still the server's to clean up when it is freed. */
    waiting = lf_call_new(server, "GET", "/api/v1/profile", &seconds, 1);
    WAIT_UNTIL(fake.running);
    pause_server();
    lf_call_free(waiting);
    lf_call_free(lf_call_new(server, "POST", "/api/v1/start", NULL, 0));
}

static void waits_are_bounded_in_number(void **state) {
    (void)state;
    lf_call *waiting[16];
    for (int i = 0; i < 16; i++) {
        waiting[i] =
            lf_call_new(server, "GET", "/api/v1/profile", &(lf_parameter){"seconds", "3600"}, 1);
    }
    assert_int_equal(call("GET", "/api/v1/profile", "seconds", "3600"), 429);
    assert_int_equal(ask(SLEEPER_FOR "3600"), 429);
    for (int i = 0; i < 16; i++) {
        lf_call_free(waiting[i]);
    }
    WAIT_UNTIL(!fake.running);
}

static void new_settings_apply_at_once(void **state) {
    (void)state;
    ask("POST /api/v1/start?hz=7");
    add_functions(40000);
    assert_true(memory_in_use() > 6 << 20);
    pause_server();
    lf_options settings = lf_server_get_settings(server);
    assert_int_equal(settings.hz, 7);
    settings.hz = 9;
    settings.profiler_memory = 8 << 20;
    lf_server_set_settings(server, settings);
    assert_int_equal(fake.hz, 9);
    resume_server();
    assert_true(memory_in_use() < 6 << 20);
}

static void *call_repeatedly(void *failures) {
    for (int i = 0; i < 200; i++) {
        lf_call *made = lf_call_new(server, "POST", i % 2 ? "/api/v1/stop" : "/api/v1/start", 0, 0);
        lf_bytes body;
        if (i % 5) {
            *(atomic_int *)failures += !lf_call_wait(made, TIMEOUT_SECONDS * LF_SECOND) ||
                                       lf_call_reply(made, &body) != 200;
        }
        lf_call_free(made);
    }
    return NULL;
}

static void calls_from_many_threads_survive_pauses(void **state) {
    (void)state;
    atomic_int failures = 0;
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, call_repeatedly, &failures), 0);
    }
    for (int i = 0; i < 40; i++) {
        pause_server();
        lf_server_unlisten(server, listening.id);
        if (i % 2) {
            assert_int_equal(listen_on(server, "localhost", 0, false, &listening), LF_OK);
        }
        resume_server();
        is_sampling();
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(failures, 0);
}

int run_control_tests(void) {
    const struct CMUnitTest tests[] = {
        SERVER_TEST(start_stop_and_reset),
        SERVER_TEST(a_refused_start_changes_nothing),
        SERVER_TEST(a_timed_start_stops_unless_it_is_replaced),
        SERVER_TEST(overlapping_waits_are_each_exact),
        SERVER_TEST(a_start_outlasts_a_wait_and_a_wait_a_timed_start),
        SERVER_TEST(a_stop_is_obeyed_during_a_wait),
        SERVER_TEST(a_client_that_leaves_releases_its_wait),
        SERVER_TEST(waits_are_bounded_in_number),
        SERVER_TEST(new_settings_apply_at_once),
        SERVER_TEST(calls_from_many_threads_survive_pauses),
    };
    return cmocka_run_group_tests_name("control", tests, NULL, NULL);
}
