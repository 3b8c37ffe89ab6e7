/* Many processes in one store: late, killed, recycled and wrong about the time. */
#include "client.h"

enum { WORKER = 5000 };

static lf_time wall_of(uint32_t pid) {
    return weigh((lf_query){.mode = LF_MODE_WALL, .pid = pid}).total;
}

static uint32_t count_threads(uint32_t pid) {
    lf_thread_list *list = NULL;
    assert_int_equal(lf_store_list_threads(rig.store, NULL, 0, pid, &rig.replies, &list), LF_OK);
    uint32_t count = list->thread_count;
    lf_result_free(list);
    return count;
}

/* Its thread 1 waits from then on. */
static void start_waiting(uint32_t pid, lf_time time) {
    switch_to(pid);
    uint32_t stack = put_stack(1, 11);
    put_thread(1, "main");
    put_activity(LF_RECORD_PARK, time, 1, stack, false);
    put_activity(LF_RECORD_POSITION, time, 1, stack, false);
}

static void tick(uint32_t pid, lf_time time) {
    switch_to(pid);
    commit(time);
}

static void a_span_lasts_until_its_own_process_was_heard(void **state) {
    (void)state;
    static client view;
    client_open(&view, (lf_query){.mode = LF_MODE_WALL, .last = 30 * LF_SECOND});
    start_waiting(WORKER, EPOCH);
    commit(EPOCH + LF_SECOND);
    start_waiting(PID, EPOCH);
    commit(EPOCH + MINUTE);
    client_poll(&view);
    assert_int_equal(wall_of(WORKER), LF_SECOND);
    assert_int_equal(wall_of(0), MINUTE + LF_SECOND);

    tick(WORKER, EPOCH + 50 * LF_SECOND);
    client_poll(&view);
    assert_int_equal(wall_of(WORKER), 50 * LF_SECOND);
    assert_int_equal(view.weights.total, 50 * LF_SECOND);
    assert_int_equal(view.snapshots, 1);
    assert_int_equal(lf_store_watermark(rig.store), EPOCH + MINUTE);
    assert_int_equal(wall_of(WORKER + 1), 0);
    client_close(&view);
}

static void a_killed_worker_keeps_its_history(void **state) {
    (void)state;
    start_waiting(WORKER, EPOCH);
    put_work(EPOCH, 1, put_stack(7, 11), NULL, 500);
    put_census(false, 3, 0);
    put_group(1, put_stack(8, 11), 3);
    put_stall((lf_record_stall){EPOCH, EPOCH + 2 * LF_SECOND, 1, 1, 0, 0, 0, LF_STALL_LOOP, 0});
    commit(EPOCH + 2 * LF_SECOND);
    static client view;
    client_open(&view, (lf_query){.mode = LF_MODE_WALL, .pid = WORKER});
    client_poll(&view);
    assert_true(view.listed[1] && view.tasks.total == 3 && view.findings[1].ongoing);

    tick(PID, EPOCH + MINUTE);
    lf_store_end_process(rig.store, WORKER);
    tick(PID, EPOCH + 2 * HOUR);
    client_poll(&view);
    assert_true(!view.listed[1] && !view.tasks.total && !view.groups[1].count);
    assert_true(view.findings[1].id && !view.findings[1].ongoing);
    assert_int_equal(view.weights.total, 2 * LF_SECOND + 500);
    assert_int_equal(count_threads(0), 0);
    lf_task_list *tasks = NULL;
    assert_int_equal(
        lf_store_list_tasks(rig.store, NULL, 0, (lf_page){0, 10}, &rig.replies, &tasks), LF_OK);
    assert_has(encode(tasks, LF_FORMAT_TASKS), "\"total\":0,");
    assert_string_equal(folded((lf_query){.pid = WORKER, .thread = "main"}),
                        "main (app.py:1);f7 (app.py:10) 500\n");
    assert_int_equal(track_total((lf_query){.pid = WORKER}, LF_TRACK_CPU), 500);
    assert_has(encode(ask_findings(), LF_FORMAT_FINDINGS),
               "held the event loop on main in process 5000");
    client_close(&view);
}

static void a_pid_that_comes_again_has_new_threads(void **state) {
    (void)state;
    for (int life = 0; life < 2; life++) {
        start_waiting(WORKER, EPOCH + life * MINUTE);
        commit(EPOCH + life * MINUTE + LF_SECOND);
        assert_int_equal(count_threads(WORKER), 1);
        assert_int_equal(count_threads(PID), 0);
        lf_store_end_process(rig.store, WORKER);
        lf_store_end_process(rig.store, WORKER);
    }
    lf_profile *profile = ask((lf_query){.mode = LF_MODE_WALL, .pid = WORKER});
    assert_int_equal(profile->thread_count, 2);
    assert_int_equal(digest_of(profile, LF_MODE_WALL).total, 2 * LF_SECOND);
}

/* Four at a time, each for 10 seconds, and all in the same code. */
static void thousands_of_recycled_workers_crowd_out_no_stack(void **state) {
    (void)state;
    enum { WORKERS = 6000, STACKS = 100 };
    rig.memory.limit = 3 * MIB;
    digest all = {0};
    for (uint32_t i = 0; i < WORKERS; i++) {
        lf_time start = EPOCH + i / 4 * 10 * LF_SECOND;
        start_waiting(WORKER + i, start);
        for (uint32_t k = 0; k < STACKS; k++) {
            put_work(start, 1, put_stack(k, 10), NULL, 1000);
            digest_add(&all, hash_put_stack(k, 10), 1000);
        }
        put_gauges((lf_record_gauges){start, 0, MIB, 1, 0});
        commit(start + 10 * LF_SECOND);
        lf_store_end_process(rig.store, WORKER + i);
    }
    assert_same(weigh((lf_query){.lines = true}), all);
    assert_int_equal(wall_of(0), all.total + WORKERS * 10 * LF_SECOND);
    assert_int_equal(track_total((lf_query){0}, LF_TRACK_CPU), all.total);
    assert_int_equal(losses(LF_LOSS_MEMORY_LIMIT), 0);
    for (uint32_t i = WORKERS - 50; i < WORKERS; i++) {
        lf_query query = {.pid = WORKER + i, .thread = "main"};
        assert_int_equal(weigh(query).total, STACKS * 1000);
        assert_int_equal(track_total(query, LF_TRACK_CPU), STACKS * 1000);
    }
    assert_int_equal(wall_of(WORKER), 0);
}

static void workers_that_leave_no_time_leave_no_memory(void **state) {
    (void)state;
    rig.memory.limit = MIB / 4;
    put_work(EPOCH, 1, put_stack(7, 11), NULL, 500);
    commit(EPOCH);
    for (uint32_t i = 0; i < 20000; i++) {
        switch_to(WORKER + i);
        put_thread(1, text_like("worker %u", i));
        put_census(false, 1, 0);
        put_gauges((lf_record_gauges){rig.now, 0, MIB, 1, 0});
        commit(rig.now + 100 * MS);
        lf_store_end_process(rig.store, WORKER + i);
    }
    assert_string_equal(folded((lf_query){.pid = PID}), "main (app.py:1);f7 (app.py:10) 500\n");
    assert_int_equal(losses(LF_LOSS_MEMORY_LIMIT), 0);
}

static lf_time the_time(void) {
    return EPOCH + MINUTE;
}

static void a_wrong_clock_ages_nobody_else(void **state) {
    (void)state;
    lf_store_set_clock(rig.store, the_time);
    start_waiting(WORKER, EPOCH);
    assert_int_equal(try_commit(EPOCH + 400 * DAY), LF_INVALID);
    assert_int_equal(lf_store_watermark(rig.store), EPOCH + MINUTE);
    assert_int_equal(wall_of(WORKER), MINUTE);
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 1);

    start_waiting(WORKER + 1, 1);
    commit(1);
    tick(WORKER + 1, EPOCH + MINUTE);
    assert_in_range(wall_of(WORKER + 1), 0, 2 * HOUR);
}

static void a_recording_takes_in_a_late_process(void **state) {
    (void)state;
    start_waiting(WORKER, EPOCH);
    commit(EPOCH);
    tick(WORKER + 1, EPOCH);
    lf_query query = {.mode = LF_MODE_WALL};
    lf_recording *all = lf_recording_new(rig.store, &query, LF_SECOND, &rig.replies);
    tick(PID, EPOCH + MINUTE);

    lf_store_reset(rig.store);
    tick(WORKER, EPOCH + 2 * LF_SECOND);
    lf_store_end_process(rig.store, WORKER + 1);
    lf_profile *profile = NULL;
    assert_int_equal(lf_recording_profile(all, &profile), LF_OK);
    assert_int_equal(digest_of(profile, LF_MODE_WALL).total, LF_SECOND);
    assert_int_equal(wall_of(0), 0);
    lf_recording_free(all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_span_lasts_until_its_own_process_was_heard),
        RIG_TEST(a_killed_worker_keeps_its_history),
        RIG_TEST(a_pid_that_comes_again_has_new_threads),
        RIG_TEST(thousands_of_recycled_workers_crowd_out_no_stack),
        RIG_TEST(workers_that_leave_no_time_leave_no_memory),
        RIG_TEST(a_wrong_clock_ages_nobody_else),
        RIG_TEST(a_recording_takes_in_a_late_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
