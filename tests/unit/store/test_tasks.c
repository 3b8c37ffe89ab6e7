/* Task time, and the live census of groups. */
#include "client.h"
#include "store/tables/history.h"

static client view;

static lf_time total(lf_mode mode) {
    return weigh((lf_query){.mode = mode}).total;
}

static void task_time_is_apart_from_the_threads_own(void **state) {
    (void)state;
    uint32_t stack = put_stack(1, 11);
    put_thread(1, "loop");
    put_sample(EPOCH, 1, stack, 1, 2, false);
    put_task_time(EPOCH, 1, stack, 30, 0);
    put_task_time(EPOCH, 99, put_stack(2, 12), 400, 5000);
    commit(EPOCH + LF_SECOND);
    const lf_time expected[LF_MODE_ALL] = {1, 2, 0, 430, 5000};
    for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
        assert_int_equal(total(mode), expected[mode]);
        assert_int_equal(digest_of(ask((lf_query){.mode = LF_MODE_ALL}), mode).total,
                         expected[mode]);
    }
    assert_string_equal(folded((lf_query){.mode = LF_MODE_TASKS, .thread = "loop"}),
                        "main (app.py:1);f1 (app.py:10) 30\n");
    const char *json = encode(ask((lf_query){.mode = LF_MODE_NESTED_TASKS}), LF_FORMAT_JSON);
    assert_non_null(strstr(json, "\"modes\":[\"tasks\"],\"lines\":false,\"nest\":true,"));
    assert_non_null(strstr(json, "\"name\":\"[other]\""));
    assert_non_null(strstr(json, "\"samples\":[{\"stack\":1,\"thread\":0,\"tasks\":5000}]}"));
}

static void a_program_with_no_tasks_pays_nothing_for_them(void **state) {
    (void)state;
    assert_int_equal(sizeof(lf_bucket_entry), 32);
    lf_profile *saved = ask((lf_query){.mode = LF_MODE_ALL});
    assert_int_equal(lf_packed_sample_size(saved->packed), 40);
    lf_result_free(saved);
}

static void task_time_keeps_its_totals_in_any_store(void **state) {
    (void)state;
    for (size_t limit = 40 << 10; limit < MIB; limit *= 2) {
        lf_store_free(rig.store);
        rig.memory.limit = limit;
        rig.replies.limit = MIB / 2;
        rig.store = lf_store_new(&rig.memory);
        commit(rig.now);
        lf_recording *recording =
            lf_recording_new(rig.store, &(lf_query){.mode = LF_MODE_ALL}, LF_FOREVER, &rig.replies);
        lf_time count = 0;
        for (int step = 0; step < 300; step++) {
            put_event(LF_RECORD_EXIT, rig.now, 1);
            put_thread(1, "loop");
            for (int i = step % 100 ? 10 : 3000; i; i--, count++) {
                uint32_t stack = put_unique_stack(1);
                put_task_time(rig.now, 1, stack, 70, 900);
                put_sample(rig.now, 1, stack, 0, 1, false);
            }
            commit(rig.now + (step % 3 ? 1 : 2000) * LF_SECOND);
        }
        assert_true(weigh((lf_query){.mode = LF_MODE_TASKS}).overflow > 0);
        const lf_time each[LF_MODE_ALL] = {0, 1, 0, 70, 900};
        for (lf_mode mode = 0; mode < LF_MODE_ALL; mode++) {
            assert_int_equal(total(mode), count * each[mode]);
            lf_profile *profile;
            assert_int_equal(lf_recording_profile(recording, &profile), LF_OK);
            assert_int_equal(digest_of(profile, mode).total, count * each[mode]);
        }
        lf_recording_free(recording);
    }
}

static void records_that_make_no_sense_are_counted(void **state) {
    (void)state;
    client_open(&view, (lf_query){0});
    uint32_t stack = put_stack(1, 11);
    put_task_time(0, 1, stack, 1, 1);
    put_task_time(EPOCH, 1, stack, -1, 1);
    put_task_time(EPOCH, 1, stack, 1, INT64_MAX);
    put_task_time(EPOCH, 1, 77, 5, 5);
    put_group(1, stack, 1); /* of no census */
    put_census(false, 9, 0);
    put_group(0, stack, 1);
    put_group((uint64_t)1 << 53, stack, 1);
    put_group(2, stack, 0);
    put(LF_RECORD_GROUP, &(lf_record_group){3, EPOCH, stack, LF_TASK_KINDS, {1}, 0},
        sizeof(lf_record_group), (lf_bytes){0});
    put(LF_RECORD_GROUP, "short", 5, (lf_bytes){0});
    put_task(1, stack, lf_bytes_of("of no listing"), 0);
    put_group(4, 77, 6);
    put_group(5, LF_NO_STACK, 3);
    put(LF_RECORD_CENSUS, &(lf_record_census){.is_listing = 2}, sizeof(lf_record_census),
        (lf_bytes){0});
    put_group(6, stack, 1);
    assert_int_equal(try_commit(EPOCH + 1), LF_INVALID);
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 14);
    assert_string_equal(folded((lf_query){.mode = LF_MODE_TASKS}), "[unsampled] 5\n");
    client_poll(&view);
    assert_int_equal(view.rows, 2);
    assert_int_equal(view.groups[4].stack, hash_frame(0, "[unsampled]", 0));
    assert_int_equal(view.groups[5].count, 3);
    client_close(&view);
}

static void only_changes_to_the_census_are_streamed(void **state) {
    (void)state;
    client_open(&view, (lf_query){0});
    for (uint32_t round = 0; round < 1000; round++) {
        put_census(false, 10 + round, 7);
        put_group(1, put_stack(1, 11), 5);
        put_group(2, put_stack(2, 11), 4 + round);
        put_group(3 + round, put_stack(3, 11), 1);
        commit(rig.now + 250 * MS);
        if (round == 0 || round == 999) {
            client_poll(&view);
        }
    }
    /* One changed, one went and one came. Those that came and went meanwhile left no trace.
     * The fourth row is the finding about the one that grows. */
    assert_int_equal(view.rows, 4);
    assert_int_equal(view.groups[2].count, 1003);
    assert_int_equal(view.groups[3].count, 0);
    commit(rig.now + 250 * MS);
    client_poll(&view);
    assert_int_equal(view.rows, 1); /* the finding has lasted longer */
    assert_int_equal(view.tasks.total, 1009);
    assert_int_equal(view.tasks.omitted, 7);
    assert_int_equal(view.snapshots, 1);

    put_census(false, 0, 0);
    commit(rig.now);
    client_poll(&view);
    assert_int_equal(view.rows, 3);
    assert_int_equal(view.groups[1].count + view.tasks.total, 0);
    client_close(&view);
}

static void the_census_outlives_collection_and_a_reset(void **state) {
    (void)state;
    rig.memory.limit = MIB / 4;
    client_open(&view, (lf_query){0});
    put_unique_stack(50);
    put_census(false, 5, 0);
    put_group(1, put_stack(1, 11), 5);
    for (int i = 0; i < 200; i++) {
        put_sample(rig.now, 1, put_unique_stack(50), 1, 1, false);
        commit(rig.now + LF_SECOND);
        if (i == 150) {
            lf_store_reset(rig.store);
        }
        client_poll(&view);
        assert_int_equal(view.groups[1].count, 5);
        assert_int_equal(view.groups[1].stack, hash_put_stack(1, 11));
    }
    assert_true(view.snapshots > 3);
    client_close(&view);
}

/* One large group, last, among `count` of one task each. */
static void put_crowd(uint32_t count, size_t depth) {
    uint32_t stack = put_stack(1, 11);
    put_census(false, count + 5000, 0);
    for (uint32_t i = 0; i < count; i++) {
        put_group(2 + i, put_unique_stack(depth), 1);
    }
    put_group(1, stack, 5000);
}

/* Returns how many tasks the client has in its groups. */
static int64_t check_crowd(uint32_t count) {
    client_poll(&view);
    assert_int_equal(view.tasks.total, count + 5000);
    assert_int_equal(view.groups[1].count, 5000);
    assert_int_equal(view.groups[1].stack, hash_put_stack(1, 11));
    int64_t tasks = 0;
    for (int id = 0; id < MAX_CLIENT_GROUPS; id++) {
        tasks += view.groups[id].count;
    }
    return tasks;
}

static void groups_lose_their_stacks_before_the_history_does(void **state) {
    (void)state;
    rig.memory.limit = MIB;
    client_open(&view, (lf_query){0});
    put_sample(rig.now, 1, put_stack(7, 11), 1, 1, false);
    commit(rig.now + 100 * LF_SECOND);
    put_crowd(500, 40);
    commit(rig.now + LF_SECOND);
    assert_int_equal(check_crowd(500), 5500);
    assert_int_equal(view.groups[501].stack, hash_frame(0, "[overflow]", 0));
    assert_true(losses(LF_LOSS_MEMORY_LIMIT) > 0);
    assert_int_equal(view.weights.overflow, 0);
    client_close(&view);
}

static void the_largest_groups_stay_when_there_are_too_many(void **state) {
    (void)state;
    client_open(&view, (lf_query){0});
    put_crowd(4000, 1);
    commit(rig.now + LF_SECOND);
    assert_int_equal(check_crowd(4000), 9000);

    /* For one message. */
    client_close(&view);
    rig.replies.limit = MIB / 4;
    client_open(&view, (lf_query){0});
    assert_in_range(check_crowd(4000), 5010, 6000);
    commit(rig.now + LF_SECOND);
    check_crowd(4000);
    assert_int_equal(view.snapshots, 1);

    /* For the store, once its limit is lowered; and for the next census. */
    rig.replies.limit = 32 * MIB;
    rig.memory.limit = MIB / 2;
    commit(rig.now + LF_SECOND);
    assert_in_range(check_crowd(4000), 5100, 6000);
    put_crowd(3000, 1);
    commit(rig.now + LF_SECOND);
    assert_in_range(check_crowd(3000), 5100, 6000);
    client_close(&view);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(task_time_is_apart_from_the_threads_own),
        RIG_TEST(a_program_with_no_tasks_pays_nothing_for_them),
        RIG_TEST(task_time_keeps_its_totals_in_any_store),
        RIG_TEST(records_that_make_no_sense_are_counted),
        RIG_TEST(only_changes_to_the_census_are_streamed),
        RIG_TEST(the_census_outlives_collection_and_a_reset),
        RIG_TEST(groups_lose_their_stacks_before_the_history_does),
        RIG_TEST(the_largest_groups_stay_when_there_are_too_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
