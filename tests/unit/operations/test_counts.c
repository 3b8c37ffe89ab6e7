/* Counts, latencies and CPU time, by name, window and process. */
#include "feed.h"

static const lf_query ALL = {0};

static void a_bin_is_within_its_stated_error(void **state) {
    (void)state;
    uint32_t last = 0;
    for (lf_time duration = 0; duration < 86400 * LF_SECOND; duration += 1 + duration / 97) {
        uint32_t bin = lf_bin_of(duration);
        assert_in_range(bin, last, last + 1);
        assert_true(llabs(lf_bin_middle(bin) - duration) * 1000 <= duration * 32);
        last = bin;
    }
    assert_int_equal(lf_bin_of(INT64_MAX), LF_BINS - 1);
    assert_int_equal(lf_bin_of(-1), 0);
}

static void percentiles_are_those_of_all_processes_together(void **state) {
    (void)state;
    put_counts("pay", 10, 50);
    feed(EPOCH + LF_SECOND);
    switch_to(7);
    put_counts("pay", 20, 49);
    put_counts("pay", 30, 1);
    feed(EPOCH + LF_SECOND);
    lf_operation_row row = row_for("pay", ALL, 0);
    assert_int_equal(row.count, 100);
    assert_int_equal(row.p50, 10);
    assert_int_equal(row.p99, 20);
    row = row_for("pay", ALL, 7);
    assert_int_equal(row.count, 50);
    assert_int_equal(row.p50, 20);
    assert_int_equal(row.p99, 30);
    assert_int_equal(table_for(ALL, 8)->count, 0);
}

static void the_name_that_took_longest_comes_first(void **state) {
    (void)state;
    put_counts("rare", LF_SECOND, 1);
    put_counts("frequent", MS, 5000);
    put_counts("bad \xff", MS, 1);
    feed(EPOCH + LF_SECOND);
    const lf_operation_table *table = table_for(ALL, 0);
    assert_int_equal(table->count, 3);
    assert_string_equal(table->rows[0].name, "frequent");
    assert_string_equal(table->rows[1].name, "rare");
    assert_string_equal(table->rows[2].name, "bad \xef\xbf\xbd");
}

static void a_window_has_exactly_the_calls_within_the_bounds_that_it_states(void **state) {
    (void)state;
    enum { SECONDS = 7200 };
    for (int second = 0; second < SECONDS; second++) {
        put_counts("pay", MS, 1);
        feed(EPOCH + second * LF_SECOND + 500 * MS);
    }
    for (int i = 0; i < 100; i++) {
        lf_time last = (1 + pick(SECONDS)) * LF_SECOND;
        const lf_operation_table *table = table_for((lf_query){.last = last}, 0);
        lf_time from = table->from - lf_clock_skew();
        assert_true(from <= lf_time_max(rig.now - last, EPOCH));
        assert_true(rig.now - from <= last + last / 2 + LF_SECOND);
        assert_int_equal(table->rows[0].count, (rig.now - from) / LF_SECOND + 1);
    }
    lf_time from = EPOCH + (SECONDS - 20) * LF_SECOND + lf_clock_skew();
    lf_query past = {.has_from = true, .has_to = true, .from = from, .to = from + 5 * LF_SECOND};
    assert_int_equal(row_for("pay", past, 0).count, 5);
}

static void cpu_time_counts_once_for_each_name_around_it(void **state) {
    (void)state;
    put_call("request", (lf_record_call){.id = 1}, NULL);
    put_call("walk", (lf_record_call){.id = 2, .parent = 1}, NULL);
    put_call("walk", (lf_record_call){.id = 3, .parent = 2}, NULL);
    put_call_work(EPOCH, put_stack(1, 11), put_labels_of(3, "walk"), 30);
    put_call_work(EPOCH, put_stack(1, 11), put_labels_of(1, "request"), 4);
    put_call_work(EPOCH, put_stack(1, 11), 0, 500);
    feed(EPOCH + LF_SECOND);
    assert_int_equal(row_for("walk", ALL, 0).cpu, 30);
    assert_int_equal(row_for("request", ALL, 0).cpu, 34);
}

static void a_reset_keeps_only_the_calls_that_run(void **state) {
    (void)state;
    put_ended("done", 1, EPOCH, MS);
    put_call("runs", (lf_record_call){2, 0, EPOCH, EPOCH + MS, LF_CALL_FOLLOWED, .waits = 0}, NULL);
    feed(EPOCH + MS);
    lf_operations_reset(operations);
    const lf_operation_table *table = table_for(ALL, 0);
    assert_int_equal(table->count, 1);
    assert_string_equal(table->rows[0].name, "runs");
    assert_null(folded_call(1, ALL));

    put_ended("runs", 2, EPOCH + 2 * MS, 2 * MS);
    feed(EPOCH + 2 * MS);
    lf_operation_row row = row_for("runs", ALL, 0);
    assert_int_equal(row.slowest_count, 1);
    assert_false(row.slowest[0].ongoing);
}

static lf_time a_second_on(void) {
    return EPOCH + LF_SECOND;
}

static void a_batch_from_the_future_does_not_make_the_others_old(void **state) {
    (void)state;
    lf_operations_set_clock(operations, a_second_on);
    put_counts("pay", MS, 2);
    put_ended("pay", 1, EPOCH + MS, MS);
    feed(EPOCH + LF_SECOND);
    switch_to(7);
    put_counts("pay", MS, 4);
    feed(EPOCH + DAY);
    lf_query recent = {.last = 10 * LF_SECOND};
    assert_int_equal(table_for(recent, 0)->to, EPOCH + LF_SECOND);
    assert_int_equal(row_for("pay", recent, 0).count, 7);
    assert_int_equal(row_for("pay", recent, 0).slowest_count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bin_is_within_its_stated_error),
        FEED_TEST(percentiles_are_those_of_all_processes_together),
        FEED_TEST(the_name_that_took_longest_comes_first),
        FEED_TEST(a_window_has_exactly_the_calls_within_the_bounds_that_it_states),
        FEED_TEST(cpu_time_counts_once_for_each_name_around_it),
        FEED_TEST(a_reset_keeps_only_the_calls_that_run),
        FEED_TEST(a_batch_from_the_future_does_not_make_the_others_old),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
