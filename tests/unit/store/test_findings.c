/* The list of findings, and the rule for blocked loops. */
#include "client.h"

enum { LOOP = 7 };

static client view;

/* Times are milliseconds after the last batch. */
static void put_news(uint32_t step, int start, int until, uint32_t stack, lf_state state) {
    put_stall((lf_record_stall){rig.now + start * MS, rig.now + until * MS, LOOP, step, stack,
                                state, 0, LF_STALL_LOOP, 0});
}

static void put_end(uint32_t step, int start, int until) {
    put_stall((lf_record_stall){rig.now + start * MS, rig.now + until * MS, LOOP, step, LF_NO_STACK,
                                0, 1, LF_STALL_LOOP, 0});
}

/* One function for each letter, outermost first. The innermost is on `line`. */
static uint32_t put_path(const char *letters, int32_t line) {
    lf_record_frame frames[16];
    size_t depth = strlen(letters);
    for (size_t i = 0; i < depth; i++) {
        frames[i].function = put_function((lf_bytes){letters + i, 1}, "/srv/app.py", 1);
        frames[i].line = i + 1 < depth ? line % 7 + 1 : line;
    }
    return put_frames(frames, depth);
}

static uint32_t count_findings(void) {
    lf_finding_list *list = ask_findings();
    uint32_t count = list->finding_count;
    lf_result_free(list);
    return count;
}

static void assert_newest(uint64_t id, bool ongoing, const char *part) {
    lf_finding_list *list = ask_findings();
    assert_true(list->finding_count > 0);
    assert_has(list->findings[0].summary, part);
    assert_int_equal(list->findings[0].id, id);
    assert_int_equal(list->findings[0].ongoing, ongoing);
    lf_result_free(list);
}

static void a_finding_has_its_shape(void **state) {
    (void)state;
    assert_string_equal(encode(ask_findings(), LF_FORMAT_FINDINGS),
                        "{\"dropped\":0,\"findings\":[]}");
    put_thread(LOOP, "MainThread");
    put_news(1, 500, 510, put_path("b", 34), LF_STATE_SLEEPING);
    put_end(1, 499, 700);
    commit(rig.now + LF_SECOND);
    assert_string_equal(
        encode(ask_findings(), LF_FORMAT_FINDINGS),
        "{\"dropped\":0,\"findings\":[{\"id\":1,\"kind\":\"loop_blocked\",\"pid\":4242,"
        "\"thread\":7,\"start\":1800000000.499,\"seconds\":0.201,\"ongoing\":false,\"summary\":"
        "\"One step held the event loop on MainThread for 0.20 s, waiting in b (app.py:34).\","
        "\"group\":\"002c657d1906d467\","
        "\"stack\":[{\"function\":\"b\",\"file\":\"/srv/"
        "app.py\",\"line\":34,\"module\":\"app\",\"own\":true}]}]}");
}

static void the_setting_is_the_shortest_that_counts(void **state) {
    (void)state;
    put_end(1, 0, 99);
    commit(rig.now + LF_SECOND);
    assert_int_equal(count_findings(), 0);
    put_end(2, 0, 100);
    commit(rig.now + LF_SECOND);
    assert_newest(1, false, "held the event loop on thread 7 for 0.10 s.");
    lf_store_set_blocked_after(rig.store, 5 * MS);
    put_news(3, 0, 5, put_path("a", 3), LF_STATE_GIL_WAIT);
    commit(rig.now + LF_SECOND);
    assert_newest(2, true, "for 0.005 s, waiting for the GIL in a (app.py:3).");
}

static void an_ongoing_finding_grows_until_its_stall_ends(void **state) {
    (void)state;
    client_open(&view, (lf_query){0});
    for (uint32_t way = 1; way <= 4; way++) {
        put_thread(LOOP, "loop");
        put_news(1, 0, 250, put_path("a", 3), LF_STATE_RUNNING);
        commit(rig.now + 250 * MS);
        assert_newest(way, true, "has held the event loop on loop for 0.25 s, computing in a");
        lf_store_reset(rig.store);
        assert_int_equal(count_findings(), 1);
        put_news(1, -250, 0, put_path("b", 4), LF_STATE_IO_WAIT);
        put_news(1, -250, 1000, LF_NO_STACK, LF_STATE_RUNNING);
        commit(rig.now + LF_SECOND);
        client_poll(&view);
        commit(rig.now);
        client_poll(&view);
        assert_int_equal(view.rows, 0);
        if (way == 1) {
            put_end(1, -1250, 0);
        } else if (way == 2) {
            put_end(2, 0, 1);
        } else if (way == 3) {
            put_event(LF_RECORD_EXIT, rig.now, LOOP);
        } else {
            lf_store_pause(rig.store);
        }
        commit(rig.now + LF_SECOND);
        assert_newest(way, false, "step held the event loop on loop for 1.25 s, waiting in b");
        client_poll(&view);
        assert_int_equal(view.rows, 1);
        client_check_findings(&view);
    }
    client_close(&view);
}

/* A stall that goes through `count` stacks of 1 ms each under `prefix`, beside one wait. */
static void spread(const char *prefix, int count, bool wait_first, int wait) {
    int time = 0;
    for (int i = 0; i <= count; i++) {
        if (i == (wait_first ? 0 : count)) {
            put_news(1, 0, time, put_path("hw", 2), LF_STATE_SLEEPING);
            time += wait;
        } else {
            char path[16];
            snprintf(path, sizeof path, "%s%c", prefix, 'A' + i % 20);
            put_news(1, 0, time++, put_path(path, 1 + i), LF_STATE_RUNNING);
        }
    }
    put_end(1, 0, time);
    commit(rig.now + 10 * LF_SECOND);
}

static void a_spread_computation_beats_a_shorter_wait(void **state) {
    (void)state;
    uint64_t id = 0;
    for (int count = 60; count < 2000; count *= 5) {
        for (int way = 0; way < 4; way++) {
            spread(way & 1 ? "h" : "hc", count, way & 2, count * 3 / 4);
            assert_newest(++id, false, way & 1 ? "computing in h (" : "computing in c (");
            spread(way & 1 ? "h" : "hc", count, way & 2, count * 5 / 4);
            assert_newest(++id, false, "waiting in w (app.py:2)");
        }
    }
}

static void the_heaviest_branch_is_followed_by_function(void **state) {
    (void)state;
    put_news(1, 0, 0, put_path("hx", 9), LF_STATE_RUNNING);
    put_news(1, 0, 50, put_path("hcd", 9), LF_STATE_RUNNING);
    put_news(1, 0, 85, put_path("hc", 10), LF_STATE_RUNNING);
    put_news(1, 0, 100, put_path("hc", 11), LF_STATE_RUNNING);
    put_news(1, 0, 120, put_path("hc", 12), LF_STATE_RUNNING);
    put_end(1, 0, 130);
    commit(rig.now + LF_SECOND);
    assert_newest(1, false, "computing in c (app.py:11).");
}

static void a_summary_survives_long_names_and_markers(void **state) {
    (void)state;
    char name[1000] = "";
    for (size_t i = 0; i + 3 < sizeof name; i += 3) {
        memcpy(name + i, "関", sizeof "関");
    }
    put_thread(LOOP, name);
    lf_record_frame frames[] = {{put_function(lf_bytes_of(name), name, 1), INT32_MAX},
                                {LF_MARKER_ID(LF_MARKER_GC), 0}};
    put_stall((lf_record_stall){1, rig.now, LOOP, 1, put_frames(frames, 2), LF_STATE_GIL_WAIT, 0,
                                LF_STALL_LOOP, 0});
    commit(rig.now);
    assert_newest(1, true, "関 for 1800000000.00 s, waiting for the GIL in 関");
    assert_newest(1, true, "関:2147483647).");
    put_news(2, 0, 200, LF_MARKER_ID(LF_MARKER_OVERFLOW), LF_STATE_RUNNING);
    commit(rig.now + LF_SECOND);
    assert_newest(2, true, "for 0.20 s, computing.");
}

static void a_collection_is_named_and_is_one_fault_on_any_line(void **state) {
    (void)state;
    for (int32_t line = 1; line <= 2; line++) {
        lf_record_frame frames[] = {{put_function(lf_bytes_of("a"), "/srv/app.py", 1), line},
                                    {LF_MARKER_ID(LF_MARKER_GC), 0}};
        put_news((uint32_t)line, 0, 200, put_frames(frames, 2), LF_STATE_RUNNING);
        put_end((uint32_t)line, 0, 200);
        commit(rig.now + LF_SECOND);
    }
    assert_newest(2, false, "for 0.20 s, collecting garbage in a (app.py:2).");
    put_news(3, 0, 200, put_path("a", 2), LF_STATE_RUNNING);
    commit(rig.now + LF_SECOND);
    lf_finding_list *list = ask_findings();
    assert_int_not_equal(list->findings[0].group, list->findings[1].group);
    assert_int_equal(list->findings[1].group, list->findings[2].group);
    lf_result_free(list);
}

static void stalls_that_make_no_sense_are_counted(void **state) {
    (void)state;
    put_stall((lf_record_stall){0, EPOCH, LOOP, 1, LF_NO_STACK, 0, 0, LF_STALL_LOOP, 0});
    put_stall((lf_record_stall){2, 1, LOOP, 1, LF_NO_STACK, 0, 0, LF_STALL_LOOP, 0});
    put_stall((lf_record_stall){1, EPOCH, LF_NO_THREAD, 1, LF_NO_STACK, 0, 0, LF_STALL_LOOP, 0});
    put_stall(
        (lf_record_stall){1, EPOCH, LOOP, 1, LF_NO_STACK, LF_STATE_COUNT, 0, LF_STALL_LOOP, 0});
    put_stall((lf_record_stall){1, EPOCH, LOOP, 1, LF_NO_STACK, 0, 2, LF_STALL_LOOP, 0});
    put_stall((lf_record_stall){EPOCH, INT64_MAX, LOOP, 1, 77, 0, 1, LF_STALL_LOOP, 0});
    assert_int_equal(try_commit(EPOCH + LF_SECOND), LF_INVALID);
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 6);
    assert_newest(1, false, "for 1.00 s, computing.");
}

/* Each on a stack of its own. Returns how many findings are kept. */
static uint32_t block_often(uint32_t times, size_t depth) {
    for (uint32_t i = 0; i < times; i++) {
        put_news(i, 0, 0, put_unique_stack(depth), LF_STATE_RUNNING);
        put_end(i, 0, 200);
        commit(rig.now + LF_SECOND);
        if (i % 7 == 0) {
            client_poll(&view);
        }
    }
    client_poll(&view);
    client_check_findings(&view);
    return count_findings();
}

static void the_latest_findings_are_kept_and_ongoing_ones(void **state) {
    (void)state;
    client_open(&view, (lf_query){0});
    assert_int_equal(block_often(1100, 1), 1000);
    assert_int_equal(view.findings_dropped, 100);
    assert_int_equal(view.snapshots, 1);

    lf_store_reset(rig.store);
    put_stall((lf_record_stall){1, rig.now, LOOP + 1, 1, put_stack(1, 11), 0, 0, LF_STALL_LOOP, 0});
    uint32_t kept = block_often(1300, 1);
    assert_in_range(kept, 900, 1000);
    assert_int_equal(view.findings_dropped + kept, 1301);
    assert_true(view.findings[1101].id == 1101 && view.findings[1101].ongoing);
    assert_in_range(view.snapshots, 3, 6);

    /* Too many for one message or reply. */
    client_close(&view);
    rig.replies.limit = MIB / 4;
    client_open(&view, (lf_query){0});
    for (int i = 0; i < 2; i++) {
        client_poll(&view);
        assert_in_range(view.findings_dropped, 1000, 1290);
        assert_int_equal(view.findings[2401 % MAX_CLIENT_FINDINGS].id, 2401);
    }
    assert_int_equal(view.snapshots, 1);
    lf_finding_list *list = ask_findings();
    assert_in_range(list->finding_count, 100, kept - 1);
    assert_int_equal(list->finding_count + list->findings_dropped, 1301);
    lf_result_free(list);
    client_close(&view);
}

static void findings_obey_a_small_limit(void **state) {
    (void)state;
    client_open(&view, (lf_query){0});
    put_unique_stack(50);
    put_thread(LOOP + 1, "stuck");
    put_stall((lf_record_stall){1, rig.now, LOOP + 1, 1, put_stack(1, 11), 0, 0, LF_STALL_LOOP, 0});
    block_often(300, 1);
    rig.memory.limit = MIB / 4;
    uint32_t kept = block_often(300, 40);
    assert_in_range(kept, 2, 50);
    assert_int_equal(view.findings_dropped + kept, 601);
    assert_newest(601, false, "computing in made");
    assert_int_equal(view.findings[1].stack, hash_put_stack(1, 11));
    lf_finding_list *list = ask_findings();
    assert_non_null(strstr(list->findings[kept - 1].summary, "on stuck for"));
    lf_result_free(list);
    client_close(&view);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_finding_has_its_shape),
        RIG_TEST(the_setting_is_the_shortest_that_counts),
        RIG_TEST(an_ongoing_finding_grows_until_its_stall_ends),
        RIG_TEST(a_spread_computation_beats_a_shorter_wait),
        RIG_TEST(the_heaviest_branch_is_followed_by_function),
        RIG_TEST(a_summary_survives_long_names_and_markers),
        RIG_TEST(a_collection_is_named_and_is_one_fault_on_any_line),
        RIG_TEST(stalls_that_make_no_sense_are_counted),
        RIG_TEST(the_latest_findings_are_kept_and_ongoing_ones),
        RIG_TEST(findings_obey_a_small_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
