/* The rule for slow operations. */
#include "client.h"

enum { CALL = 77, WORKER = 5000 };

/* It began at EPOCH. */
static void tell(uint64_t call, int seconds, const char *frames, lf_state state, bool is_over) {
    uint32_t stack = frames ? put_mixed(frames) : LF_NO_STACK;
    put_slow_call((lf_record_slow_call){call, EPOCH, EPOCH + seconds * LF_SECOND,
                                        frames ? 7 : LF_NO_THREAD, stack, state,
                                        .is_over = is_over},
                  "GET /cart");
}

static void assert_only(bool ongoing, const char *summary) {
    lf_finding_list *list = ask_findings();
    assert_int_equal(list->finding_count, 1);
    assert_string_equal(list->findings[0].summary, summary);
    assert_int_equal(list->findings[0].ongoing, ongoing);
    assert_int_equal(list->findings[0].id, 1);
    assert_int_equal(list->findings[0].thread, 7);
    lf_result_free(list);
}

static void one_finding_follows_the_call_to_its_end(void **state) {
    (void)state;
    tell(CALL, 5, "main app.py 2;total app.py 12", LF_STATE_RUNNING, false);
    commit(EPOCH + 5 * LF_SECOND);
    assert_only(true, "Operation \"GET /cart\" has taken 5.00 s so far, and is computing in total "
                      "(app.py:12).");

    tell(CALL, 6, "fetch app.py 30;read /usr/lib/python3.13/socket.py 706", LF_STATE_IO_WAIT,
         false);
    commit(EPOCH + 6 * LF_SECOND);
    tell(CALL, 7, NULL, 0, false);
    commit(EPOCH + 7 * LF_SECOND);
    assert_only(true, "Operation \"GET /cart\" has taken 7.00 s so far, and is waiting in fetch "
                      "(app.py:30), inside read (socket.py:706).");

    tell(CALL, 8, NULL, 0, true);
    commit(EPOCH + 9 * LF_SECOND);
    assert_only(false, "Operation \"GET /cart\" took 8.00 s, and was last seen waiting in fetch "
                       "(app.py:30), inside read (socket.py:706).");
    const char *json = encode(ask_findings(), LF_FORMAT_FINDINGS);
    assert_has(json, "\"kind\":\"slow_operation\"");
    assert_has(json, "\"operation\":\"GET /cart\",\"operation_id\":77");
    assert_int_equal(lf_store_findings_made(rig.store, LF_FINDING_SLOW_OPERATION), 1);
}

static void a_call_that_is_killed_is_not_said_to_go_on(void **state) {
    (void)state;
    static client view;
    client_open(&view, (lf_query){0});
    switch_to(WORKER);
    tell(CALL, 5, "fetch app.py 30", LF_STATE_IO_WAIT, false);
    commit(EPOCH + 5 * LF_SECOND);
    switch_to(PID);
    commit(EPOCH + 6 * LF_SECOND);
    client_poll(&view);
    assert_only(true, "Operation \"GET /cart\" in process 5000 has taken 5.00 s so far, and is "
                      "waiting in fetch (app.py:30).");

    lf_store_end_process(rig.store, WORKER);
    assert_only(false, "Operation \"GET /cart\" in process 5000 had not ended after 5.00 s, and "
                       "was last seen waiting in fetch (app.py:30).");
    client_poll(&view);
    client_check_findings(&view);
    client_close(&view);
}

static void a_stop_ends_it_too(void **state) {
    (void)state;
    tell(CALL, 5, "fetch app.py 30", LF_STATE_GIL_WAIT, false);
    commit(EPOCH + 5 * LF_SECOND);
    lf_store_pause(rig.store);
    assert_only(false, "Operation \"GET /cart\" had not ended after 5.00 s, and was last seen "
                       "waiting for the GIL in fetch (app.py:30).");
}

static void each_is_news_once(void **state) {
    (void)state;
    uint64_t seen = 0;
    lf_finding_row news;
    tell(CALL, 5, NULL, 0, true);
    tell(CALL + 1, 5, NULL, 0, false);
    commit(EPOCH + 5 * LF_SECOND);
    assert_true(lf_store_next_finding(rig.store, &seen, &news));
    assert_string_equal(news.summary, "Operation \"GET /cart\" took 5.00 s.");
    assert_true(lf_store_next_finding(rig.store, &seen, &news));
    assert_int_equal(news.operation_id, CALL + 1);
    tell(CALL + 1, 6, NULL, 0, true);
    commit(EPOCH + 6 * LF_SECOND);
    assert_false(lf_store_next_finding(rig.store, &seen, &news));
}

static void long_names_do_not_cut_the_sentence(void **state) {
    (void)state;
    const char *name = text_like("%0900d", 0);
    lf_record_frame frames[] = {{put_function(lf_bytes_of(name), "app.py", 1), INT32_MAX},
                                {put_function(lf_bytes_of(name), name, 1), INT32_MAX}};
    put_slow_call((lf_record_slow_call){CALL, 1, EPOCH, 7, put_frames(frames, 2), 1, .is_over = 1},
                  name);
    commit(EPOCH);
    lf_finding_list *list = ask_findings();
    const char *summary = list->findings[0].summary;
    assert_string_equal(summary + strlen(summary) - 13, ":2147483647).");
    assert_string_equal(list->findings[0].operation, name);
    lf_result_free(list);
}

static void a_crowd_of_them_leaves_room_for_a_deadlock(void **state) {
    (void)state;
    for (uint64_t call = 1; call <= 3000; call++) {
        tell(call, 5, NULL, 0, false);
    }
    put_deadlock(1, EPOCH, &(lf_record_member){7, LF_NO_STACK, LF_WAITS_FOR_OWNED_LOCK}, 1);
    commit(EPOCH + 5 * LF_SECOND);
    lf_finding_list *list = ask_findings();
    assert_int_equal(list->finding_count, 1000);
    assert_string_equal(list->findings[0].kind, "deadlock");
    lf_result_free(list);
}

static void a_record_that_makes_no_sense_is_counted(void **state) {
    (void)state;
    tell(0, 5, NULL, 0, false);
    tell((uint64_t)1 << 53, 5, NULL, 0, false);
    tell(CALL, -1, NULL, 0, false);
    tell(CALL, 5, NULL, LF_STATE_COUNT, false);
    assert_int_equal(try_commit(EPOCH + 5 * LF_SECOND), LF_INVALID);
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 4);
    assert_int_equal(lf_store_findings_made(rig.store, LF_FINDING_SLOW_OPERATION), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(one_finding_follows_the_call_to_its_end),
        RIG_TEST(a_call_that_is_killed_is_not_said_to_go_on),
        RIG_TEST(a_stop_ends_it_too),
        RIG_TEST(each_is_news_once),
        RIG_TEST(long_names_do_not_cut_the_sentence),
        RIG_TEST(a_crowd_of_them_leaves_room_for_a_deadlock),
        RIG_TEST(a_record_that_makes_no_sense_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
