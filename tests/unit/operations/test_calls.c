/* Which calls are kept, and what their own profiles have. */
#include "feed.h"

#define F1 "main (app.py:1);f1 (app.py:10) "
#define F2 "main (app.py:1);f2 (app.py:10) "

static const lf_query CPU = {0};
static const lf_query WALL = {.mode = LF_MODE_WALL};

static void put_running(uint64_t id, lf_time until) {
    put_call("pay", (lf_record_call){id, 0, EPOCH, until, LF_CALL_FOLLOWED, .waits = 0}, NULL);
}

static int slowest_first(const void *one, const void *other) {
    return (int)(*(const lf_time *)other - *(const lf_time *)one);
}

static void every_window_up_to_now_has_its_true_slowest(void **state) {
    (void)state;
    enum { SECONDS = 300, EACH = 8 };
    static lf_time durations[SECONDS * EACH], sorted[SECONDS * EACH];
    for (int i = 0; i < SECONDS * EACH; i++) {
        lf_time end = EPOCH + i / EACH * LF_SECOND + (1 + i % EACH) * MS;
        put_ended("pay", 1 + (uint64_t)i, end, durations[i] = 1 + pick(1000000));
        if (i % 4 == 3) {
            feed(end);
        }
    }
    for (int last = 1; last < SECONDS; last++) {
        const lf_operation_table *table = table_for((lf_query){.last = last * LF_SECOND}, 0);
        size_t first = (size_t)((table->from - lf_clock_skew() - EPOCH) / LF_SECOND) * EACH;
        size_t count = (size_t)SECONDS * EACH - first;
        qsort(memcpy(sorted, durations + first, count * sizeof *sorted), count, sizeof *sorted,
              slowest_first);
        assert_int_equal(table->rows[0].slowest_count, LF_SLOWEST_CALLS);
        for (int i = 0; i < LF_SLOWEST_CALLS; i++) {
            assert_int_equal(table->rows[0].slowest[i].duration, sorted[i]);
        }
    }
    int kept = 0;
    for (uint64_t id = 1; id <= (uint64_t)SECONDS * EACH; id++) {
        kept += folded_call(id, CPU) != NULL;
    }
    assert_in_range(kept, LF_SLOWEST_CALLS, 100);
}

static void a_call_has_its_own_samples_from_every_batch(void **state) {
    (void)state;
    put_running(1, EPOCH + 10 * MS);
    put_running(2, EPOCH + 10 * MS);
    put_thread(1, "worker");
    put_call_work(EPOCH + MS, put_stack(1, 11), put_labels_of(1, "pay"), 3000);
    put_call_work(EPOCH + MS, put_stack(2, 11), put_labels_of(2, "pay"), 500);
    feed(EPOCH + 10 * MS);
    assert_true(row_for("pay", CPU, 0).slowest[0].ongoing);

    put_ended("pay", 1, EPOCH + 20 * MS, 20 * MS);
    uint32_t labels = put_labels_of(1, "pay");
    put_call_work(EPOCH + 15 * MS, put_stack(1, 11), labels, 4000);
    put_call_work(EPOCH + 25 * MS, put_stack(2, 11), labels, 900); /* a task that outlives it */
    feed(EPOCH + 30 * MS);
    assert_string_equal(folded_call(1, CPU), F1 "7000\n");
    assert_has(folded_call(1, WALL), "[unsampled] 13000\n");
    assert_string_equal(folded_call(1, (lf_query){.thread = "worker"}), F1 "7000\n");
    assert_string_equal(folded_call(1, (lf_query){.label = "operation:pay"}), F1 "7000\n");
    assert_string_equal(folded_call(1, (lf_query){.label = "operation:other"}), "");
    assert_string_equal(folded_call(2, CPU), F2 "500\n");
    assert_null(folded_call(3, CPU));
}

static void a_parked_thread_weighs_until_it_wakes_or_the_call_ends(void **state) {
    (void)state;
    for (uint32_t id = 1; id <= 2; id++) {
        put_running(id, EPOCH + LF_SECOND);
        lf_record_activity parked = {EPOCH, id, put_stack(id, 11), put_labels_of(id, "pay"),
                                     .state = LF_STATE_IO_WAIT};
        put_state(LF_RECORD_PARK, parked, 0);
    }
    feed(EPOCH + LF_SECOND);
    feed(EPOCH + 2 * LF_SECOND);
    put_event(LF_RECORD_WAKE, EPOCH + 2500 * MS, 1);
    put_ended("pay", 1, EPOCH + 3 * LF_SECOND, 3 * LF_SECOND);
    put_ended("pay", 2, EPOCH + 3 * LF_SECOND, 3 * LF_SECOND);
    feed(EPOCH + 4 * LF_SECOND);
    feed(EPOCH + 5 * LF_SECOND);
    assert_has(folded_call(1, WALL), F1 "2500000\n");
    assert_string_equal(folded_call(2, WALL), F2 "3000000\n");
    assert_string_equal(folded_call(2, CPU), "");
}

static void a_wait_that_another_task_does_is_in_the_task_time_alone(void **state) {
    (void)state;
    lf_record_wait waits[] = {{.stack = put_stack(1, 11), .elapsed = 900},
                              {.stack = put_stack(2, 11), .elapsed = 900, .undelegated = 900}};
    put_call("pay", (lf_record_call){1, 0, EPOCH, EPOCH + 900, LF_CALL_OVER, .waits = 2}, waits);
    feed(EPOCH + MS);
    assert_string_equal(folded_call(1, WALL), F2 "900\n");
    const char *tasks = folded_call(1, (lf_query){.mode = LF_MODE_TASKS});
    assert_has(tasks, F1 "900\n");
    assert_has(tasks, F2 "900\n");
}

static void a_call_ends_with_its_process_or_after_a_long_silence(void **state) {
    (void)state;
    put_running(1, EPOCH + LF_SECOND);
    feed(EPOCH + LF_SECOND);
    switch_to(7);
    put_running(2, EPOCH + 2 * LF_SECOND);
    feed(EPOCH + 2 * LF_SECOND);
    lf_operations_end_process(operations, 7);
    assert_true(row_for("pay", CPU, PID).slowest[0].ongoing);
    switch_to(PID);
    feed(EPOCH + 3600 * LF_SECOND);
    lf_operation_row row = row_for("pay", CPU, 0);
    assert_int_equal(row.slowest_count, 1);
    assert_int_equal(row.slowest[0].pid, 7);
    assert_int_equal(row.slowest[0].duration, 2 * LF_SECOND);
    assert_false(row.slowest[0].ongoing);
}

static void a_call_that_was_dropped_does_not_book_its_old_wait_on_a_new_stack(void **state) {
    (void)state;
    put_running(1, EPOCH + LF_SECOND);
    lf_record_activity parked = {EPOCH, 1, put_stack(1, 11), put_labels_of(1, "pay"),
                                 .state = LF_STATE_IO_WAIT};
    put_state(LF_RECORD_PARK, parked, 0);
    feed(EPOCH + LF_SECOND);
    operations_memory.limit = operations_memory.used;
    feed(EPOCH + LF_SECOND);
    assert_null(folded_call(1, WALL));

    operations_memory.limit = 4 * MIB;
    put_running(1, EPOCH + 2 * LF_SECOND);
    put_call_work(EPOCH + LF_SECOND, put_stack(2, 11), put_labels_of(1, "pay"), 500);
    feed(EPOCH + 2 * LF_SECOND);
    assert_has(folded_call(1, WALL), F2 "500\n");
    assert_has(folded_call(1, WALL), "[unsampled] 1999500\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FEED_TEST(every_window_up_to_now_has_its_true_slowest),
        FEED_TEST(a_call_has_its_own_samples_from_every_batch),
        FEED_TEST(a_parked_thread_weighs_until_it_wakes_or_the_call_ends),
        FEED_TEST(a_wait_that_another_task_does_is_in_the_task_time_alone),
        FEED_TEST(a_call_ends_with_its_process_or_after_a_long_silence),
        FEED_TEST(a_call_that_was_dropped_does_not_book_its_old_wait_on_a_new_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
