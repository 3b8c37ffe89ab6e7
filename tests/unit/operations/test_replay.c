/* What the process that takes over learns of the operations. */
#include "feed.h"

static const lf_query ALL = {0};

static lf_budget successor_memory;

static bool take(void *successor, lf_bytes batch) {
    lf_operations_ingest(successor, batch);
    assert_int_equal(lf_store_ingest(rig.store, batch), LF_OK);
    return true;
}

static lf_operations *new_successor(void) {
    lf_budget_init(&successor_memory, 4 << 20);
    return lf_operations_new(&successor_memory);
}

static void take_over(lf_operations *successor) {
    assert_int_equal(lf_operations_replay(operations, 300, &rig.replies, take, successor), LF_OK);
    lf_operations_free(operations);
    operations = successor;
}

static void put_an_hour_of_calls(void) {
    for (uint32_t i = 1; i <= 360; i++) {
        lf_time end = EPOCH + i * 10 * LF_SECOND;
        put_thread(1, "worker");
        put_ended("pay", i, end, (i * 37 % 100 + 1) * MS);
        for (uint32_t k = 0; k < 8; k++) {
            put_call_work(end, put_stack(k, 11), put_labels_of(i, "pay"), 100 + k);
        }
        put_counts("browse", i, 3);
        feed(end);
    }
}

static void counts_and_slowest_calls_survive_a_takeover(void **state) {
    (void)state;
    put_an_hour_of_calls();
    const lf_query recent = {.last = MINUTE};
    lf_operation_row before = row_for("pay", ALL, 0);
    lf_time from = table_for(ALL, 0)->from;
    uint64_t lately = row_for("browse", recent, PID).count;
    const lf_query filtered = {.label = "operation:pay", .thread = "worker"};
    char *profile = strdup(folded_call(before.slowest[0].id, filtered));
    assert_has(profile, "f7 (app.py:10) 107\n");

    take_over(new_successor());
    lf_operation_row after = row_for("pay", ALL, 0);
    assert_int_equal(after.count, 360);
    assert_int_equal(after.p50, before.p50);
    assert_int_equal(after.p99, before.p99);
    assert_int_equal(after.cpu, before.cpu);
    for (int i = 0; i < LF_SLOWEST_CALLS; i++) {
        assert_int_equal(after.slowest[i].id, before.slowest[i].id);
    }
    assert_int_equal(table_for(ALL, 0)->from, from);
    assert_int_equal(row_for("browse", recent, PID).count, lately);
    assert_string_equal(folded_call(before.slowest[0].id, filtered), profile);
    assert_int_equal(weigh(ALL).total, 0);
    free(profile);
}

static void the_successor_adds_them_to_its_own(void **state) {
    (void)state;
    put_an_hour_of_calls();
    lf_operations *successor = new_successor();
    put_counts("pay", MS, 5);
    lf_operations_ingest(successor, close_batch(rig.now + LF_SECOND));
    take_over(successor);
    assert_int_equal(row_for("pay", ALL, 0).count, 365);
}

static void a_reset_drops_a_replay_that_comes_after_it(void **state) {
    (void)state;
    put_an_hour_of_calls();
    lf_operations *successor = new_successor();
    lf_operations_ingest(successor, close_batch(rig.now + LF_SECOND));
    lf_operations_reset(successor);
    take_over(successor);
    assert_int_equal(table_for(ALL, 0)->count, 0);
}

static bool take_damaged(void *successor, lf_bytes batch) {
    char *copy = memcpy(malloc(batch.size), batch.data, batch.size);
    for (uint32_t flips = 1 + pick(4); flips; flips--) {
        copy[pick((uint32_t)batch.size)] = (char)pick(256);
    }
    lf_operations_ingest(successor, (lf_bytes){copy, batch.size});
    free(copy);
    return true;
}

static void a_damaged_replay_does_no_harm(void **state) {
    (void)state;
    put_an_hour_of_calls();
    lf_operations *successor = new_successor();
    for (int i = 0; i < 20; i++) {
        assert_int_equal(
            lf_operations_replay(operations, 300, &rig.replies, take_damaged, successor), LF_OK);
    }
    lf_operations_free(operations);
    operations = successor;
    assert_true(table_for(ALL, 0)->count > 0);
    for (uint64_t id = 1; id <= 360; id++) {
        folded_call(id, (lf_query){.mode = LF_MODE_WALL});
    }
    assert_true(successor_memory.used <= successor_memory.limit);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FEED_TEST(counts_and_slowest_calls_survive_a_takeover),
        FEED_TEST(the_successor_adds_them_to_its_own),
        FEED_TEST(a_reset_drops_a_replay_that_comes_after_it),
        FEED_TEST(a_damaged_replay_does_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
