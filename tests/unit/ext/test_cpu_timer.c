/* A thread's rate and weights, from made-up samples. */
#include "sampler/capture/cpu_timer.h"
#include "unit.h"

#include <sys/syscall.h>
#include <unistd.h>

#define MS LF_MILLISECOND
#define NS(time) ((int64_t)(time)*1000)
#define TICK (4 * MS)
#define PERIOD (20 * MS)

/* The real one needs an interpreter. The signal is ignored by default. */
lf_timer lf_capture_new_timer(int tid, __attribute__((unused)) lf_timer_use use) {
    return lf_timer_new(lf_timer_tick_clock(tid), tid, 0);
}

static const lf_timer_settings settings = {.period = PERIOD, .tick = TICK};
static lf_account account;
static lf_cpu_timer timer;

static int begin(__attribute__((unused)) void **state) {
    account = (lf_account){0};
    timer = lf_cpu_timer_of((int)syscall(SYS_gettid), &settings, &account);
    return !lf_cpu_timer_arm(&timer) || !lf_cpu_timer_is_armed(&timer);
}

static int end(__attribute__((unused)) void **state) {
    lf_cpu_timer_disarm(&timer);
    return 0;
}

/* So many samples, each after `used` of CPU time. Returns their weight. */
static int64_t run(int samples, lf_time used, lf_time cost) {
    int64_t weight_ns = 0;
    while (samples--) {
        lf_event sample = {.cpu_ns = account.booked_ns + NS(used), .cost_ns = NS(cost)};
        weight_ns += lf_cpu_timer_weigh(&timer, &sample);
        account.cpu_ns = account.booked_ns = sample.cpu_ns;
    }
    return weight_ns;
}

static int64_t read_after(lf_time used) {
    account.cpu_ns += NS(used);
    int64_t weight_ns = lf_cpu_timer_weigh_read(&timer, PERIOD);
    account.booked_ns = account.cpu_ns;
    return weight_ns;
}

TEST(a_slow_machine_does_not_cut_youth_short) {
    assert_int_equal(run(24, TICK, 150), 24 * NS(TICK));
    assert_true(timer.is_young);
    run(1, TICK, 150);
    assert_false(timer.is_young);
    assert_int_equal(timer.period, PERIOD);
}

TEST(a_costly_stack_is_read_more_rarely) {
    run(1, TICK, MS);
    assert_true(timer.is_young); /* that may have been a page fault */
    run(1, TICK, MS);
    assert_false(timer.is_young);
    assert_int_equal(timer.period, 50 * MS);
}

TEST(samples_that_are_still_unread_are_not_overdue) {
    run(25, TICK, 0);
    account.cpu_ns = account.booked_ns + NS(1000 * LF_SECOND);
    assert_false(lf_cpu_timer_is_overdue(&timer, 1000 * LF_SECOND));
    assert_true(lf_cpu_timer_is_overdue(&timer, 0));
    account.cpu_ns = account.booked_ns + NS(2 * PERIOD);
    assert_false(lf_cpu_timer_is_overdue(&timer, 0));
}

TEST(a_sample_weighs_its_period_and_the_next_ones_make_up_the_difference) {
    run(25, TICK, 0);
    assert_int_equal(run(1, PERIOD + TICK, 0), NS(PERIOD));
    assert_int_equal(lf_cpu_timer_owed_ns(&timer), NS(TICK));
    assert_int_equal(run(1, PERIOD, 0), NS(PERIOD + TICK / 4));
}

/* By the time since the last read, the end of a burst would weigh more than its beginning. */
TEST(a_read_weighs_an_interval_however_long_ago_the_last_was) {
    assert_int_equal(read_after(3 * PERIOD), NS(PERIOD));
    assert_int_equal(read_after(0), NS(PERIOD + PERIOD / 2));
    assert_int_equal(lf_cpu_timer_deficit_ns(&timer), NS(PERIOD / 2));
}

#define WITH_TIMER(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_TIMER(a_slow_machine_does_not_cut_youth_short),
        WITH_TIMER(a_costly_stack_is_read_more_rarely),
        WITH_TIMER(samples_that_are_still_unread_are_not_overdue),
        WITH_TIMER(a_sample_weighs_its_period_and_the_next_ones_make_up_the_difference),
        WITH_TIMER(a_read_weighs_an_interval_however_long_ago_the_last_was),
    };
    return cmocka_run_group_tests_name("cpu_timer", tests, NULL, NULL);
}
