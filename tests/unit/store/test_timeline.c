/* The figures over time, for one process and for all. */
#include "rig.h"

enum { WORKER = 5000 };

/* As "1 0 -1". */
static void assert_track(lf_query query, lf_track track, const char *expected) {
    lf_timeline_chart *timeline = ask_timeline(query, 300);
    const char *got = "";
    for (uint32_t i = 0; i < timeline->column_count; i++) {
        got = text_like("%s%s%ld", got, i ? " " : "", (long)lf_chart_track(timeline, track)[i]);
    }
    lf_result_free(timeline);
    assert_string_equal(got, expected);
}

static void an_empty_window_has_no_column(void **state) {
    (void)state;
    assert_track((lf_query){0}, LF_TRACK_CPU, "");
    commit(EPOCH + 2 * LF_SECOND);
    assert_track(between((lf_query){0}, EPOCH - DAY, EPOCH - HOUR), LF_TRACK_CPU, "");
    assert_track(between((lf_query){0}, EPOCH + HOUR, EPOCH + DAY), LF_TRACK_CPU, "");
    assert_track((lf_query){.pid = WORKER}, LF_TRACK_RSS, "-1 -1");
}

static void each_sum_lands_in_its_second(void **state) {
    (void)state;
    uint32_t stack = put_stack(1, 11);
    uint32_t in_gc = put_frames((lf_record_frame[]){{0, 2}, {LF_MARKER_ID(LF_MARKER_GC), 0}}, 2);
    put_work(EPOCH, 1, stack, NULL, 5);
    put_work(EPOCH + LF_SECOND, 1, in_gc, NULL, 7);
    put_task_time(EPOCH, 1, stack, 1000, 1000);
    put_state(LF_RECORD_PARK,
              (lf_record_activity){EPOCH + 750 * MS, 2, stack, .state = LF_STATE_GIL_WAIT}, 0);
    lf_record_stall step = {EPOCH + 900 * MS,     EPOCH + 1200 * MS, 1, 1, stack,
                            .kind = LF_STALL_LOOP};
    put_stall(step);
    commit(EPOCH + 1200 * MS);
    step.until = EPOCH + 2100 * MS;
    step.stack = LF_NO_STACK;
    put_stall(step);
    put_stall((lf_record_stall){step.until, step.until + 99 * MS, 1, 2, LF_NO_STACK, .is_over = 1});
    commit(EPOCH + 2500 * MS);
    assert_track((lf_query){0}, LF_TRACK_CPU, "5 7 0");
    assert_track((lf_query){0}, LF_TRACK_GC, "0 7 0");
    assert_track((lf_query){0}, LF_TRACK_GIL_WAIT, "250000 1000000 500000");
    assert_track((lf_query){0}, LF_TRACK_LOOP_BLOCKED, "100000 1000000 100000");
    assert_track(between((lf_query){0}, EPOCH + 1100 * MS, EPOCH + 1200 * MS), LF_TRACK_CPU, "7");
}

static void measure(uint32_t pid, lf_time time, uint64_t rss, lf_time throttled) {
    switch_to(pid);
    put_gauges((lf_record_gauges){time, throttled, rss, 2, 3});
    commit(time);
}

static void peaks_add_up_over_the_processes_that_live_together(void **state) {
    (void)state;
    for (int second = 0; second < 8; second++) {
        measure(PID, EPOCH + second * LF_SECOND + 100 * MS, 100, 0);
        uint32_t worker = WORKER + second / 4;
        measure(worker, EPOCH + second * LF_SECOND + 600 * MS, 10 + second, 0);
        if (second == 3) {
            lf_store_end_process(rig.store, worker);
        }
    }
    assert_track((lf_query){0}, LF_TRACK_RSS, "110 111 112 113 114 115 116 117");
    assert_track((lf_query){0}, LF_TRACK_THREADS, "4 4 4 4 4 4 4 4");
    assert_track((lf_query){.pid = WORKER}, LF_TRACK_TASKS, "3 3 3 3 -1 -1 -1 -1");
    lf_timeline_chart *one = ask_timeline((lf_query){0}, 1);
    assert_int_equal(lf_chart_track(one, LF_TRACK_RSS)[0], 117);
    lf_result_free(one);
}

static void a_pause_in_sampling_is_unmeasured(void **state) {
    (void)state;
    measure(PID, EPOCH, 100, 0);
    measure(PID, EPOCH + 2 * LF_SECOND, 90, 0);
    measure(PID, EPOCH + 6500 * MS, 80, 0);
    assert_track((lf_query){0}, LF_TRACK_RSS, "100 100 90 -1 -1 -1 80");
}

static void the_throttling_of_a_shared_cgroup_counts_once(void **state) {
    (void)state;
    for (int second = 0; second < 3; second++) {
        for (uint32_t pid = WORKER; pid < WORKER + 4; pid++) {
            measure(pid, EPOCH + second * LF_SECOND + 500 * MS, 1, second ? 1000 : 0);
        }
    }
    assert_track((lf_query){0}, LF_TRACK_THROTTLED, "500 1000 500");
    assert_track((lf_query){.pid = WORKER}, LF_TRACK_THROTTLED, "500 1000 500");
}

static void a_day_has_its_totals_at_any_number_of_points(void **state) {
    (void)state;
    rig.memory.limit = 2 * MIB;
    while (rig.now < EPOCH + DAY) {
        uint32_t stack = put_stack(1, 11);
        for (int i = 0; i < 60; i++) {
            put_work(rig.now + i * LF_SECOND, 1, stack, NULL, LF_SECOND);
        }
        commit(rig.now + MINUTE);
    }
    for (uint32_t points = 1; points <= LF_MAX_POINTS; points = points * 3 + 1) {
        lf_timeline_chart *day = ask_timeline((lf_query){0}, points);
        assert_true(day->from == EPOCH && day->to == rig.now);
        for (uint32_t i = 0; i < day->column_count; i++) {
            assert_int_equal(lf_chart_track(day, LF_TRACK_CPU)[i],
                             day->edges[i + 1] - day->edges[i]);
        }
        lf_result_free(day);
    }
    lf_timeline_chart *recent = ask_timeline((lf_query){.last = MINUTE}, 300);
    assert_int_equal(recent->resolution, LF_SECOND);
    lf_result_free(recent);

    lf_store_reset(rig.store);
    commit(rig.now + LF_SECOND);
    assert_track((lf_query){0}, LF_TRACK_CPU, "0");
}

/* It is the oldest of them all, and its memory grows until it is killed. */
static void a_killed_worker_keeps_its_shape_among_thousands(void **state) {
    (void)state;
    enum { SECONDS = 3000 };
    rig.memory.limit = 4 * MIB;
    for (uint32_t second = 0; second < SECONDS + 30; second++) {
        if (second < SECONDS) {
            measure(PID, EPOCH + second * LF_SECOND, second, 0);
        } else {
            lf_store_end_process(rig.store, PID);
        }
        for (uint32_t pid = WORKER + 4 * second; pid < WORKER + 4 * second + 4; pid++) {
            measure(pid, EPOCH + second * LF_SECOND, 1, 0);
            lf_store_end_process(rig.store, pid);
        }
    }
    lf_time end = EPOCH + SECONDS * LF_SECOND;
    assert_track(between((lf_query){.pid = PID}, end - 3 * LF_SECOND, end + LF_SECOND),
                 LF_TRACK_RSS, "2997 2998 2999 -1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_empty_window_has_no_column),
        RIG_TEST(each_sum_lands_in_its_second),
        RIG_TEST(peaks_add_up_over_the_processes_that_live_together),
        RIG_TEST(a_pause_in_sampling_is_unmeasured),
        RIG_TEST(the_throttling_of_a_shared_cgroup_counts_once),
        RIG_TEST(a_day_has_its_totals_at_any_number_of_points),
        RIG_TEST(a_killed_worker_keeps_its_shape_among_thousands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
