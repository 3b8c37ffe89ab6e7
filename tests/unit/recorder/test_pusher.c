/* When the pusher sends, and what it keeps meanwhile, on a clock that the test moves. */
#include "../http/fake_sampler.h"
#include "clock.h"
#include "recorder/http_post.h"
#include "recorder/pusher.h"
#include "rig.h"

static struct {
    long status;
    lf_time retry_after;
    unsigned requests;
} receiver;

void __wrap_lf_http_post_send(lf_http_post *post) {
    receiver.requests++;
    post->status = receiver.status;
    post->retry_after = receiver.retry_after;
}

static fake_sampler fake;
static lf_profiler profiler;
static lf_thread account;
static lf_recorder *recorder;
static lf_pusher *pusher;

/* The clock stands still in a pause, so that waits for the request however long it takes. */
static void pass_seconds(int seconds) {
    for (int i = 0; i < 2 * seconds; i++) {
        elapsed += i % 2 ? 0 : LF_SECOND;
        lf_profiler_turn(&profiler);
        lf_pusher_turn(pusher);
        lf_pusher_pause(pusher);
    }
}

static int set_up(void **state) {
    (void)state;
    lf_server_config config = {
        .sampler = fake_sampler_init(&fake),
        .settings = {.hz = 100, .profiler_memory = 16 << 20},
        .python = "3.13.1",
        .command = "app.py",
    };
    assert_int_equal(lf_profiler_init(&profiler, &config), LF_OK);
    assert_non_null(recorder = lf_recorder_new(&profiler, &account, LC_GLOBAL_LOCALE));
    assert_non_null(pusher = lf_pusher_new(&profiler, recorder, &account));
    static const lf_push_options wanted = {.url = "nowhere", .shown_url = "nowhere"};
    lf_pusher_configure(pusher, &wanted);
    assert_true(lf_profiler_start(&profiler, (lf_sampling){.hz = 100}, LF_NEVER, &(lf_problem){0}));
    lf_pusher_turn(pusher);
    receiver.status = 200;
    receiver.retry_after = receiver.requests = 0;
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    lf_pusher_free(pusher);
    lf_recorder_free(recorder);
    lf_profiler_destroy(&profiler);
    fake_sampler_destroy(&fake);
    assert_int_equal(profiler.answer_budget.used + profiler.client_budget.used, 0);
    return 0;
}

static void it_pushes_every_ten_seconds_and_once_more_after_a_stop(void **state) {
    (void)state;
    pass_seconds(35);
    assert_int_equal(profiler.pushes, 3);
    lf_profiler_stop(&profiler);
    pass_seconds(60);
    assert_int_equal(profiler.pushes, 4);
    lf_pusher_take_rest(pusher);
    lf_pusher_flush(pusher);
    assert_int_equal(receiver.requests, 4);
}

static void an_outage_keeps_the_last_minute_and_counts_the_rest(void **state) {
    (void)state;
    receiver.status = 503;
    pass_seconds(205);
    assert_int_equal(profiler.pushes_lost, 14);
    assert_in_range(receiver.requests, 195 / 16, 5 + 195 / 8);
    assert_string_equal(profiler.push_note, "cannot push to nowhere: it answered 503");
    receiver.status = 200;
    lf_pusher_flush(pusher);
    assert_int_equal(profiler.pushes, 6);
    assert_string_equal(profiler.push_note, "");
}

static void a_refusal_is_not_repeated(void **state) {
    (void)state;
    receiver.status = 400;
    pass_seconds(25);
    assert_int_equal(receiver.requests, 2);
    assert_int_equal(profiler.pushes_lost, 2);
}

static void retry_after_holds_even_at_the_exit(void **state) {
    (void)state;
    receiver.status = 429;
    receiver.retry_after = 30 * LF_SECOND;
    pass_seconds(39);
    assert_int_equal(receiver.requests, 1);
    pass_seconds(1);
    assert_int_equal(receiver.requests, 2);
    lf_pusher_take_rest(pusher);
    lf_pusher_flush(pusher);
    assert_int_equal(receiver.requests, 2);
    assert_int_equal(profiler.pushes_lost, 5);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(it_pushes_every_ten_seconds_and_once_more_after_a_stop),
        TEST(an_outage_keeps_the_last_minute_and_counts_the_rest),
        TEST(a_refusal_is_not_repeated),
        TEST(retry_after_holds_even_at_the_exit),
    };
    return cmocka_run_group_tests_name("pusher", tests, NULL, NULL);
}
