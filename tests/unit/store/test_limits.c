/* The store and its answers when memory is short. `commit` checks the limit after every batch. */
#include "client.h"

static uint32_t serial;

static lf_time put_new_stacks(int count, lf_time time) {
    for (int i = 0; i < count; i++) {
        put_sample(time, 1, put_stack(serial++, 11), 1000, 2000, true);
    }
    return count * 1000;
}

static void a_week_of_new_stacks_keeps_totals_and_recent_detail(void **state) {
    (void)state;
    rig.memory.limit = MIB;
    rig.replies.limit = MIB / 2;
    client view;
    client_open(&view, (lf_query){.mode = LF_MODE_WALL, .last = 300 * LF_SECOND});
    put_thread(1, "main");
    put_activity(LF_RECORD_PARK, EPOCH, 2, put_stack(0, 12), false);
    lf_recording *recording =
        lf_recording_new(rig.store, &(lf_query){0}, 8 * 86400 * LF_SECOND, &rig.replies);
    lf_time cpu = 0;
    while (rig.now < EPOCH + 7 * 86400 * LF_SECOND) {
        cpu += put_new_stacks(20, rig.now + 100 * LF_SECOND);
        commit(rig.now + 100 * LF_SECOND);
        client_poll(&view);
        if (view.messages % 16 == 0) {
            assert_same(view.weights, client_fresh(&view));
        }
        assert_int_equal(view.weights.overflow, 0);
    }
    digest all = weigh((lf_query){0});
    assert_int_equal(all.total, cpu);
    assert_true(weigh_cut((lf_query){0}) > cpu / 2);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_GIL}).total, 2 * cpu);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL}).total, 2 * cpu + rig.now - EPOCH);
    assert_int_equal(weigh((lf_query){.thread = "main"}).total, cpu);
    assert_int_equal(weigh((lf_query){.last = 5000 * LF_SECOND}).overflow, 0);
    assert_int_equal(losses(LF_LOSS_MEMORY_LIMIT), 0);

    lf_profile *profile;
    assert_int_equal(lf_recording_profile(recording, &profile), LF_OK);
    assert_int_equal(digest_of(profile, LF_MODE_CPU).total, cpu);
    lf_recording_free(recording);
    client_close(&view);
}

static void a_thread_for_each_request_needs_no_snapshot(void **state) {
    (void)state;
    rig.memory.limit = rig.replies.limit = 2 * MIB;
    static client views[3];
    client_open(&views[0], (lf_query){0});
    client_open(&views[1], (lf_query){.mode = LF_MODE_WALL, .last = 100 * LF_SECOND});
    client_open(&views[2], (lf_query){.thread = "main"});
    lf_recording *recording =
        lf_recording_new(rig.store, &(lf_query){0}, 1000 * LF_SECOND, &rig.replies);
    put_thread(1, "main");
    lf_time cpu = 0;
    for (int step = 0; step < 1600; step++) {
        uint32_t stack = put_stack(pick(20), 11);
        put_sample(rig.now, 1, stack, 5, 5, true);
        for (uint32_t id = 100; id < 150; id++) {
            char name[32];
            snprintf(name, sizeof name, "Thread-%u", serial++);
            put_event(LF_RECORD_EXIT, rig.now + 10 * MS, id);
            put_thread(id, name);
            put_sample(rig.now + 20 * MS, id, stack, 700, 900, true);
            put_activity(LF_RECORD_PARK, rig.now + 30 * MS, id, stack, false);
        }
        cpu += 5 + 50 * 700;
        commit(rig.now + 250 * MS);
        for (int i = 0; i < 3; i++) {
            client_poll(&views[i]);
        }
    }
    lf_profile *profile;
    assert_int_equal(lf_recording_profile(recording, &profile), LF_OK);
    assert_same(digest_of(profile, LF_MODE_CPU), views[0].weights);
    lf_recording_free(recording);
    assert_int_equal(views[0].weights.total, cpu);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(views[i].snapshots, 1);
        assert_int_equal(views[i].weights.overflow, 0);
        assert_same(views[i].weights, client_fresh(&views[i]));
        client_close(&views[i]);
    }
    char name[32];
    snprintf(name, sizeof name, "Thread-%u", serial - 500);
    assert_int_equal(weigh((lf_query){.thread = name}).total, 700);
    assert_true(weigh((lf_query){.thread = "[other]"}).total > cpu / 2);
    assert_int_equal(losses(LF_LOSS_MEMORY_LIMIT), 0);
}

static void parked_threads_cost_nothing_a_second(void **state) {
    (void)state;
    enum { THREADS = 2000, SECONDS = 1000 };
    uint32_t stack = put_stack(1, 11);
    for (uint32_t id = 1; id <= THREADS; id++) {
        put_activity(LF_RECORD_PARK, EPOCH, id, stack, false);
    }
    commit(EPOCH);
    size_t before = rig.memory.used;
    for (int i = 0; i < SECONDS; i++) {
        commit(rig.now + LF_SECOND);
    }
    for (uint32_t id = 1; id <= THREADS; id++) {
        put_event(LF_RECORD_WAKE, rig.now, id);
    }
    commit(rig.now);
    assert_true(rig.memory.used - before < THREADS * 64);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL, .last = 7 * LF_SECOND}).total,
                     THREADS * 7 * LF_SECOND);
}

static void a_flood_of_spans_is_folded(void **state) {
    (void)state;
    enum { THREADS = 1000 };
    rig.memory.limit = MIB;
    for (int step = 0; step < 200; step++) {
        uint32_t stack = put_stack(1, 11);
        for (uint32_t id = 1; id <= THREADS; id++) {
            put_activity(LF_RECORD_PARK, rig.now, id, stack, false);
        }
        commit(rig.now + 1500 * MS);
    }
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL}).total, THREADS * (rig.now - EPOCH));
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL, .last = 5 * LF_SECOND}).overflow, 0);
    assert_int_equal(losses(LF_LOSS_MEMORY_LIMIT), 0);
}

static void a_batch_larger_than_the_store_is_counted(void **state) {
    (void)state;
    rig.memory.limit = MIB / 4;
    lf_time cpu = put_new_stacks(20000, EPOCH);
    commit(EPOCH + LF_SECOND);
    assert_int_equal(weigh((lf_query){0}).total, cpu);
    assert_true(losses(LF_LOSS_MEMORY_LIMIT) > 10000);

    commit(EPOCH + 20 * LF_SECOND);
    put_sample(rig.now, 1, put_stack(7, 11), 5, 5, false);
    commit(rig.now);
    assert_string_equal(folded((lf_query){.last = LF_SECOND}),
                        "main (app.py:1);f7 (app.py:10) 5\n");
}

/* One heavy stack among 20,000 light ones, over 200 seconds. */
static lf_time fill(void) {
    put_sample(rig.now, 1, put_stack(UINT32_MAX, 11), LF_SECOND, 0, false);
    lf_time cpu = LF_SECOND;
    for (int i = 0; i < 200; i++) {
        cpu += put_new_stacks(100, rig.now);
        commit(rig.now + LF_SECOND);
    }
    return cpu;
}

static void a_lowered_limit_is_obeyed_at_once(void **state) {
    (void)state;
    lf_time cpu = fill();
    rig.memory.limit = rig.memory.used / 8;
    assert_int_equal(lf_store_ingest(rig.store, (lf_bytes){0}), LF_OK);
    assert_true(rig.memory.used < rig.memory.limit);
    assert_int_equal(weigh((lf_query){0}).total, cpu);
    assert_int_equal(weigh((lf_query){.last = 5 * LF_SECOND}).overflow, 0);
}

static void an_export_degrades_and_then_fails_cleanly(void **state) {
    (void)state;
    lf_time cpu = fill();
    assert_int_equal(weigh((lf_query){0}).overflow, 0);
    for (rig.replies.limit = 2 * MIB; rig.replies.limit >= 128 << 10; rig.replies.limit /= 2) {
        digest got = digest_of(ask((lf_query){.mode = LF_MODE_ALL}), LF_MODE_CPU);
        assert_int_equal(got.total, cpu);
        assert_in_range(got.overflow, 1, cpu - LF_SECOND - 1);
        assert_non_null(strstr(folded((lf_query){0}), "f4294967295 (app.py:10) 1000000\n"));
    }
    lf_profile *profile;
    assert_int_equal(lf_store_query(rig.store, &(lf_query){0}, &rig.replies, &profile),
                     LF_NO_MEMORY);
}

static void a_snapshot_degrades_and_its_deltas_stay_right(void **state) {
    (void)state;
    fill();
    rig.replies.limit = MIB / 2;
    client view;
    client_open(&view, (lf_query){.last = 150 * LF_SECOND});
    client_poll(&view);
    assert_true(view.weights.overflow > 0);
    for (int i = 0; i < 160; i++) {
        put_new_stacks(1, rig.now);
        commit(rig.now + LF_SECOND);
        client_poll(&view);
        assert_true(view.size < 8192);
        if (i % 16 == 0) {
            assert_int_equal(view.weights.total, client_fresh(&view).total);
        }
    }
    assert_int_equal(view.snapshots, 1);
    assert_same(view.weights, client_fresh(&view));

    rig.replies.limit = rig.replies.used;
    lf_buffer out = {.budget = &rig.replies};
    assert_int_equal(lf_stream_next(view.stream, &rig.status, &out), LF_NO_MEMORY);
    assert_int_equal(out.size, 0);
    rig.replies.limit = MIB;
    client_poll(&view);
    assert_same(view.weights, client_fresh(&view));
    client_close(&view);
}

static void a_merged_stack_that_turns_hot_is_shown(void **state) {
    (void)state;
    uint32_t oldest = serial;
    fill();
    rig.replies.limit = MIB / 2;
    client view;
    client_open(&view, (lf_query){0});
    client_poll(&view);
    lf_time overflow = view.weights.overflow;
    for (int i = 0; i < 15; i++) {
        put_sample(rig.now, 1, put_stack(oldest, 11), LF_SECOND, 0, false);
        commit(rig.now + LF_SECOND);
        client_poll(&view);
    }
    assert_int_equal(view.snapshots, 2);
    assert_true(view.weights.overflow < overflow + LF_SECOND);
    client_close(&view);
}

static void a_recording_does_not_crowd_out_the_history(void **state) {
    (void)state;
    rig.memory.limit = MIB;
    lf_recording *recording =
        lf_recording_new(rig.store, &(lf_query){0}, 1000 * LF_SECOND, &rig.replies);
    lf_time cpu = fill();
    assert_int_equal(weigh((lf_query){.last = 12 * LF_SECOND}).overflow, 0);
    lf_profile *profile;
    assert_int_equal(lf_recording_profile(recording, &profile), LF_OK);
    digest got = digest_of(profile, LF_MODE_CPU);
    assert_int_equal(got.total, cpu);
    assert_in_range(got.overflow, 1, cpu - LF_SECOND);
    lf_recording_free(recording);
}

static void an_export_of_too_many_threads_keeps_its_stacks(void **state) {
    (void)state;
    uint32_t stack = put_stack(1, 11);
    for (uint32_t id = 1; id <= 20000; id++) {
        put_thread(id, "worker");
        put_sample(EPOCH, id, stack, 1, 0, false);
    }
    commit(EPOCH);
    rig.replies.limit = MIB / 2;
    assert_string_equal(folded((lf_query){0}), "main (app.py:1);f1 (app.py:10) 20000\n");
    lf_profile *profile = ask((lf_query){0});
    assert_in_range(profile->thread_count, 100, 10000);
    assert_string_equal(profile->threads[0].name, "[other]");
    assert_int_equal(digest_of(profile, LF_MODE_CPU).total, 20000);
}

/* Each stack allocates on many threads, and the heap is read before the time. */
static void a_large_heap_does_not_take_the_stacks_of_the_time(void **state) {
    (void)state;
    enum { STACKS = 200, THREADS = 60 };
    uint32_t labels = put_labels("operation=pay");
    for (uint32_t id = 1; id <= THREADS; id++) {
        put_thread(id, "worker");
    }
    for (uint32_t i = 0; i < STACKS; i++) {
        uint32_t stack = put_stack(i, 11);
        put_work(EPOCH, 1 + i % 2, stack, "operation=pay", MS);
        put_work(EPOCH, 3, stack, "operation=list", MS);
        for (uint32_t id = 0; id < THREADS; id++) {
            put_heap_block(i * THREADS + id, (lf_record_alloc){.time = EPOCH,
                                                               .thread = 1 + id,
                                                               .stack = stack,
                                                               .labels = labels,
                                                               .bytes = 4096});
        }
    }
    commit(EPOCH + LF_SECOND);
    lf_query all = {.mode = LF_MODE_ALL};
    lf_profile *whole = ask(all);
    assert_int_equal(whole->sample_count, STACKS * (THREADS + 2));
    digest cpu = digest_of(whole, LF_MODE_CPU), heap = digest_of(ask(all), LF_MODE_HEAP);
    assert_int_equal(heap.total, STACKS * THREADS * 4096);
    rig.replies.limit = MIB;
    assert_same(digest_of(ask(all), LF_MODE_CPU), cpu);
    assert_same(digest_of(ask(all), LF_MODE_HEAP), heap);
    lf_profile *profile = ask(all);
    assert_true(profile->sample_count < STACKS * THREADS);
    uint32_t with_time = 0;
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        with_time += lf_profile_sample(profile, i).weights.of[LF_MODE_CPU] == MS;
    }
    assert_int_equal(with_time, 2 * STACKS);
    lf_result_free(profile);
}

/* As a linter's or a compiler's. Among a second's few samples, each is a heavy branch. */
static void deep_stacks_that_never_repeat_keep_their_callers(void **state) {
    (void)state;
    enum { SECONDS = 600, HZ = 100, CALLERS = 4, DEPTH = 40 };
    rig.memory.limit = 8 * MIB;
    for (int second = 0; second < SECONDS; second++) {
        uint32_t infer = put_function(lf_bytes_of("infer"), "lint.py", 1);
        uint32_t check = put_function(lf_bytes_of("check"), "app.py", 1);
        for (int i = 0; i < HZ; i++) {
            lf_record_frame frames[DEPTH] = {{check, 1 + i % CALLERS}};
            for (int depth = 1; depth < DEPTH; depth++) {
                frames[depth] = (lf_record_frame){infer, 1 + (int32_t)pick(50)};
            }
            put_work(rig.now + 1, 1, put_frames(frames, DEPTH), NULL, LF_SECOND / HZ);
        }
        commit(rig.now + LF_SECOND);
    }
    digest all = weigh((lf_query){.lines = true});
    assert_int_equal(all.total, SECONDS * LF_SECOND);
    assert_int_equal(all.overflow, 0);
    lf_query first = between((lf_query){.lines = true}, EPOCH, EPOCH + 10 * LF_SECOND);
    assert_has(folded(first), "check (app.py:4);[overflow] ");
    assert_int_equal(weigh_cut((lf_query){.last = 5 * LF_SECOND}), 0);
}

static void the_smallest_stores_keep_their_totals(void **state) {
    (void)state;
    int made = 0;
    for (size_t limit = 32 << 10; limit < 48 << 10; limit += 97) {
        lf_store_free(rig.store);
        assert_int_equal(rig.memory.used, 0);
        rig.memory.limit = limit;
        if (!(rig.store = lf_store_new(&rig.memory))) {
            continue;
        }
        made++;
        lf_time cpu = 0;
        for (int i = 0; i < 30; i++) {
            cpu += put_new_stacks(10, rig.now);
            commit(rig.now + LF_SECOND);
        }
        assert_int_equal(weigh((lf_query){0}).total, cpu);
    }
    assert_in_range(made, 50, 160);
}

static void a_short_recording_keeps_its_stacks_under_ever_new_code(void **state) {
    (void)state;
    rig.memory.limit = 4 * MIB;
    for (int round = 0; round < 15; round++) {
        lf_recording *recording =
            lf_recording_new(rig.store, &(lf_query){0}, 2 * LF_SECOND, &rig.replies);
        for (int tick = 0; tick < 8; tick++) {
            for (int i = 0; i < 25; i++) {
                put_work(rig.now + 1, 1, put_unique_stack(60), NULL, 10 * MS);
            }
            commit(rig.now + LF_SECOND / 4);
        }
        lf_profile *profile = NULL;
        assert_int_equal(lf_recording_profile(recording, &profile), LF_OK);
        digest found = digest_of(profile, LF_MODE_CPU);
        lf_recording_free(recording);
        assert_int_equal(found.total, 2 * LF_SECOND);
        assert_int_equal(found.overflow, 0);
    }
    assert_true(weigh((lf_query){0}).overflow > 0);
}

static void a_cancelled_query_leaves_nothing(void **state) {
    (void)state;
    put_work(EPOCH, 1, put_stack(1, 11), NULL, MS);
    commit(EPOCH);
    atomic_bool cancel = true;
    lf_profile *profile = NULL;
    assert_int_equal(
        lf_store_query(rig.store, &(lf_query){.cancel = &cancel}, &rig.replies, &profile),
        LF_CANCELLED);
    assert_int_equal(rig.replies.used, 0);
    cancel = false;
    assert_int_equal(weigh((lf_query){.cancel = &cancel}).total, MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_week_of_new_stacks_keeps_totals_and_recent_detail),
        RIG_TEST(a_thread_for_each_request_needs_no_snapshot),
        RIG_TEST(parked_threads_cost_nothing_a_second),
        RIG_TEST(a_flood_of_spans_is_folded),
        RIG_TEST(a_batch_larger_than_the_store_is_counted),
        RIG_TEST(a_lowered_limit_is_obeyed_at_once),
        RIG_TEST(an_export_degrades_and_then_fails_cleanly),
        RIG_TEST(a_snapshot_degrades_and_its_deltas_stay_right),
        RIG_TEST(a_merged_stack_that_turns_hot_is_shown),
        RIG_TEST(a_recording_does_not_crowd_out_the_history),
        RIG_TEST(an_export_of_too_many_threads_keeps_its_stacks),
        RIG_TEST(a_large_heap_does_not_take_the_stacks_of_the_time),
        RIG_TEST(deep_stacks_that_never_repeat_keep_their_callers),
        RIG_TEST(the_smallest_stores_keep_their_totals),
        RIG_TEST(a_short_recording_keeps_its_stacks_under_ever_new_code),
        RIG_TEST(a_cancelled_query_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
