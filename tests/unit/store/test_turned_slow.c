/* The rules that read the counts of operations: above all, that one has turned slow. */
#include "conditions_rig.h"
#include "store/operations/operations.h"

enum { WORKER = 7 };

static lf_budget budget;
static lf_operations *operations;

/* What a second of the service is like. */
static struct {
    lf_time call;   /* 0: of any length from 1 ms to 4 s */
    uint32_t calls; /* 0: one in every five seconds */
    lf_time cpu;    /* a second */
    lf_time cpu_wait;
} service;

static int setup(void **state) {
    rig_setup(state);
    lf_budget_init(&budget, 4 * MIB);
    operations = lf_operations_new(&budget);
    lf_rules_attach_operations(rig.store, operations);
    service = (__typeof__(service)){.call = 20 * MS, .calls = 8};
    return 0;
}

static int teardown(void **state) {
    lf_operations_free(operations);
    return rig_teardown(state);
}

static void put_call(lf_time duration) {
    struct {
        lf_record_calls head;
        lf_record_bin bin;
    } record = {{.bins = 1}, {lf_bin_of(duration), 1}};
    put(LF_RECORD_CALLS, &record, sizeof record, lf_bytes_of("checkout"));
}

static void commit_with_calls(void) {
    lf_bytes batch = close_batch(rig.now + LF_SECOND);
    lf_operations_ingest(operations, batch);
    assert_int_equal(lf_store_ingest(rig.store, batch), LF_OK);
    begin_batch();
}

static void serve(int seconds) {
    for (int i = 0; i < seconds; i++) {
        lf_time midway = rig.now + 500 * MS;
        uint32_t calls = service.calls ? service.calls : rig.now % (5 * LF_SECOND) == 0;
        for (uint32_t k = 0; k < calls; k++) {
            put_call(service.call ? service.call : MS << pick(13));
        }
        put(LF_RECORD_QUERIES, &(lf_record_queries){MS, 100, 8}, sizeof(lf_record_queries),
            lf_bytes_of("checkoutSELECT ?"));
        lf_record_activity wait = {midway, WORKER, put_mixed("query app.py 4"),
                                   put_labels("operation=checkout"), .state = LF_STATE_IO_WAIT};
        put(LF_RECORD_SAMPLE, &(lf_record_sample){wait, 0, service.call}, sizeof(lf_record_sample),
            (lf_bytes){0});
        put_sample(midway, WORKER, put_stack(1, 11), service.cpu, service.cpu + service.cpu_wait,
                   true);
        commit_with_calls();
    }
}

static void a_large_change_is_found_soon_and_lasts_until_it_is_undone(void **state) {
    (void)state;
    serve(60);
    lf_time turned = rig.now;
    service.call = 400 * MS;
    service.calls = 2;
    serve(12);
    found slow = findings_of(LF_FINDING_TURNED_SLOW);
    assert_string_equal(slow.summary,
                        "Operation \"checkout\" has turned slow: its median call took 20.0 ms, and "
                        "now takes 401 ms, most often waiting in query (app.py:4).");
    assert_in_range(slow.newest.start, turned, turned + LF_SECOND);
    assert_in_range(slow.newest.baseline_to, turned - 8 * LF_SECOND, turned + 2 * LF_SECOND);
    serve(900);
    assert_string_equal(findings_of(LF_FINDING_TURNED_SLOW).figure, "20.0 ms \xe2\x86\x92 401 ms");
    assert_int_equal(findings_of(LF_FINDING_TURNED_SLOW).ongoing, 1);
    service.call = 20 * MS;
    serve(20);
    assert_int_equal(findings_of(LF_FINDING_TURNED_SLOW).ongoing, 0);
    assert_int_equal(findings_made(), 1);
}

static void an_operation_with_few_calls_is_found_within_35_seconds(void **state) {
    (void)state;
    service.calls = 0;
    serve(120);
    service.call = 2 * LF_SECOND;
    serve(35);
    assert_int_equal(findings_of(LF_FINDING_TURNED_SLOW).ongoing, 1);
}

static void what_a_stop_has_ended_is_not_found_again(void **state) {
    (void)state;
    serve(60);
    service.call = 400 * MS;
    serve(12);
    for (int i = 0; i < 10; i++) {
        lf_store_pause(rig.store);
        run_for(1, NULL);
    }
    assert_int_equal(findings_made(), 1);
}

static void a_new_worker_is_held_against_the_others(void **state) {
    (void)state;
    serve(60);
    lf_store_end_process(rig.store, PID);
    switch_to(PID + 1);
    service.call = 400 * MS;
    serve(12);
    assert_int_equal(findings_of(LF_FINDING_TURNED_SLOW).newest.pid, PID + 1);
}

static void calls_that_vary_widely_and_small_changes_are_no_finding(void **state) {
    (void)state;
    service.call = 0;
    service.calls = 1;
    serve(4 * 3600);
    service.calls = 8;
    for (lf_time call = MS; call <= 9 * MS; call += 8 * MS) {
        service.call = call;
        serve(400);
    }
    assert_int_equal(findings_made(), 0);
}

static void a_process_that_queues_for_lack_of_a_cpu_is_only_starved(void **state) {
    (void)state;
    service.cpu = 300 * MS;
    serve(60);
    service.cpu_wait = 700 * MS;
    service.call = 300 * MS;
    serve(60);
    assert_int_equal(findings_of(LF_FINDING_CPU_STARVED).ongoing, 1);
    assert_int_equal(findings_made(), 1);
}

static void a_longer_wait_is_found_on_a_loaded_machine_too(void **state) {
    (void)state;
    service.cpu = 5 * MS;
    service.cpu_wait = 20 * MS;
    serve(60);
    service.call = 400 * MS;
    serve(12);
    assert_int_equal(findings_of(LF_FINDING_TURNED_SLOW).ongoing, 1);
}

static void run_job(uint64_t id, int seconds) {
    lf_time start = rig.now;
    for (int second = 5; second <= seconds; second++) {
        put_slow_call((lf_record_slow_call){id, start, start + second * LF_SECOND, WORKER,
                                            put_stack(1, 11), .is_over = second == seconds,
                                            .is_job = true},
                      "checkout");
        commit(start + second * LF_SECOND);
    }
}

static void a_job_is_slow_against_its_history_or_a_limit_that_was_given(void **state) {
    (void)state;
    run_job(1, 600);
    service.call = 20 * LF_SECOND;
    serve(10);
    run_job(2, 55);
    assert_int_equal(findings_made(), 0);
    run_job(3, 65);
    assert_int_equal(findings_of(LF_FINDING_SLOW_OPERATION).newest.operation_id, 3);
    lf_rules_set_slow_after_given(rig.store, true);
    run_job(4, 6);
    assert_int_equal(findings_made(), 2);
}

static uint32_t put_running_call(void) {
    lf_record_call call = {.id = 1, .start = rig.now, .until = rig.now, LF_CALL_SAMPLED};
    put(LF_RECORD_CALL, &call, sizeof call, lf_bytes_of("checkout"));
    put(LF_RECORD_LABELS, &(lf_record_labels){.call = call.id}, sizeof(lf_record_labels),
        (lf_bytes){"operation\0checkout", sizeof "operation\0checkout"});
    return ++rig.sets;
}

/* One function has the GIL all the time, while `service.calls` calls end in each second. */
static bool finds_gil_contention(bool is_in_call, lf_time waited) {
    uint64_t before = lf_store_findings_made(rig.store, LF_FINDING_GIL_CONTENTION);
    for (int second = 0; second < 30; second++) {
        lf_time midway = rig.now + 500 * MS;
        for (uint32_t i = 0; i < service.calls; i++) {
            put_call(service.call);
        }
        if (second < 20) {
            uint32_t labels = is_in_call ? put_running_call() : 0;
            lf_record_activity holder = {midway, WORKER, put_mixed("crunch app.py 9"), labels,
                                         .holds_gil = true};
            lf_record_activity waiter = {midway, WORKER + 1, put_mixed("accept app.py 3"),
                                         .state = LF_STATE_GIL_WAIT};
            put(LF_RECORD_SAMPLE, &(lf_record_sample){holder, LF_SECOND, LF_SECOND},
                sizeof(lf_record_sample), (lf_bytes){0});
            put(LF_RECORD_SAMPLE, &(lf_record_sample){waiter, 0, waited}, sizeof(lf_record_sample),
                (lf_bytes){0});
        }
        commit_with_calls();
    }
    return lf_store_findings_made(rig.store, LF_FINDING_GIL_CONTENTION) > before;
}

static void a_server_that_hands_over_one_call_after_another_has_no_gil_contention(void **state) {
    (void)state;
    service = (__typeof__(service)){.call = 20 * MS, .calls = 50};
    assert_false(finds_gil_contention(true, 750 * MS));
    assert_true(finds_gil_contention(true, 850 * MS));
    assert_true(finds_gil_contention(false, 350 * MS)); /* the calls only wait */
    service = (__typeof__(service)){.call = LF_SECOND, .calls = 1};
    assert_true(finds_gil_contention(true, 350 * MS));
}

#define SLOW_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        SLOW_TEST(a_large_change_is_found_soon_and_lasts_until_it_is_undone),
        SLOW_TEST(an_operation_with_few_calls_is_found_within_35_seconds),
        SLOW_TEST(what_a_stop_has_ended_is_not_found_again),
        SLOW_TEST(a_new_worker_is_held_against_the_others),
        SLOW_TEST(calls_that_vary_widely_and_small_changes_are_no_finding),
        SLOW_TEST(a_process_that_queues_for_lack_of_a_cpu_is_only_starved),
        SLOW_TEST(a_job_is_slow_against_its_history_or_a_limit_that_was_given),
        SLOW_TEST(a_longer_wait_is_found_on_a_loaded_machine_too),
        SLOW_TEST(a_server_that_hands_over_one_call_after_another_has_no_gil_contention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
