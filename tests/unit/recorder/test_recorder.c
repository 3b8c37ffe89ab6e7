/* When the recorder writes and which files it keeps, on a clock that the test moves. */
#include "../http/fake_sampler.h"
#include "clock.h"
#include "recorder/recorder.h"
#include "recorder/stderr_log.h"
#include "rig.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_int writes;
static atomic_bool is_hung;
static sem_t hanging;
static sem_t freed;
int __wrap_fdatasync(int descriptor) {
    (void)descriptor;
    writes++;
    if (is_hung) {
        sem_post(&hanging);
        sem_wait(&freed);
    }
    return 0;
}

static fake_sampler fake;
static lf_profiler profiler;
static lf_thread account;
static lf_recorder *recorder;

static void turn(void) {
    lf_profiler_turn(&profiler);
    lf_recorder_turn(recorder);
}

/* The clock stands still meanwhile, so a pause waits for the write however long that takes. */
static void pass_seconds(int seconds) {
    for (int i = 0; i < seconds; i++) {
        elapsed += LF_SECOND;
        turn();
        lf_recorder_pause(recorder);
        lf_recorder_turn(recorder);
        lf_recorder_pause(recorder);
    }
}

static int set_up(void **state) {
    lf_server_config config = {
        .sampler = fake_sampler_init(&fake),
        .settings = {.hz = 100, .profiler_memory = 16 << 20},
        .python = "3.13.1",
        .command = "app.py",
    };
    assert_int_equal(make_folder(state), 0);
    assert_int_equal(lf_profiler_init(&profiler, &config), LF_OK);
    assert_non_null(recorder = lf_recorder_new(&profiler, &account, LC_GLOBAL_LOCALE));
    static lf_recorder_options wanted = {.limit = 64 << 20, .is_quiet = true};
    snprintf(wanted.folder, sizeof wanted.folder, "%s", folder);
    lf_recorder_configure(recorder, &wanted);
    assert_true(lf_profiler_start(&profiler, (lf_sampling){.hz = 100}, LF_NEVER, &(lf_problem){0}));
    writes = 0;
    turn();
    return 0;
}

static int tear_down(void **state) {
    lf_recorder_free(recorder);
    lf_profiler_destroy(&profiler);
    fake_sampler_destroy(&fake);
    assert_int_equal(profiler.answer_budget.used + profiler.client_budget.used, 0);
    return remove_folder(state);
}

static size_t files_ending(const char *ending) {
    const folder_listing *list = list_folder();
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        count += strstr(list->names[i], ending) != NULL;
    }
    return count;
}

static void a_few_files_cover_the_whole_run(void **state) {
    (void)state;
    double covered = (double)lf_clock_now() / LF_SECOND;
    pass_seconds(1205);
    assert_int_equal(writes, 121);
    const folder_listing *list = list_folder();
    assert_int_equal(list->count, 5);
    for (size_t i = 0; i < list->count; i++) {
        char *text = read_file(in_folder(list->names[i]));
        cJSON *tree = cJSON_Parse(text);
        assert_true(cJSON_GetNumberValue(item_at(tree, "from")) <= covered);
        covered = cJSON_GetNumberValue(item_at(tree, "to"));
        cJSON_Delete(tree);
        free(text);
    }
    assert_true(covered == (double)lf_clock_now() / LF_SECOND - 4);
    assert_true(account.earlier_cpu_ns > 0);
}

static void a_stop_is_written_once_and_asks_for_no_more_turns(void **state) {
    (void)state;
    pass_seconds(3);
    lf_profiler_stop(&profiler);
    pass_seconds(60);
    assert_int_equal(writes, 2);
    lf_poll_set watch = {.deadline = LF_NEVER};
    lf_recorder_watch(recorder, &watch);
    assert_true(watch.deadline == LF_NEVER);
    lf_recorder_finish(recorder);
    lf_recorder_finish(recorder);
    assert_true(writes == 3 && list_folder()->count == 1 && files_ending("-exit") == 1);
}

/* Takes two seconds. */
static void make_finding(void) {
    lf_time now = lf_clock_now();
    lf_record_begin begin = {.pid = 9};
    lf_record_slow_call call = {(uint64_t)elapsed, now - LF_SECOND, now,
                                LF_NO_THREAD,      LF_NO_STACK,     .is_over = 1};
    lf_record_end end = {.time = now};
    lf_buffer batch = {.budget = &profiler.client_budget};
    lf_record_write(&batch, LF_RECORD_BEGIN, &begin, sizeof begin, (lf_bytes){0});
    lf_record_write(&batch, LF_RECORD_SLOW_CALL, &call, sizeof call, lf_bytes_of("job"));
    lf_record_write(&batch, LF_RECORD_END, &end, sizeof end, (lf_bytes){0});
    assert_int_equal(lf_store_ingest(profiler.store, (lf_bytes){batch.data, batch.size}), LF_OK);
    lf_buffer_release(&batch);
    pass_seconds(2);
}

static void a_finding_is_written_at_once_but_a_flood_is_rationed(void **state) {
    (void)state;
    pass_seconds(2);
    make_finding();
    assert_true(writes == 2 && files_ending("-finding") == 1);
    for (int i = 0; i < 99; i++) {
        make_finding();
    }
    assert_int_equal(lf_store_findings_made(profiler.store, LF_FINDING_SLOW_OPERATION), 100);
    assert_in_range(writes, 20, 50);
    assert_in_range(list_folder()->count, 3, 5);
}

static void a_hung_disk_holds_nothing_up(void **state) {
    (void)state;
    assert_true(!sem_init(&hanging, 0, 0) && !sem_init(&freed, 0, 0));
    is_hung = true;
    elapsed += LF_SECOND;
    turn();
    sem_wait(&hanging);
    pass_seconds(60);
    lf_recorder_finish(recorder);
    assert_true(writes == 1 && list_folder()->count == 0);
    assert_false(lf_profiler_is_short_of_memory(&profiler));

    is_hung = false;
    sem_post(&freed);
    while (writes < 3) {
        pass_seconds(1);
    }
    assert_true(list_folder()->count > 0);
}

static void a_flood_of_lines_is_counted_and_silences_no_other_kind(void **state) {
    (void)state;
    lf_budget budget;
    lf_budget_init(&budget, 1 << 20);
    lf_stderr_log stderr_log = lf_stderr_log_of(&budget);
    lf_finding_row blocked = {.kind = "loop_blocked", .pid = 7, .summary = "Blocked."};
    lf_finding_row deadlock = {.kind = "deadlock", .pid = 8, .summary = "A\nB."};
    for (int second = 1; second <= 31; second++) {
        lf_stderr_log_announce(&stderr_log, &blocked, second * LF_SECOND);
    }
    lf_stderr_log_announce(&stderr_log, &deadlock, 31 * LF_SECOND);
    assert_non_null(lf_buffer_extend(&stderr_log.waiting, 1));
    stderr_log.waiting.data[stderr_log.waiting.size - 1] = '\0';
    assert_string_equal(
        stderr_log.waiting.data,
        "liveflame: loop_blocked in pid 7: Blocked.\n"
        "liveflame: loop_blocked in pid 7: Blocked.\n"
        "liveflame: loop_blocked in pid 7: Blocked.\n"
        "liveflame: loop_blocked in pid 7: Blocked. (27 earlier of this kind not shown)\n"
        "liveflame: deadlock in pid 8: A\uFFFDB.\n");
    lf_stderr_log_release(&stderr_log);
}

#define RECORDER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        RECORDER_TEST(a_few_files_cover_the_whole_run),
        RECORDER_TEST(a_stop_is_written_once_and_asks_for_no_more_turns),
        RECORDER_TEST(a_finding_is_written_at_once_but_a_flood_is_rationed),
        RECORDER_TEST(a_hung_disk_holds_nothing_up),
        cmocka_unit_test(a_flood_of_lines_is_counted_and_silences_no_other_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
