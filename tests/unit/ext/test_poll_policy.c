/* When polls come, on a clock and readings that are handed in. */
#include "sampler/threads/poll_policy.h"
#include "unit.h"

#define MS LF_MILLISECOND
#define PERIOD (10 * MS)
#define GAP (15 * MS)
#define START (1000 * LF_SECOND)

enum { TID = 7, VERSION = 99, HERE = 1, THERE = 2 };

static lf_poll_policy policy;
static lf_thread_history histories[2];
static lf_thread_reading threads[2];
static lf_poll_readings readings;
static lf_sleep_plan plan;

/* One thread, which is asleep. */
static int begin(__attribute__((unused)) void **state) {
    lf_poll_policy_start(&policy, START, PERIOD);
    for (int i = 0; i < 2; i++) {
        histories[i] = (lf_thread_history){.place = HERE};
        threads[i] = (lf_thread_reading){&histories[i], TID + i, GAP, .is_asleep = true};
    }
    readings = (lf_poll_readings){.threads = threads, .count = 1};
    return 0;
}

/* Polls so long after the start, and plans the next. */
static unsigned stretch_at(lf_time time) {
    lf_poll_policy_on_poll(&policy, START + time, 0, 0, false);
    return lf_poll_policy_plan(&policy, START + time, readings, &plan);
}

/* The first thread has run flat out until then. */
static void run_until(lf_time time) {
    lf_poll_policy_on_sample(&policy, &histories[0], START + time,
                             histories[0].sampled_cpu_ns +
                                 (START + time - histories[0].sampled) * 1000);
    lf_poll_policy_on_times(&histories[0], LF_SECOND, LF_SECOND, 0);
    threads[0].is_asleep = false;
    threads[0].had_gil_last = true;
}

TEST(a_program_that_only_waits_is_polled_ever_more_rarely) {
    assert_int_equal(stretch_at(999 * MS), 1);
    assert_int_equal(stretch_at(1000 * MS), 2);
    assert_int_equal(stretch_at(3000 * MS), 10);
    assert_false(plan.ends_on_sample);
    assert_int_equal(stretch_at(10 * LF_SECOND), 101);
    assert_true(plan.ends_on_sample);
    assert_int_equal(stretch_at(3600 * LF_SECOND), 400);
}

TEST(only_a_new_place_brings_back_the_full_rate) {
    lf_poll_policy_on_sleep(&policy, &histories[0], START + 10 * LF_SECOND, HERE, false);
    assert_int_equal(stretch_at(10 * LF_SECOND), 101);
    lf_poll_policy_on_sleep(&policy, &histories[0], START + 11 * LF_SECOND, THERE, false);
    assert_int_equal(stretch_at(11 * LF_SECOND), 1);
}

TEST(work_keeps_the_polls_at_a_tenth_for_two_seconds) {
    lf_poll_policy_on_sample(&policy, &histories[0], START + 10 * LF_SECOND, 0);
    assert_int_equal(stretch_at(12 * LF_SECOND - 1), 10);
    assert_int_equal(stretch_at(12 * LF_SECOND), 145);
}

TEST(a_waiting_event_loop_is_polled_at_half_the_rate) {
    threads[0].runs_loop = true;
    assert_int_equal(stretch_at(60 * LF_SECOND), 2);
}

TEST(a_call_has_the_full_rate_until_its_thread_is_found_asleep_after_it) {
    lf_poll_policy_on_sample(&policy, &histories[0], START + 60 * LF_SECOND, 0);
    lf_poll_policy_on_call(&policy, START + 60 * LF_SECOND);
    readings.has_calls = true;
    assert_int_equal(stretch_at(60010 * MS), 1);
    readings.has_calls = threads[0].is_asleep = false;
    assert_int_equal(stretch_at(60020 * MS), 1);
    threads[0].is_asleep = true;
    assert_int_equal(stretch_at(60030 * MS), 10);
}

TEST(a_poll_that_is_overdue_comes_at_a_random_moment_of_the_next_interval) {
    enum { DRAWS = 2000 };
    lf_time sum = 0;
    for (int draw = 0; draw < DRAWS; draw++) {
        stretch_at(0);
        assert_int_equal(lf_poll_policy_plan(&policy, START + LF_SECOND, readings, &plan), 1);
        assert_in_range(plan.until - START - LF_SECOND, 0, PERIOD - 1);
        sum += plan.until - START - LF_SECOND;
    }
    assert_in_range(sum / DRAWS, PERIOD * 46 / 100, PERIOD * 54 / 100);
}

TEST(a_busy_thread_is_left_to_the_watchdog) {
    run_until(200 * MS);
    assert_int_equal(stretch_at(205 * MS), 10);
    assert_int_equal(plan.busy_count, 1);
    assert_int_equal(plan.busy[0].tid, TID);
    assert_int_equal(plan.busy[0].due, START + 200 * MS + GAP);

    /* Its brief sleeps are no change, but a stop is. */
    lf_poll_policy_on_sleep(&policy, &histories[0], START + 210 * MS, THERE, false);
    assert_int_equal(stretch_at(210 * MS), 10);
    threads[0].is_asleep = true;
    lf_poll_policy_on_sleep(&policy, &histories[0], START + 5 * LF_SECOND, THERE, true);
    assert_int_equal(stretch_at(5 * LF_SECOND), 1);
    assert_int_equal(plan.busy_count, 0);
}

TEST(sleepers_beside_a_busy_thread_need_the_gil_to_vouch_for_them) {
    readings.count = 2;
    run_until(200 * MS);
    assert_int_equal(stretch_at(200 * MS), 1);
    readings.gil_version = VERSION;
    assert_int_equal(stretch_at(200 * MS), 10);
    assert_int_equal(plan.gil_version, VERSION);
    threads[0].had_gil_last = false;
    assert_int_equal(stretch_at(200 * MS), 1);
}

TEST(a_saturated_event_loop_earns_its_stretch) {
    readings.has_tasks = threads[0].runs_loop = true;
    run_until(500 * MS);
    assert_int_equal(stretch_at(500 * MS), 1);
    run_until(9 * LF_SECOND);
    assert_int_equal(stretch_at(9 * LF_SECOND), 10);
}

TEST(waiting_for_a_cpu_is_not_sleep) {
    lf_poll_policy_on_times(&histories[0], 600 * MS, 300 * MS, 201 * MS);
    assert_true(histories[0].is_busy && histories[0].is_often_queued);
    lf_poll_policy_on_times(&histories[0], 600 * MS, 500 * MS, 0);
    assert_false(histories[0].is_busy || histories[0].is_often_queued);
    lf_poll_policy_on_times(&histories[0], 600 * MS, 3 * MS, 3 * MS);
    assert_false(histories[0].runs_rarely);
    lf_poll_policy_on_times(&histories[0], 600 * MS, 3 * MS, 2 * MS);
    assert_true(histories[0].runs_rarely);
}

TEST(a_thread_that_waits_for_a_cpu_is_allowed_longer_gaps) {
    run_until(200 * MS);
    lf_poll_policy_on_sample(&policy, &histories[0], START + 220 * MS,
                             histories[0].sampled_cpu_ns + 10 * MS * 1000);
    stretch_at(220 * MS);
    assert_int_equal(plan.busy[0].longest_gap, GAP + 20 * MS);
}

TEST(a_running_thread_without_a_timer_gets_every_poll) {
    threads[0].longest_gap = 0;
    assert_int_equal(stretch_at(3 * LF_SECOND), 10);
    threads[0].is_asleep = false;
    assert_int_equal(stretch_at(3 * LF_SECOND), 1);
}

static lf_time interval_after(int64_t cost_ns, size_t reads) {
    for (int poll = 0; poll < 1000; poll++) {
        lf_poll_policy_on_poll(&policy, START, cost_ns, reads, readings.has_tasks);
    }
    return (policy.interval + MS) / (2 * MS) * 2;
}

TEST(many_reads_share_the_rate_and_a_high_cost_slows_it) {
    assert_int_equal(interval_after(0, 2), 10);
    assert_int_equal(interval_after(0, 6), 50);
    assert_int_equal(interval_after(0, 60), 100);
    readings.has_tasks = true;
    assert_int_equal(interval_after(0, 60), 40);
    assert_int_equal(interval_after(4000000, 60), 200);
}

TEST(polls_are_spread_evenly_from_half_to_one_and_a_half_intervals) {
    enum { DRAWS = 10000 };
    int tenths[10] = {0};
    for (int draw = 0; draw < DRAWS; draw++) {
        stretch_at(0);
        assert_in_range(plan.until - START, PERIOD / 2, PERIOD * 3 / 2 - 1);
        tenths[(plan.until - START - PERIOD / 2) / MS]++;
    }
    for (int i = 0; i < 10; i++) {
        assert_in_range(tenths[i], 900, 1100);
    }
}

TEST(a_poll_costs_the_same_whether_or_not_a_coarse_clock_moves_in_it) {
    assert_int_equal(lf_poll_cost_ns(0, 4 * MS, 10 * MS), 4000000);
    assert_int_equal(lf_poll_cost_ns(10000000, 4 * MS, 10 * MS), 4000000);
}

TEST(a_poll_does_not_pay_for_a_time_without_a_cpu) {
    assert_int_equal(lf_poll_cost_ns(30000, 60 * LF_SECOND, 0), 30000);
    assert_int_equal(lf_poll_cost_ns(0, 60 * LF_SECOND, 10 * MS), 10000000);
}

#define WITH_POLICY(test) cmocka_unit_test_setup(test, begin)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_POLICY(a_program_that_only_waits_is_polled_ever_more_rarely),
        WITH_POLICY(only_a_new_place_brings_back_the_full_rate),
        WITH_POLICY(work_keeps_the_polls_at_a_tenth_for_two_seconds),
        WITH_POLICY(a_waiting_event_loop_is_polled_at_half_the_rate),
        WITH_POLICY(a_call_has_the_full_rate_until_its_thread_is_found_asleep_after_it),
        WITH_POLICY(a_poll_that_is_overdue_comes_at_a_random_moment_of_the_next_interval),
        WITH_POLICY(a_busy_thread_is_left_to_the_watchdog),
        WITH_POLICY(sleepers_beside_a_busy_thread_need_the_gil_to_vouch_for_them),
        WITH_POLICY(a_saturated_event_loop_earns_its_stretch),
        WITH_POLICY(waiting_for_a_cpu_is_not_sleep),
        WITH_POLICY(a_thread_that_waits_for_a_cpu_is_allowed_longer_gaps),
        WITH_POLICY(a_running_thread_without_a_timer_gets_every_poll),
        WITH_POLICY(many_reads_share_the_rate_and_a_high_cost_slows_it),
        cmocka_unit_test(a_poll_costs_the_same_whether_or_not_a_coarse_clock_moves_in_it),
        cmocka_unit_test(a_poll_does_not_pay_for_a_time_without_a_cpu),
        WITH_POLICY(polls_are_spread_evenly_from_half_to_one_and_a_half_intervals),
    };
    return cmocka_run_group_tests_name("poll_policy", tests, NULL, NULL);
}
