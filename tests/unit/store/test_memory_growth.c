/* The rule for memory that keeps growing. */
#include "conditions_rig.h"

enum { GRAIN = 256 << 10, WORKER = 7, CHURN_SLOTS = 200, TABLE_SLOTS = 200 };

static struct {
    uint32_t next_slot;
    int64_t leak;     /* bytes an hour */
    int64_t unseen;   /* bytes a second that no sample has */
    uint32_t ceiling; /* the leak is a cache of so many samples, if not 0 */
    uint64_t resident;
} process;

enum { FIRST_LEAKED = CHURN_SLOTS + TABLE_SLOTS };

static void put_block(uint32_t slot, const char *stack) {
    lf_record_block block = {{rig.now + 1, GRAIN, 1, WORKER, put_mixed(stack), .labels = 0},
                             .slot = slot};
    put(LF_RECORD_BLOCK, &block, sizeof block, (lf_bytes){0});
}

/* A process that has loaded a table. */
static int setup(void **state) {
    rig_setup(state);
    process = (__typeof__(process)){.resident = 100 * MIB};
    for (uint32_t slot = CHURN_SLOTS; slot < FIRST_LEAKED; slot++) {
        put_block(slot, "load_table app.py 3");
    }
    return 0;
}

/* Samples come at random, as a sampler draws them. */
static void live_a_second(void) {
    put(LF_RECORD_FREE, &(lf_record_free){0, CHURN_SLOTS}, sizeof(lf_record_free), (lf_bytes){0});
    for (uint32_t slot = pick(8); slot < CHURN_SLOTS; slot += 1 + pick(100)) {
        put_block(slot, "digest app.py 9");
    }
    for (int draw = 0; draw < 32; draw++) {
        if (pick(GRAIN) < process.leak / 3600 / 32) {
            bool is_full = process.ceiling && process.next_slot == process.ceiling;
            put_block(FIRST_LEAKED + (is_full ? pick(process.ceiling) : process.next_slot++),
                      pick(2) ? "a app.py 1;remember app.py 6" : "b app.py 2;remember app.py 6");
            process.resident += is_full ? 0 : GRAIN;
        }
    }
    process.resident += (uint64_t)process.unseen;
    put_gauges(
        (lf_record_gauges){.time = rig.now + LF_SECOND, .rss = process.resident + pick(4 * MIB)});
    lf_record_memory memory = {rig.now + 1, process.resident, .limit = 1000 * MIB,
                               .limit_used = process.resident, .interval = GRAIN};
    put(LF_RECORD_MEMORY, &memory, sizeof memory, (lf_bytes){0});
}

static void a_mebibyte_a_second_is_named_within_45_seconds_and_ends_with_the_growth(void **state) {
    (void)state;
    run_for(100, live_a_second);
    process.leak = 3600LL * MIB;
    run_until(LF_FINDING_MEMORY_GROWTH, 40, live_a_second);
    run_for(400, live_a_second);
    found leak = findings_of(LF_FINDING_MEMORY_GROWTH);
    assert_has(leak.summary, " a second in remember (app.py:6), which holds 4");
    assert_has(leak.summary, "At this rate the limit of 0.98 GiB is reached in ");
    assert_in_range(leak.newest.amount, MIB * 3 / 4, MIB * 5 / 4);
    assert_int_equal(leak.ongoing, 1);
    process.leak = 0;
    run_for(40, live_a_second);
    assert_int_equal(findings_of(LF_FINDING_MEMORY_GROWTH).ongoing, 0);
    run_for(3 * 3600, live_a_second);
    assert_int_equal(findings_made(), 1);
}

static void ten_mebibytes_an_hour_are_named_within_hours(void **state) {
    (void)state;
    process.leak = 10 * MIB;
    run_until(LF_FINDING_MEMORY_GROWTH, 4 * 3600, live_a_second);
    found leak = findings_of(LF_FINDING_MEMORY_GROWTH);
    assert_has(leak.summary, " in remember (app.py:6)");
    assert_in_range(leak.newest.amount * 3600, 5 * MIB, 20 * MIB);
    run_for(5 * 3600, live_a_second);
    assert_int_equal(findings_made(), 1);
}

static void churn_a_table_and_a_cache_that_has_filled_are_no_leak(void **state) {
    (void)state;
    process.leak = 4 * 3600LL * MIB;
    process.ceiling = 300;
    run_for(3 * 3600, live_a_second);
    assert_int_equal(findings_made(), 0);
}

static void growth_that_no_stack_explains_is_reported_as_that(void **state) {
    (void)state;
    process.unseen = MIB;
    run_until(LF_FINDING_MEMORY_GROWTH, 45, live_a_second);
    found leak = findings_of(LF_FINDING_MEMORY_GROWTH);
    assert_has(leak.summary, "that no one line explains");
    assert_int_equal(leak.newest.stack, LF_NONE);
}

static void import_for_a_second(void) {
    lf_record_frame frames[] = {
        {put_function(lf_bytes_of("<module>"), "app.py", 1), 1},
        {put_function(lf_bytes_of("django"), "", lf_context_line(LF_CONTEXT_IMPORT)), 0},
    };
    uint32_t stack = put_frames(frames, 2);
    put_sample(rig.now + 1, WORKER, stack, 200 * MS, 200 * MS, true);
    lf_record_block block = {{rig.now + 1, MIB / 2, 1, WORKER, stack, .labels = 0},
                             .slot = FIRST_LEAKED + process.next_slot++};
    put(LF_RECORD_BLOCK, &block, sizeof block, (lf_bytes){0});
    process.resident += 2 * MIB;
    live_a_second();
}

static void a_slow_start_up_is_no_leak(void **state) {
    (void)state;
    run_for(60, import_for_a_second);
    run_for(600, live_a_second);
    assert_int_equal(findings_made(), 0);
}

#define MEMORY_TEST(test) cmocka_unit_test_setup_teardown(test, setup, rig_teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        MEMORY_TEST(a_mebibyte_a_second_is_named_within_45_seconds_and_ends_with_the_growth),
        MEMORY_TEST(ten_mebibytes_an_hour_are_named_within_hours),
        MEMORY_TEST(churn_a_table_and_a_cache_that_has_filled_are_no_leak),
        MEMORY_TEST(a_slow_start_up_is_no_leak),
        MEMORY_TEST(growth_that_no_stack_explains_is_reported_as_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
