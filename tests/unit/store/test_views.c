/* What a view says of itself, and that it gives the same answer later. */
#include "rig.h"

static const char *json_for(lf_query query) {
    return encode(ask(query), LF_FORMAT_JSON);
}

/* Until the next call. */
static const char *next_message(lf_stream *stream) {
    static char text[8192];
    lf_buffer out = {.budget = &rig.replies};
    assert_int_equal(lf_stream_next(stream, &rig.status, &out), LF_OK);
    snprintf(text, sizeof text, "%.*s", (int)out.size, out.data);
    lf_buffer_release(&out);
    return text;
}

static void a_window_that_ends_where_it_is_settled_never_changes(void **state) {
    (void)state;
    switch_to(5);
    commit(EPOCH + 2900 * MS);
    switch_to(PID);
    put_activity(LF_RECORD_PARK, EPOCH, 7, put_stack(1, 11), false);
    commit(EPOCH + 3200 * MS);
    assert_int_equal(lf_store_settled(rig.store), EPOCH + 2 * LF_SECOND);
    lf_query frozen = between((lf_query){.mode = LF_MODE_WALL}, EPOCH, lf_store_settled(rig.store));
    digest then = weigh(frozen);
    switch_to(5);
    put_work(EPOCH + 2950 * MS, 7, put_stack(2, 11), NULL, 50 * MS);
    commit(EPOCH + 4 * LF_SECOND);
    switch_to(PID);
    commit(EPOCH + 9500 * MS);
    assert_same(weigh(frozen), then);
    assert_int_equal(lf_store_settled(rig.store), EPOCH + 9 * LF_SECOND); /* 5 is stuck */
}

static void time_with_sampling_off_does_not_count_as_sampled(void **state) {
    (void)state;
    lf_stream *stream = lf_stream_new(rig.store, &(lf_query){0}, &rig.replies);
    commit(EPOCH + 2500 * MS);
    lf_store_pause(rig.store);
    commit(EPOCH + 5 * LF_SECOND);
    commit(EPOCH + 7 * LF_SECOND);
    assert_has(next_message(stream), "\"sampled\":2.5,\"sampled_until\":1800000002.5,");
    lf_store_resume(rig.store, EPOCH + 8 * LF_SECOND);
    commit(EPOCH + 10 * LF_SECOND);
    assert_has(next_message(stream), "\"sampled\":4.5,\"sampled_until\":1800000010,");
    lf_stream_free(stream);
    put_work(EPOCH, 7, put_stack(1, 11), NULL, 1);
    commit(rig.now);
    hand_over_store(1024);
    assert_has(json_for((lf_query){0}), "\"sampled\":4.5,");
    assert_has(json_for(between((lf_query){0}, EPOCH + 3 * LF_SECOND, EPOCH + 9 * LF_SECOND)),
               "\"sampled\":1,");

    for (int i = 0; i < 1000; i++) {
        lf_store_pause(rig.store);
        lf_store_resume(rig.store, rig.now + LF_SECOND);
        commit(rig.now + 3 * LF_SECOND);
    }
    lf_profile *profile = ask((lf_query){0});
    assert_in_range(profile->sampled, 2004500 * MS, 2004501 * MS);
    lf_result_free(profile);
}

static void a_filter_that_matches_nothing_says_which_values_exist(void **state) {
    (void)state;
    put_thread(7, "main");
    put_work(EPOCH, 7, put_stack(1, 11), "a=1,operation=pay", 5);
    put_work(EPOCH, 7, put_stack(1, 11), "a=2,operation=ship", 5);
    commit(EPOCH + 1);
    assert_has(
        json_for((lf_query){.label = "operation:pya", .pid = PID}),
        "\"filters\":{\"pid\":4242,\"label\":\"operation:pya\"},\"available\":{\"pid\":[4242],"
        "\"label\":[\"operation:pay\",\"operation:ship\"]},");
    assert_has(json_for((lf_query){.label = "b:1"}),
               "\"label\":[\"a:1\",\"operation:pay\",\"a:2\",\"operation:ship\"]");
    assert_has(json_for((lf_query){.thread = "mian", .by_state = true, .state = LF_STATE_SLEEPING}),
               "\"available\":{\"thread\":[\"main\"],\"state\":[\"running\"]}");
    assert_null(strstr(json_for((lf_query){.thread = "main"}), "available"));
}

static void put_await(const char *labels, lf_time time) {
    lf_record_task_time record = {rig.now, 7, put_stack(2, 11), time, .source = LF_SOURCE_AWAITS};
    record.labels = put_labels(labels);
    put(LF_RECORD_TASK_TIME, &record, sizeof record, (lf_bytes){0});
}

static void an_operations_wall_time_includes_its_awaits(void **state) {
    (void)state;
    lf_query query = {.mode = LF_MODE_WALL, .label = "operation:pay"};
    lf_stream *stream = lf_stream_new(rig.store, &query, &rig.replies);
    next_message(stream);
    put_work(EPOCH, 7, put_stack(1, 11), "a=1,operation=pay", 96);
    put_await("a=1,operation=pay", 2000);
    put_await("a=1,operation=ship", 50000);
    commit(EPOCH + 1);
    assert_int_equal(weigh(query).total, 2096);
    assert_has(next_message(stream), ",2000]]");
    lf_stream_free(stream);
    query.mode = LF_MODE_ALL;
    assert_int_equal(digest_of(ask(query), LF_MODE_WALL).total, 2096);
    assert_int_equal(digest_of(ask(query), LF_MODE_AWAITS).total, 0);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL}).total, 96);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL, .label = "a:1"}).total, 96);
}

static void a_stream_by_operation_names_each_weight(void **state) {
    (void)state;
    lf_stream *stream = lf_stream_new(rig.store, &(lf_query){.by_operation = true}, &rig.replies);
    for (int round = 0; round < 2; round++) {
        put_work(EPOCH, 7, put_stack(1, 11), "a=1,operation=pay", 1);
        put_work(EPOCH, 8, put_stack(1, 11), "a=2,operation=pay", 2);
        put_work(EPOCH, 7, put_stack(1, 11), NULL, 40);
        commit(EPOCH + 1);
        const char *message = next_message(stream);
        assert_has(message, round ? "\"delta\"" : "\"snapshot\"");
        assert_has(message, "\"weights\":[[7,3,\"pay\"],[7,40]]");
    }
    lf_stream_free(stream);
    assert_has(json_for((lf_query){.by_operation = true}), "{\"a\":\"2\",\"operation\":\"pay\"}");
}

static const char *thread_list(void) {
    lf_thread_list *list = NULL;
    assert_int_equal(lf_store_list_threads(rig.store, NULL, 0, 0, &rig.replies, &list), LF_OK);
    return encode(list, LF_FORMAT_THREADS);
}

static void a_wait_for_a_lock_goes_to_its_holder(void **state) {
    (void)state;
    lf_stream *stream = lf_stream_new(rig.store, &(lf_query){0}, &rig.replies);
    put_thread(7, "holder");
    put_activity(LF_RECORD_POSITION, EPOCH, 8, LF_NO_STACK, false);
    lf_record_holder holder = {7, put_mixed("sleep a.py 5"), put_mixed("take a.py 3"), 1};
    put(LF_RECORD_HOLDER, &holder, sizeof holder, (lf_bytes){"\x08\0\0\0mutex", 9});
    lf_record_contention waits = {{EPOCH, 7, holder.stack, .state = LF_STATE_LOCK_WAIT}, 8000};
    put(LF_RECORD_CONTENTION, &waits, sizeof waits, (lf_bytes){0});
    commit(EPOCH + 1);
    lf_store_reset(rig.store); /* it collects, and the holder's references move */
    assert_has(thread_list(), "\"blocked_by\":{\"pid\":4242,\"id\":7,\"name\":\"holder\","
                              "\"lock\":\"mutex\",\"taken_at\":{\"function\":\"take\",");
    assert_has(thread_list(), "\"stack\":[{\"function\":\"sleep\",");
    assert_has(next_message(stream), "\"lock\":\"mutex\",\"taken_at\":");

    waits.activity.stack = put_mixed("sleep a.py 5");
    put(LF_RECORD_CONTENTION, &waits, sizeof waits, (lf_bytes){0});
    commit(EPOCH + 2);
    assert_has(next_message(stream), "\"blocked_by\":null");
    lf_stream_free(stream);
    lf_query query = {LF_MODE_CONTENTION, .by_state = true, .state = LF_STATE_LOCK_WAIT};
    assert_string_equal(folded(query), "sleep (a.py:1) 8000\n");
    query.state = LF_STATE_GIL_WAIT;
    assert_int_equal(weigh(query).total + weigh((lf_query){.mode = LF_MODE_WALL}).total, 0);
}

static void context_frames_keep_their_kind_and_line(void **state) {
    (void)state;
    lf_record_frame frames[] = {
        {put_function(lf_bytes_of("a.html"), "t/a.html", lf_context_line(LF_CONTEXT_TEMPLATE)), 3},
        {put_function(lf_bytes_of("SELECT ?;"), "", lf_context_line(LF_CONTEXT_QUERY)), 0}};
    put_work(EPOCH, 7, put_frames(frames, 2), NULL, 5);
    commit(EPOCH + 1);
    hand_over_store(1024);
    assert_string_equal(folded((lf_query){.lines = true}), "a.html (t/a.html:3);SELECT ?, 5\n");
    assert_string_equal(folded((lf_query){0}), "a.html (t/a.html);SELECT ?, 5\n");
    assert_has(json_for((lf_query){0}),
               "\"file\":\"\",\"line\":0,\"context\":\"query\",\"first_line\":0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_window_that_ends_where_it_is_settled_never_changes),
        RIG_TEST(time_with_sampling_off_does_not_count_as_sampled),
        RIG_TEST(a_filter_that_matches_nothing_says_which_values_exist),
        RIG_TEST(an_operations_wall_time_includes_its_awaits),
        RIG_TEST(a_stream_by_operation_names_each_weight),
        RIG_TEST(a_wait_for_a_lock_goes_to_its_holder),
        RIG_TEST(context_frames_keep_their_kind_and_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
