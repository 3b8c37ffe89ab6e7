/* The queries, traces and hung calls in the table of operations. */
#include "feed.h"

#include <stdio.h>

static const lf_query ALL = {0};

static void put_queries(const char *name, const char *text, uint32_t count, lf_time time) {
    char tail[256];
    snprintf(tail, sizeof tail, "%s%s", name, text);
    lf_record_queries record = {time, count, (uint32_t)strlen(name)};
    put(LF_RECORD_QUERIES, &record, sizeof record, lf_bytes_of(tail));
}

static void put_numbered_queries(int first, int count) {
    for (int i = first; i < first + count; i++) {
        char text[32];
        snprintf(text, sizeof text, "SELECT c%d", i);
        put_queries("list", text, 1, i);
    }
    put_counts("list", MS, 1);
}

static void a_row_has_its_costliest_queries_in_the_window(void **state) {
    (void)state;
    put_numbered_queries(1, 30);
    feed(EPOCH + LF_SECOND);
    put_numbered_queries(20, 1);
    feed(EPOCH + 10 * LF_SECOND);
    lf_operation_row row = row_for("list", ALL, 0);
    assert_int_equal(row.count, 2);
    assert_int_equal(row.query_count, LF_SHOWN_QUERIES);
    assert_string_equal(row.queries[0].text, "SELECT c20");
    assert_int_equal(row.queries[0].count, 2);
    assert_int_equal(row.queries[0].time, 40);
    assert_string_equal(row.queries[1].text, "SELECT c30");
    assert_int_equal(row_for("list", (lf_query){.last = 2 * LF_SECOND}, 0).query_count, 1);
}

static void a_flood_of_texts_shuts_out_no_later_one(void **state) {
    (void)state;
    for (int i = 0; i < 50; i++) {
        put_numbered_queries(100 * i, 100);
        put_queries("pay", "UPDATE t", 2, MS);
        put_counts("pay", MS, 1);
        feed(EPOCH + (i + 1) * LF_SECOND);
    }
    assert_int_equal(row_for("pay", ALL, 0).queries[0].count, 100);
    assert_string_equal(row_for("list", ALL, 0).queries[0].text, LF_OTHER);
    assert_string_equal(row_for("list", ALL, 0).queries[1].text, "SELECT c4999");
}

static bool take(void *successor, lf_bytes batch) {
    lf_operations_ingest(successor, batch);
    return true;
}

static void queries_and_traces_survive_a_takeover(void **state) {
    (void)state;
    static lf_budget memory;
    lf_budget_init(&memory, 4 << 20);
    lf_operations *successor = lf_operations_new(&memory);
    put_queries("other", "SELECT first", 1, 1);
    lf_operations_ingest(successor, close_batch(EPOCH + MS));
    begin_batch();
    put_numbered_queries(1, 3);
    lf_record_call call = {7, 0, EPOCH, EPOCH + MS, LF_CALL_OVER, .trace_id = {[15] = 9}};
    put_call("list", call, NULL);
    feed(EPOCH + LF_SECOND);
    assert_int_equal(lf_operations_replay(operations, 100, &rig.replies, take, successor), LF_OK);
    lf_operations_free(operations);
    operations = successor;
    lf_operation_row row = row_for("list", ALL, 0);
    assert_string_equal(row.queries[0].text, "SELECT c3");
    assert_int_equal(row.queries[0].time, 3);
    assert_memory_equal(row.slowest[0].trace_id, call.trace_id, sizeof call.trace_id);
    assert_int_equal(lf_operations_call_of_trace(operations, call.trace_id), 7);
    assert_int_equal(lf_operations_call_of_trace(operations, (uint8_t[16]){1}), 0);
}

static void a_hung_call_and_its_row_come_first(void **state) {
    (void)state;
    lf_time now = EPOCH + 100 * LF_SECOND;
    put_counts("busy", LF_SECOND, 10000);
    put_counts("pay", MS, 1000);
    for (uint64_t id = 1; id <= LF_SLOWEST_CALLS; id++) {
        put_ended("pay", id, now, 60 * LF_SECOND);
    }
    put_call("pay", (lf_record_call){9, 0, now - 5 * LF_SECOND, now, .phase = LF_CALL_FOLLOWED},
             NULL);
    feed(now);
    const lf_operation_row *first = table_for(ALL, 0)->rows;
    assert_string_equal(first->name, "pay");
    assert_int_equal(first->slowest[0].id, 9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FEED_TEST(a_row_has_its_costliest_queries_in_the_window),
        FEED_TEST(a_flood_of_texts_shuts_out_no_later_one),
        FEED_TEST(queries_and_traces_survive_a_takeover),
        FEED_TEST(a_hung_call_and_its_row_come_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
