/* Little memory, and batches that make no sense. */
#include "feed.h"

static const lf_query ALL = {0};

static uint64_t total_count(void) {
    const lf_operation_table *table = table_for(ALL, 0);
    uint64_t total = 0;
    for (uint32_t i = 0; i < table->count; i++) {
        total += table->rows[i].count;
    }
    return total;
}

static void put_slow_with_new_stacks(const char *name, uint64_t id, lf_time end, lf_time duration) {
    put_ended(name, id, end, duration);
    put_call_work(end, put_unique_stack(8), put_labels_of(id, name), 100);
}

static void ever_new_names_stacks_and_workers_lose_no_count(void **state) {
    (void)state;
    operations_memory.limit = 256 << 10;
    enum { BATCHES = 1500 };
    for (uint32_t i = 1; i <= BATCHES; i++) {
        char name[32];
        snprintf(name, sizeof name, "job %u", i);
        switch_to(100 + i / 10);
        put_counts(name, MS, 1);
        lf_time duration = i == 1 ? 10 * LF_SECOND : (BATCHES + 1 - i) * MS;
        put_slow_with_new_stacks("pay", i, EPOCH + i * LF_SECOND, duration);
        feed(EPOCH + i * LF_SECOND);
        if (i % 10 == 9) {
            lf_operations_end_process(operations, 100 + i / 10);
        }
    }
    assert_int_equal(total_count(), 2 * BATCHES);
    assert_int_equal(row_for("pay", ALL, 0).slowest[0].id, 1);
    assert_has(folded_call(1, ALL), "made (app.py:");
    assert_true(row_for(LF_OTHER, ALL, 0).count > 0);
}

static void a_new_name_has_room_right_after_a_flood(void **state) {
    (void)state;
    put_counts("steady", MS, 1000);
    for (uint32_t i = 1; i <= 5000; i++) {
        put_counts(text_like("GET /item/%u", i), MS, 1);
        put_ended(text_like("GET /item/%u", i), i, rig.now, i * MS);
        if (i % 500 == 0) {
            feed(rig.now + LF_SECOND / 4);
        }
    }
    put_counts("checkout", MS, 100);
    feed(rig.now + LF_SECOND / 4);
    assert_int_equal(row_for("checkout", ALL, 0).count, 100);
    assert_int_equal(row_for("steady", ALL, 0).count, 1000);
    assert_int_equal(row_for(LF_OTHER, ALL, 0).slowest_count, LF_SLOWEST_CALLS);
    assert_int_equal(total_count(), 1000 + 2 * 5000 + 100);
}

static void a_crowd_of_threads_and_names_leaves_room_for_calls(void **state) {
    (void)state;
    operations_memory.limit = 400 << 10;
    put_counts("pay", MS, 1);
    for (uint32_t i = 1; i <= 5000; i++) {
        char name[32];
        snprintf(name, sizeof name, "idle %u", i);
        put_thread(i, name);
        put_counts(name, MS, 1);
    }
    feed(EPOCH + LF_SECOND);
    put_call("pay", (lf_record_call){1, 0, EPOCH, EPOCH + LF_SECOND, LF_CALL_FOLLOWED, .waits = 0},
             NULL);
    lf_record_activity parked = {EPOCH + LF_SECOND, 4999, put_stack(1, 11), put_labels_of(1, "pay"),
                                 .state = LF_STATE_IO_WAIT};
    put_state(LF_RECORD_PARK, parked, 0);
    feed(EPOCH + 2 * LF_SECOND);
    const char *profile = folded_call(1, (lf_query){.mode = LF_MODE_WALL});
    assert_non_null(profile);
    assert_has(profile, "f1 (app.py:10) 1000000\n");
}

static void a_call_with_endless_places_keeps_its_total(void **state) {
    (void)state;
    for (int i = 1; i <= 2000; i++) {
        put_call("pay", (lf_record_call){1, 0, EPOCH, EPOCH + i, LF_CALL_FOLLOWED, .waits = 0},
                 NULL);
        put_call_work(EPOCH + i, put_unique_stack(1), put_labels_of(1, "pay"), 1);
        feed(EPOCH + i);
    }
    assert_has(folded_call(1, ALL), "[overflow] 976\n");
    assert_int_equal(lf_operations_lost(operations), 976);
}

static void a_lowered_limit_is_obeyed_at_the_next_batch(void **state) {
    (void)state;
    for (uint32_t i = 1; i <= 1000; i++) {
        put_slow_with_new_stacks("pay", i, EPOCH + i * LF_SECOND, (1001 - i) * MS);
        feed(EPOCH + i * LF_SECOND);
    }
    assert_true(operations_memory.used > 512 << 10);
    operations_memory.limit = 256 << 10;
    feed(rig.now + LF_SECOND);
    assert_true(operations_memory.used <= operations_memory.limit);
    assert_int_equal(total_count(), 1000);
}

static void a_damaged_batch_does_no_harm(void **state) {
    (void)state;
    operations_memory.limit = 256 << 10;
    for (uint32_t i = 1; i <= 5000; i++) {
        uint32_t labels = put_labels_of(i, "pay");
        lf_record_wait wait = {put_stack(1, 11), 1, labels, 0, 5, 5};
        put_thread(1, "worker");
        put_call("pay", (lf_record_call){i, i - pick(2), EPOCH, EPOCH + i, 1 + pick(3), .waits = 1},
                 &wait);
        put_counts("pay", i, 1);
        put_call_work(EPOCH, put_stack(2, 11), labels, 7);
        put_state(LF_RECORD_PARK, (lf_record_activity){EPOCH, 1, 0, .labels = labels}, 0);
        put_event(pick(2) ? LF_RECORD_WAKE : LF_RECORD_EXIT, EPOCH + i, pick(2));
        lf_bytes batch = close_batch(EPOCH + i);
        for (uint32_t flips = pick(4); flips; flips--) {
            rig.batch.data[pick((uint32_t)batch.size)] = (char)pick(256);
        }
        batch.size = pick(10) ? batch.size : pick((uint32_t)batch.size);
        lf_operations_ingest(operations, batch);
        begin_batch();
        if (i % 16 == 0) {
            folded_call(i, (lf_query){.mode = LF_MODE_WALL});
            table_for((lf_query){.last = LF_SECOND}, 0);
        }
    }
    assert_true(total_count() > 1000);
    assert_true(operations_memory.used <= operations_memory.limit);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FEED_TEST(ever_new_names_stacks_and_workers_lose_no_count),
        FEED_TEST(a_new_name_has_room_right_after_a_flood),
        FEED_TEST(a_crowd_of_threads_and_names_leaves_room_for_calls),
        FEED_TEST(a_call_with_endless_places_keeps_its_total),
        FEED_TEST(a_lowered_limit_is_obeyed_at_the_next_batch),
        FEED_TEST(a_damaged_batch_does_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
