/* The samples of OpenTelemetry's traces. */
#include "rig.h"

static lf_record_activity traced(uint32_t trace, uint32_t function, lf_state state) {
    lf_record_activity activity = {rig.now, 7, put_stack(function, 11), .state = state};
    activity.labels = put_traced_labels("operation=pay", trace_of(trace, 1));
    return activity;
}

static lf_weight total_in(uint32_t trace, lf_mode mode) {
    return weigh(in_trace((lf_query){.mode = mode}, trace)).total;
}

static bool is_kept(uint32_t trace) {
    lf_query query = in_trace((lf_query){0}, trace);
    lf_profile *profile = NULL;
    lf_status status = lf_store_query(rig.store, &query, &rig.replies, &profile);
    assert_true(status == LF_OK || status == LF_INVALID);
    lf_result_free(profile);
    return status == LF_OK;
}

static void a_trace_has_its_own_weights_in_every_mode(void **state) {
    (void)state;
    lf_record_activity own = traced(1, 1, LF_STATE_RUNNING);
    put_state(LF_RECORD_SAMPLE, own, 30);
    put_state(LF_RECORD_SAMPLE, traced(2, 1, LF_STATE_RUNNING), 400);
    put_alloc(rig.now, 7, own.stack, own.labels, 6400);
    put_heap_block(0, (lf_record_alloc){rig.now, 640, .stack = own.stack, .labels = own.labels});
    put_heap_block(1, (lf_record_alloc){rig.now, 64, .stack = own.stack});
    put_state(LF_RECORD_PARK, traced(1, 2, LF_STATE_IO_WAIT), 0);
    commit(EPOCH + 2500 * MS);
    put_state(LF_RECORD_PARK, (lf_record_activity){rig.now, 7, put_stack(2, 11)}, 0);
    commit(EPOCH + 9 * LF_SECOND);
    assert_int_equal(total_in(1, LF_MODE_HEAP), 640);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(total_in(1, LF_MODE_CPU), 30);
        assert_int_equal(total_in(1, LF_MODE_WALL), 2500 * MS + 30);
        assert_int_equal(total_in(1, LF_MODE_ALLOC), 6400);
        assert_int_equal(total_in(2, LF_MODE_WALL), 400);
        assert_false(is_kept(3));
        const char *json = encode(ask(in_trace((lf_query){0}, 1)), LF_FORMAT_JSON);
        assert_has(json, "\"from\":1800000000,\"to\":1800000002.5,");
        assert_has(json, "\"filters\":{\"trace_id\":\"01000000000000000000000000000000\"}");
        hand_over_store(1024);
    }
}

static void the_slow_trace_outlasts_a_flood_of_others_whole(void **state) {
    (void)state;
    enum { SLOW = 1000000, SECONDS = 600, EACH = 50 };
    rig.memory.limit = 2 * (size_t)MIB;
    put_state(LF_RECORD_SAMPLE, traced(SLOW, 1, LF_STATE_RUNNING), 700 * MS);
    put_state(LF_RECORD_SAMPLE, traced(SLOW, 2, LF_STATE_RUNNING), 300 * MS);
    uint32_t trace = 0;
    for (int second = 0; second < SECONDS; second++) {
        for (int i = 0; i < EACH; i++) {
            put_state(LF_RECORD_SAMPLE, traced(++trace, 3, LF_STATE_RUNNING), 4 * MS);
            put_state(LF_RECORD_SAMPLE, traced(trace, 4, LF_STATE_RUNNING), 6 * MS);
        }
        commit(rig.now + LF_SECOND);
    }
    assert_int_equal(total_in(SLOW, LF_MODE_CPU), LF_SECOND);
    assert_false(is_kept(1));
    for (uint32_t each = 1; each <= trace; each += 37) {
        assert_true(each < trace - 10 * EACH || is_kept(each));
        assert_true(!is_kept(each) || total_in(each, LF_MODE_CPU) == 10 * MS);
    }
    assert_int_equal(weigh((lf_query){0}).total, LF_SECOND + (lf_time)trace * 10 * MS);
    assert_int_equal(lf_store_counters(rig.store).labels_folded, 0);
}

static void a_trace_that_never_ends_leaves_room_for_others(void **state) {
    (void)state;
    rig.memory.limit = MIB;
    put_state(LF_RECORD_SAMPLE, traced(2, 1, LF_STATE_RUNNING), 5 * MS);
    for (int second = 0; second < 1000; second++) {
        for (uint32_t i = 0; i < 10; i++) {
            put_state(LF_RECORD_SAMPLE, traced(1, i, LF_STATE_RUNNING), 100 * MS);
        }
        commit(rig.now + LF_SECOND);
    }
    assert_true(is_kept(2));
    lf_profile *profile = ask(in_trace((lf_query){0}, 1));
    lf_time from = profile->from;
    assert_true(from > EPOCH);
    assert_int_equal(digest_of(profile, LF_MODE_CPU).total, rig.now - from);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_trace_has_its_own_weights_in_every_mode),
        RIG_TEST(the_slow_trace_outlasts_a_flood_of_others_whole),
        RIG_TEST(a_trace_that_never_ends_leaves_room_for_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
