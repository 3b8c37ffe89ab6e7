/* The rules for load, tasks, locks, queries and workers. */
#include "conditions_rig.h"

#include <signal.h>

enum { WORKER = 7, OTHER_PID = 5000 };

static lf_time midway(void) {
    return rig.now + 500 * MS;
}

static void put_waiters(int count) {
    lf_record_activity waiter = {midway(), WORKER + 1, put_mixed("serve app.py 5"),
                                 .state = LF_STATE_GIL_WAIT};
    put(LF_RECORD_SAMPLE, &(lf_record_sample){waiter, 0, count * LF_SECOND},
        sizeof(lf_record_sample), (lf_bytes){0});
}

static void hog(void) {
    put_sample(midway(), WORKER, put_mixed("crunch app.py 9"), LF_SECOND, LF_SECOND, true);
    put_waiters(2);
}

static void starve(void) {
    put_sample(midway(), WORKER, put_mixed("crunch app.py 9"), 100 * MS, LF_SECOND, true);
    put_waiters(2);
}

static void hog_in_one_of_four(void) {
    for (uint32_t pid = OTHER_PID; pid < OTHER_PID + 3; pid++) {
        switch_to(pid);
        commit(rig.now);
    }
    switch_to(PID);
    hog();
}

static void a_gil_hog_in_one_of_four_workers_is_named_until_it_stops(void **state) {
    (void)state;
    assert_int_equal(run_until(LF_FINDING_GIL_CONTENTION, 20, hog_in_one_of_four), 11);
    run_for(60, hog_in_one_of_four);
    found hogs = findings_of(LF_FINDING_GIL_CONTENTION);
    assert_int_equal(hogs.newest.pid, PID);
    assert_string_equal(hogs.summary,
                        "On average 2 threads in process 4242 wait for the GIL. For 100% of the "
                        "time that it is held, that is in crunch (app.py:9).");
    run_for(10, NULL);
    assert_int_equal(findings_of(LF_FINDING_GIL_CONTENTION).ongoing, 0);
    assert_int_equal(findings_made(), 1);
}

static void serve_varied_requests(void) {
    for (uint32_t i = 0; i < 4; i++) {
        put_sample(midway(), WORKER, put_stack(i, 11), 250 * MS, 250 * MS, true);
    }
    put_waiters(3);
}

static void bursts_and_a_few_busy_threads_are_no_finding(void **state) {
    (void)state;
    for (int i = 0; i < 10; i++) {
        run_for(4, hog);
        run_for(6, NULL);
    }
    run_for(60, serve_varied_requests);
    assert_int_equal(findings_made(), 0);
}

static void a_starved_process_is_only_that_and_is_announced_late(void **state) {
    (void)state;
    uint64_t seen = 0;
    lf_finding_row news;
    run_until(LF_FINDING_CPU_STARVED, 12, starve);
    assert_string_equal(findings_of(LF_FINDING_CPU_STARVED).figure, "waits 90% of the time");
    run_for(11, starve);
    assert_false(lf_store_next_finding(rig.store, &seen, &news));
    run_for(1, starve);
    assert_true(lf_store_next_finding(rig.store, &seen, &news));
    assert_string_equal(news.kind, "cpu_starved");
    run_for(60, starve);
    assert_false(lf_store_next_finding(rig.store, &seen, &news));
    assert_int_equal(findings_made(), 1);
    lf_store_pause(rig.store);
    assert_int_equal(findings_of(LF_FINDING_CPU_STARVED).ongoing, 0);
}

static void queue_behind_each_other(void) {
    for (uint32_t thread = WORKER; thread < WORKER + 2; thread++) {
        put_sample(midway(), thread, put_mixed("crunch app.py 9"), 480 * MS, LF_SECOND, true);
    }
}

static void threads_that_share_a_whole_core_are_not_starved(void **state) {
    (void)state;
    run_for(60, queue_behind_each_other);
    assert_int_equal(findings_of(LF_FINDING_CPU_STARVED).count, 0);
}

/* Most of the wait for a CPU is seen as threads wake, when they do not hold the GIL yet. */
static void starve_between_holders(void) {
    put_sample(midway(), WORKER, put_mixed("crunch app.py 9"), 100 * MS, 200 * MS, true);
    put_sample(midway(), WORKER + 2, put_mixed("accept app.py 3"), 0, 800 * MS, false);
    put_waiters(2);
}

static void hog_with_half_a_cpu(void) {
    put_sample(midway(), WORKER, put_mixed("crunch app.py 9"), 500 * MS, LF_SECOND, true);
    put_waiters(2);
}

static void waiters_count_only_while_the_gil_is_used(void **state) {
    (void)state;
    run_for(60, starve_between_holders);
    assert_int_equal(findings_of(LF_FINDING_GIL_CONTENTION).count, 0);
    run_until(LF_FINDING_GIL_CONTENTION, 12, hog_with_half_a_cpu);
}

static void a_worker_whose_batches_come_late_stays_starved(void **state) {
    (void)state;
    for (int second = 1; second <= 90; second++) {
        lf_time end = EPOCH + second * LF_SECOND;
        switch_to(PID);
        commit(end);
        if (second == 1 || second % 9 == 0) {
            switch_to(OTHER_PID);
            for (int ago = 0; ago < 9 && second > 1; ago++) {
                put_sample(end - ago * LF_SECOND - 500 * MS, WORKER, put_stack(1, 11), 20 * MS,
                           LF_SECOND, true);
            }
            commit(end);
        }
    }
    assert_int_equal(findings_of(LF_FINDING_CPU_STARVED).ongoing, 1);
    assert_int_equal(findings_made(), 1);
}

/* A call on that thread, while WORKER is starved. Returns the second in which it is found, or 0. */
static int second_when_slow(uint64_t id, uint32_t thread, int seconds, void (*second)(void)) {
    lf_time start = rig.now;
    for (int passed = 1; passed <= seconds; passed++) {
        second();
        if (passed >= 5) {
            put_slow_call((lf_record_slow_call){id, start, rig.now + LF_SECOND, thread,
                                                put_stack(1, 11), .is_over = passed == seconds},
                          "restock");
        }
        commit(rig.now + LF_SECOND);
        if (findings_of(LF_FINDING_SLOW_OPERATION).newest.operation_id == id) {
            return passed;
        }
    }
    return 0;
}

static void starve_wholly(void) {
    put_sample(midway(), WORKER, put_stack(1, 11), 20 * MS, LF_SECOND, true);
    put_waiters(1);
}

static void a_call_is_not_slow_for_want_of_a_cpu(void **state) {
    (void)state;
    put_thread(WORKER, "loop");
    put_thread(WORKER + 1, "pool");
    assert_int_equal(second_when_slow(1, WORKER, 30, starve_wholly), 0);
    assert_int_equal(second_when_slow(2, WORKER + 1, 30, starve_wholly), 0); /* behind the GIL */
    assert_int_equal(second_when_slow(3, LF_NO_THREAD, 30, starve_wholly), 0);
    assert_int_equal(second_when_slow(4, WORKER + 2, 30, starve_wholly), 5); /* asleep */
    assert_int_equal(second_when_slow(5, WORKER, 100, starve_wholly), 60);
    assert_int_equal(second_when_slow(6, WORKER, 30, hog_with_half_a_cpu), 10);
    assert_int_equal(second_when_slow(7, WORKER + 1, 30, hog), 5);
    lf_rules_set_slow_after_given(rig.store, true);
    assert_int_equal(second_when_slow(8, WORKER, 30, starve_wholly), 5);
}

static void put_step(uint32_t step, const char *stack, lf_time until, lf_time cpu_wait,
                     bool is_over) {
    put_stall((lf_record_stall){rig.now, rig.now + until, WORKER, step, put_mixed(stack),
                                .is_over = is_over, .cpu_wait = cpu_wait});
}

static void a_step_is_not_blamed_for_its_wait_for_a_cpu(void **state) {
    (void)state;
    put_step(1, "idle app.py 2", 300 * MS, 290 * MS, true);
    put_step(2, "idle app.py 2", 0, 0, false);
    put_step(2, "parse app.py 4", 300 * MS, 290 * MS, false);
    put_step(2, "parse app.py 4", 450 * MS, 290 * MS, true);
    run_for(1, NULL);
    assert_int_equal(findings_made(), 1);
    assert_has(findings_of(LF_FINDING_LOOP_BLOCKED).summary, "in parse (app.py:4)");
}

static void throttle(void) {
    put_sample(midway(), WORKER, put_stack(1, 11), 400 * MS, LF_SECOND, true);
    put_gauges((lf_record_gauges){.time = rig.now + LF_SECOND, .throttled = 600 * MS});
}

static void a_quota_explains_the_wait_for_a_cpu(void **state) {
    (void)state;
    run_for(30, throttle);
    assert_string_equal(findings_of(LF_FINDING_THROTTLED).figure, "60% of the time");
    assert_int_equal(findings_made(), 1);
    lf_store_end_process(rig.store, PID);
    assert_int_equal(findings_of(LF_FINDING_THROTTLED).ongoing, 0);
}

static void collect_under(uint32_t function, lf_time cpu) {
    uint32_t stack =
        put_frames((lf_record_frame[]){{function, 3}, {LF_MARKER_ID(LF_MARKER_GC), 0}}, 2);
    put_sample(midway(), WORKER, stack, cpu, 300 * MS, true);
}

static void collect_in_imports(void) {
    collect_under(put_function(lf_bytes_of("pandas"), "", lf_context_line(LF_CONTEXT_IMPORT)),
                  300 * MS);
}

static void collect_in_build(void) {
    collect_under(put_function(lf_bytes_of("build"), "app.py", 1), 300 * MS);
}

static void collect_starved(void) {
    collect_under(put_function(lf_bytes_of("build"), "app.py", 1), 70 * MS);
}

static void
heavy_gc_names_the_line_that_sets_it_off_but_spares_imports_and_starvation(void **state) {
    (void)state;
    run_for(30, collect_in_imports);
    run_for(30, collect_starved);
    assert_int_equal(findings_made(), 0);
    run_until(LF_FINDING_HEAVY_GC, 14, collect_in_build);
    assert_has(findings_of(LF_FINDING_HEAVY_GC).summary,
               "takes 30% of the time, set off most often in build (app.py:3).");
}

static uint32_t tasks;

static void put_tasks(void) {
    put_census(false, tasks, 0);
    put_group(1, put_mixed("forgotten app.py 8"), tasks);
}

static void leak_tasks(void) {
    tasks += 40;
    put_tasks();
}

static void leak_tasks_slowly(void) {
    tasks += rig.now % (20 * LF_SECOND) == 0;
    put_tasks();
}

static void churn_tasks(void) {
    tasks = 100 + (uint32_t)(rig.now / LF_SECOND % 12) * 50 + pick(30);
    put_tasks();
}

static void tasks_that_pile_up_are_found_and_a_sawtooth_is_not(void **state) {
    (void)state;
    run_for(3600, churn_tasks);
    assert_int_equal(findings_made(), 0);
    run_until(LF_FINDING_TASK_LEAK, 30, leak_tasks);
    run_for(600, leak_tasks);
    found leak = findings_of(LF_FINDING_TASK_LEAK);
    assert_has(leak.summary, " tasks wait in forgotten (app.py:8), and 40 more come a second");
    assert_int_equal(leak.newest.amount, tasks);
    run_for(40, put_tasks);
    assert_int_equal(findings_of(LF_FINDING_TASK_LEAK).ongoing, 0);
    run_for(3600, put_tasks);
    assert_int_equal(findings_made(), 1);
}

static void a_slow_leak_of_tasks_is_found_on_a_coarser_scale(void **state) {
    (void)state;
    tasks = 0;
    run_until(LF_FINDING_TASK_LEAK, 1200, leak_tasks_slowly);
    assert_has(findings_of(LF_FINDING_TASK_LEAK).figure, "46 tasks, +2.8/min");
}

/* The sampler counts them again after a pause that grows with their number. */
static void leak_a_crowd(void) {
    static lf_time counted;
    counted = tasks ? counted : rig.now - LF_SECOND;
    if (rig.now - counted >= tasks * MS / 2) {
        tasks += (uint32_t)((rig.now - counted) / MS);
        counted = rig.now;
        put_tasks();
    }
}

static void scatter_a_crowd(void) {
    if (rig.now % (10 * LF_SECOND) == 0) {
        tasks = 15000 + pick(5000);
        put_tasks();
    }
}

static void a_crowd_that_is_counted_rarely_is_one_leak_until_it_stops_growing(void **state) {
    (void)state;
    tasks = 0;
    run_until(LF_FINDING_TASK_LEAK, 45, leak_a_crowd);
    run_for(200, leak_a_crowd);
    assert_int_equal(findings_of(LF_FINDING_TASK_LEAK).ongoing, 1);
    assert_int_equal(findings_made(), 1);
    run_for(310, NULL);
    assert_int_equal(findings_of(LF_FINDING_TASK_LEAK).ongoing, 0);
}

static void a_crowd_that_comes_and_goes_is_no_leak(void **state) {
    (void)state;
    run_for(3600, scatter_a_crowd);
    assert_int_equal(findings_made(), 0);
}

static void put_evidence(lf_record_evidence record, const char *operation, const char *text) {
    char tail[1024];
    int size = snprintf(tail, sizeof tail, "%s%c%s", operation, 0, text);
    put(LF_RECORD_EVIDENCE, &record, sizeof record, (lf_bytes){tail, (size_t)size});
}

static void put_contention(const char *holder, lf_time waited, uint32_t arrivals) {
    put_thread(WORKER, "refresher");
    put_evidence((lf_record_evidence){waited, LF_FINDING_LOCK_CONTENTION, WORKER, put_mixed(holder),
                                      put_mixed("refresher app.py 8"), 8, arrivals},
                 "", "config_lock");
}

static void convoy(void) {
    put_contention("refresher app.py 8;fetch_config app.py 5", 5 * LF_SECOND, 8);
    put_contention("refresher app.py 8;log app.py 20", 10 * MS, 1);
}

static void long_poll(void) {
    put_contention("poll app.py 3", 2 * LF_SECOND, rig.now == EPOCH);
}

static void brief_waits(void) {
    put_contention("count app.py 3", 200 * MS, 50);
}

static void a_convoy_names_the_holder_and_a_long_poll_is_none(void **state) {
    (void)state;
    run_for(60, long_poll);
    run_for(20, NULL);
    run_for(60, brief_waits);
    assert_int_equal(findings_made(), 0);
    assert_int_equal(run_until(LF_FINDING_LOCK_CONTENTION, 10, convoy), 4);
    run_for(60, convoy);
    assert_string_equal(findings_of(LF_FINDING_LOCK_CONTENTION).summary,
                        "On average 5.5 threads wait for config_lock, which refresher holds in "
                        "fetch_config (app.py:5). It took it in refresher (app.py:8).");
    run_for(14, NULL);
    assert_int_equal(findings_of(LF_FINDING_LOCK_CONTENTION).ongoing, 0);
    assert_int_equal(findings_made(), 1);
}

static void put_query(const char *text) {
    put_evidence((lf_record_evidence){40 * MS, LF_FINDING_REPEATED_QUERY, WORKER,
                                      put_mixed("get_author app.py 31"), LF_NO_STACK, .count = 50},
                 "GET /books", text);
}

static void query_for_each_book(void) {
    put_query(text_like("SELECT %0200d FROM author WHERE id = ?", 0));
    put_query("INSERT INTO log VALUES (?)");
}

static void a_repeated_query_is_one_finding_and_one_announcement(void **state) {
    (void)state;
    for (int i = 0; i < 10; i++) {
        run_for(1, query_for_each_book);
        run_for(100, NULL);
    }
    assert_string_equal(findings_of(LF_FINDING_REPEATED_QUERY).summary,
                        "Operation \"GET /books\" runs one query 50 times a call, for 40.0 ms, in "
                        "get_author (app.py:31): SELECT ... FROM author WHERE id = ?");
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS),
               "000 FROM author WHERE id = ?\",\"count\":50,");
    uint64_t group = findings_of(LF_FINDING_REPEATED_QUERY).newest.group;
    switch_to(OTHER_PID);
    run_for(1, query_for_each_book);
    found both = findings_of(LF_FINDING_REPEATED_QUERY);
    assert_int_equal(both.ongoing, 2);
    assert_int_equal(both.newest.group, group);
    uint64_t seen = 0;
    assert_true(lf_store_next_finding(rig.store, &seen, &(lf_finding_row){0}));
    assert_false(lf_store_next_finding(rig.store, &seen, &(lf_finding_row){0}));
}

static void an_ongoing_condition_goes_on_after_a_handoff(void **state) {
    (void)state;
    run_for(30, hog);
    found before = findings_of(LF_FINDING_GIL_CONTENTION);
    hand_over_store(4096);
    assert_string_equal(findings_of(LF_FINDING_GIL_CONTENTION).figure, before.figure);
    run_for(100, hog);
    found after = findings_of(LF_FINDING_GIL_CONTENTION);
    assert_int_equal(after.count, 1);
    assert_int_equal(after.ongoing, 1);
    assert_int_equal(after.newest.start, before.newest.start);
    assert_false(lf_store_next_finding(rig.store, &(uint64_t){0}, &(lf_finding_row){0}));
}

static void a_worker_is_silent_until_it_speaks(void **state) {
    (void)state;
    lf_process_row row = {.pid = OTHER_PID, .alive = true, .silent = true, .silent_since = EPOCH};
    for (int second = 0; second < 30; second++) {
        row.silent = second < 20;
        lf_rules_examine_processes(rig.store, &row, 1, rig.now);
        assert_int_equal(findings_of(LF_FINDING_SILENT_WORKER).ongoing, second >= 5 && second < 25);
        run_for(1, NULL);
    }
    assert_int_equal(findings_made(), 1);
}

static void a_death_tells_its_cause_size_operation_and_lines(void **state) {
    (void)state;
    static lf_death death = {.process = {.pid = OTHER_PID,
                                         .ended = EPOCH,
                                         .rss = 863 << 20,
                                         .memory_limit = 900 << 20,
                                         .operation = "resize",
                                         .died = true,
                                         .signal = SIGKILL},
                             .heap = 700 << 20};
    lf_frame frame = {"remember", "app.py", 7, 6};
    lf_profile_stack stack = {LF_NONE, 0, 300 << 20};
    for (int i = 0; i < 2; i++) {
        lf_held_stack_fill(&death.stacks[i], &(lf_stack_tree){&frame, &stack, 1, 1}, 0);
    }
    lf_rules_report_death(rig.store, &death);
    found died = findings_of(LF_FINDING_WORKER_DIED);
    assert_string_equal(died.figure, "SIGKILL at 863 MiB");
    assert_string_equal(
        died.summary, "Process 5000 was killed by SIGKILL in operation \"resize\", with 863 MiB "
                      "resident under a limit of 900 MiB. It held 600 MiB in remember (app.py:7).");
    death.process.out_of_memory = true;
    lf_rules_report_death(rig.store, &death);
    assert_has(findings_of(LF_FINDING_WORKER_DIED).summary,
               "ran out of memory, and the kernel killed it in");
    lf_rules_report_death(rig.store, &(lf_death){.process = {.pid = OTHER_PID, .ended = EPOCH}});
    assert_string_equal(findings_of(LF_FINDING_WORKER_DIED).summary,
                        "Process 5000 was killed or crashed.");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_gil_hog_in_one_of_four_workers_is_named_until_it_stops),
        RIG_TEST(bursts_and_a_few_busy_threads_are_no_finding),
        RIG_TEST(a_starved_process_is_only_that_and_is_announced_late),
        RIG_TEST(threads_that_share_a_whole_core_are_not_starved),
        RIG_TEST(waiters_count_only_while_the_gil_is_used),
        RIG_TEST(a_worker_whose_batches_come_late_stays_starved),
        RIG_TEST(a_call_is_not_slow_for_want_of_a_cpu),
        RIG_TEST(a_step_is_not_blamed_for_its_wait_for_a_cpu),
        RIG_TEST(a_quota_explains_the_wait_for_a_cpu),
        RIG_TEST(heavy_gc_names_the_line_that_sets_it_off_but_spares_imports_and_starvation),
        RIG_TEST(tasks_that_pile_up_are_found_and_a_sawtooth_is_not),
        RIG_TEST(a_slow_leak_of_tasks_is_found_on_a_coarser_scale),
        RIG_TEST(a_crowd_that_is_counted_rarely_is_one_leak_until_it_stops_growing),
        RIG_TEST(a_crowd_that_comes_and_goes_is_no_leak),
        RIG_TEST(a_convoy_names_the_holder_and_a_long_poll_is_none),
        RIG_TEST(a_repeated_query_is_one_finding_and_one_announcement),
        RIG_TEST(an_ongoing_condition_goes_on_after_a_handoff),
        RIG_TEST(a_worker_is_silent_until_it_speaks),
        RIG_TEST(a_death_tells_its_cause_size_operation_and_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
