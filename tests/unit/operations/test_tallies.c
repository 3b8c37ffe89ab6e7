/* The queries of calls on the scoreboard. Each test goes on with the scoreboard of the one before.
 */
#include "operations/post_calls.h"
#include "operations/queries.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static lf_scoreboard *const scoreboard = &lf_the_scoreboard;
static int64_t now_ms = 1000000;

static uint16_t query_of(int number) {
    static uint64_t statement;
    lf_stripped_sql sql = {0};
    sql.size = (uint16_t)snprintf(sql.text, sizeof sql.text, "SELECT c%d", number);
    sql.is_control = number < 0;
    return lf_queries_intern(++statement, &sql, now_ms);
}

static lf_posted_call begin(const char *name) {
    scoreboard->counts = true;
    scoreboard->repeat_tail = scoreboard->repeat_head;
    return lf_post_begin(lf_pairs_intern((lf_bytes){0}, lf_bytes_of(name), now_ms), LF_BY_USER, 0);
}

/* Returns what the last run does. */
static uint16_t run(lf_labels labels, int number, int times) {
    uint16_t repeater = 0;
    labels.query = query_of(number);
    for (int i = 0; i < times; i++) {
        repeater = lf_queries_count(&labels, 0, 1000);
    }
    return repeater;
}

/* Of one query, or with 0 of all. */
static uint32_t total_of(uint16_t name, uint16_t query) {
    uint32_t count = 0;
    for (const lf_query_total *total = scoreboard->query_totals;
         total < scoreboard->query_totals + LF_QUERY_TOTALS; total++) {
        bool is_wanted = total->key >> 16 == name && (!query || (uint16_t)total->key == query);
        count += is_wanted ? total->count : 0;
    }
    return count;
}

static void queries_count_for_the_name_that_the_call_ends_with(void **state) {
    (void)state;
    lf_posted_call call = begin("GET [unrouted]");
    uint16_t unrouted = call.ref.name;
    run((lf_labels){.calls = {call.ref}}, 1, 3);
    lf_post_rename(&call, lf_pairs_intern((lf_bytes){0}, lf_bytes_of("GET /"), now_ms), 0);
    lf_post_end(&call, true);
    assert_int_equal(total_of(call.ref.name, query_of(1)), 3);
    assert_int_equal(total_of(unrouted, 0), 0);
    assert_int_equal(scoreboard->repeat_head, scoreboard->repeat_tail);
}

static void a_repeat_belongs_to_the_innermost_call_that_has_it(void **state) {
    (void)state;
    lf_posted_call outer = begin("outer");
    lf_posted_call inner = begin("inner");
    lf_labels labels = {.calls = {outer.ref, inner.ref}};
    assert_int_equal(run(labels, 1, LF_REPEATED_RUNS - 1), 0);
    assert_int_equal(run(labels, 1, 1), inner.ref.name);
    assert_int_equal(run(labels, -1, 50), 0);
    lf_post_end(&inner, true);
    lf_post_end(&outer, true);
    assert_int_equal(total_of(outer.ref.name, query_of(1)), LF_REPEATED_RUNS);
    assert_int_equal(scoreboard->repeat_head - scoreboard->repeat_tail, 1);
    lf_repeat repeat = scoreboard->repeats[scoreboard->repeat_tail % LF_REPEATS];
    assert_int_equal(repeat.name, inner.ref.name);
    assert_int_equal(repeat.count, LF_REPEATED_RUNS);
    assert_int_equal(repeat.ns, LF_REPEATED_RUNS * 1000);
}

static void a_call_with_many_different_queries_loses_none(void **state) {
    (void)state;
    lf_posted_call call = begin("many");
    for (int i = 0; i < 100; i++) {
        run((lf_labels){.calls = {call.ref}}, 1, 1);
        run((lf_labels){.calls = {call.ref}}, 100 + i, 1);
    }
    lf_post_end(&call, true);
    assert_int_equal(total_of(call.ref.name, 0), 200);
    assert_int_equal(scoreboard->repeats[scoreboard->repeat_tail % LF_REPEATS].count, 100);
}

static void texts_are_capped_and_unused_ones_make_room(void **state) {
    (void)state;
    uint16_t oldest = query_of(1);
    for (int i = 0; i < LF_MAX_QUERIES; i++) {
        query_of(1000 + i);
    }
    assert_int_equal(query_of(5000), LF_OTHER_QUERY);
    now_ms += LF_QUERY_GRACE_MS;
    assert_memory_equal(lf_scoreboard_query(scoreboard, query_of(5000)).data, "SELECT c5000", 12);
    assert_memory_equal(lf_scoreboard_query(scoreboard, oldest).data, LF_OTHER, strlen(LF_OTHER));
}

static void each_context_has_its_own_running_query(void **state) {
    (void)state;
    enum { RUNS = 1000, APART = 64 };
    _Atomic uint64_t *entries[RUNS];
    uintptr_t first = 0x7f0000001000;
    for (uintptr_t i = 0; i < RUNS; i++) {
        entries[i] = lf_queries_post_run(first + i * APART, query_of(1000 + (int)i % 3));
        assert_non_null(entries[i]);
    }
    for (uintptr_t i = 0; i < RUNS; i++) {
        assert_int_equal(lf_scoreboard_running_query(scoreboard, first + i * APART),
                         query_of(1000 + (int)i % 3));
        *entries[i] = 0;
        assert_int_equal(lf_scoreboard_running_query(scoreboard, first + i * APART), 0);
    }
    uint64_t refused = scoreboard->refused;
    for (size_t i = 0; i < LF_RUNS_PER_BUCKET; i++) {
        assert_non_null(lf_queries_post_run(first, LF_OTHER_QUERY));
    }
    assert_null(lf_queries_post_run(first, LF_OTHER_QUERY));
    assert_int_equal(scoreboard->refused, refused + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_count_for_the_name_that_the_call_ends_with),
        cmocka_unit_test(a_repeat_belongs_to_the_innermost_call_that_has_it),
        cmocka_unit_test(a_call_with_many_different_queries_loses_none),
        cmocka_unit_test(each_context_has_its_own_running_query),
        cmocka_unit_test(texts_are_capped_and_unused_ones_make_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
