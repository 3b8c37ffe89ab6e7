/* Each thread's states over time. The model test checks the cells of random histories. */
#include "rig.h"

static void put_time(lf_record_kind kind, uint32_t thread, lf_state state, bool gil, lf_time wall) {
    put_state(kind, (lf_record_activity){rig.now, thread, put_stack(1, 11), 0, state, gil, 0},
              wall);
}

static void lanes_have_their_shape(void **state) {
    (void)state;
#define REST "\"lock_wait\":0,\"io_wait\":0,\"sleeping\":0,\"waiting\":0,\"holds_gil\":"
    assert_string_equal(
        encode(ask_lanes((lf_query){0}, 50), LF_FORMAT_LANES),
        "{\"from\":1800000000,\"to\":1800000000,\"omitted\":0,\"totals\":{\"running\":0,"
        "\"gil_wait\":0," REST "0},\"edges\":[1800000000],\"lanes\":[]}");
    put_thread(7, "a");
    put_thread(8, "b");
    put_time(LF_RECORD_SAMPLE, 7, LF_STATE_RUNNING, true, 30);
    put_time(LF_RECORD_PARK, 8, LF_STATE_GIL_WAIT, false, 0);
    put_task_time(rig.now, 7, put_stack(1, 11), 5, 5);
    put_event(LF_RECORD_EXIT, rig.now, 7);
    commit(rig.now + 1250 * MS);
    assert_string_equal(
        encode(ask_lanes((lf_query){0}, 50), LF_FORMAT_LANES),
        "{\"from\":1800000000,\"to\":1800000001.25,\"omitted\":0,\"totals\":{\"running\":30,"
        "\"gil_wait\":1250000," REST "30},\"edges\":[1800000000,1800000001,1800000001.25],"
        "\"lanes\":[{\"pid\":4242,\"id\":8,\"name\":\"b\",\"exited\":false,\"totals\":{"
        "\"running\":0,\"gil_wait\":1250000," REST
        "0},\"columns\":{\"gil_wait\":[1000000,250000]}},"
        "{\"pid\":4242,\"id\":7,\"name\":\"a\",\"exited\":true,\"totals\":{\"running\":30,"
        "\"gil_wait\":0," REST "30},\"columns\":{\"running\":[30,0],\"holds_gil\":[30,0]}}]}");
}

static void the_threads_that_matter_are_first_of_thousands(void **state) {
    (void)state;
    for (uint32_t id = 1; id <= 2000; id++) {
        put_time(LF_RECORD_PARK, id, LF_STATE_LOCK_WAIT, id == 1900, 0);
    }
    put_time(LF_RECORD_SAMPLE, 1500, LF_STATE_IO_WAIT, false, 900);
    put_time(LF_RECORD_SAMPLE, 300, LF_STATE_GIL_WAIT, false, 10);
    put_time(LF_RECORD_SAMPLE, 2000, LF_STATE_RUNNING, false, 20);
    commit(rig.now + 60 * LF_SECOND);
    const uint32_t order[] = {1900, 2000, 300, 1500, 1, 2};
    for (uint32_t limit = 0; limit <= 6; limit++) {
        lf_lanes *lanes = ask_lanes((lf_query){0}, limit);
        assert_int_equal(lanes->thread_count, limit);
        assert_int_equal(lanes->lanes_omitted, 2000 - limit);
        assert_int_equal(lanes->lane_totals[LF_STATE_LOCK_WAIT], 120000 * LF_SECOND);
        for (uint32_t i = 0; i < limit; i++) {
            assert_int_equal(lanes->threads[i].id, order[i]);
        }
        lf_result_free(lanes);
    }

    rig.replies.limit = MIB / 4;
    lf_lanes *lanes = ask_lanes((lf_query){0}, 1000);
    assert_in_range(lanes->thread_count, 20, 50);
    assert_int_equal(lanes->thread_count + lanes->lanes_omitted, 2000);
    assert_int_equal(lanes->threads[0].id, 1900);
    assert_true(rig.replies.used <= MIB / 8 + 4096);
    lf_result_free(lanes);
    rig.replies.limit = MIB / 16;
    assert_int_equal(lf_store_lanes(rig.store, &(lf_query){0}, 1, &rig.replies, &lanes),
                     LF_NO_MEMORY);
}

static void columns_keep_their_width_as_a_window_slides(void **state) {
    (void)state;
    static const struct {
        lf_time last;
        lf_time width;
    } cases[] = {{60, 1}, {120, 1}, {121, 2}, {600, 5}, {3600, 30}, {864000, 7200}};
    put_time(LF_RECORD_PARK, 7, LF_STATE_SLEEPING, false, 0);
    commit(rig.now + 1000000 * LF_SECOND);
    for (int step = 0; step < 40; step++) {
        commit(rig.now + 250 * MS);
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
            lf_lanes *lanes = ask_lanes((lf_query){.last = cases[i].last * LF_SECOND}, 1);
            lf_time width = cases[i].width * LF_SECOND;
            assert_int_equal(lanes->edges[1] % width, 0);
            assert_int_equal(lanes->edges[2] - lanes->edges[1], width);
            assert_int_equal(lf_lanes_series(lanes, 0, LF_STATE_SLEEPING)[1], width);
            lf_result_free(lanes);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(lanes_have_their_shape),
        RIG_TEST(the_threads_that_matter_are_first_of_thousands),
        RIG_TEST(columns_keep_their_width_as_a_window_slides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
