/* The modes heap and alloc. */
#include "client.h"

#define HEAP ((lf_query){.mode = LF_MODE_HEAP})

static client view;

static void hold(uint32_t slot, lf_time time, uint32_t function, uint64_t bytes) {
    put_heap_block(slot,
                   (lf_record_alloc){time, bytes, .thread = 7, .stack = put_stack(function, 11)});
}

static lf_weight heap_of(uint32_t pid) {
    return weigh((lf_query){.mode = LF_MODE_HEAP, .pid = pid}).total;
}

static void a_window_keeps_what_was_allocated_in_it_and_never_freed(void **state) {
    (void)state;
    for (uint32_t i = 0; i < 4; i++) {
        hold(i, EPOCH + i * LF_SECOND, i, 1000 << i);
        put_alloc(EPOCH + i * LF_SECOND, 7, put_stack(i, 11), 0, 64000);
    }
    commit(EPOCH + 5 * LF_SECOND);
    put_heap_free(1, 2);
    hold(3, EPOCH + 3 * LF_SECOND, 3, 8000); /* retold */
    commit(EPOCH + 6 * LF_SECOND);
    assert_int_equal(heap_of(0), 13000);
    lf_query middle = between(HEAP, EPOCH + LF_SECOND, EPOCH + 3 * LF_SECOND);
    assert_string_equal(folded(middle), "main (app.py:1);f2 (app.py:10) 4000\n");
    middle.has_whole_heap = true;
    assert_int_equal(weigh(middle).total, 5000);
    middle.mode = LF_MODE_ALLOC;
    assert_int_equal(weigh(middle).total, 128000);
    assert_int_equal(digest_of(ask((lf_query){.mode = LF_MODE_ALL}), LF_MODE_ALLOC_OBJECTS).total,
                     4000);

    lf_store_reset(rig.store);
    assert_int_equal(heap_of(0), 13000);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_ALLOC}).total, 0);
}

static void a_reply_of_all_modes_keeps_each_total_however_little_room_it_has(void **state) {
    (void)state;
    enum { STACKS = 400, THREADS = 20 };
    for (uint32_t thread = 1; thread <= THREADS; thread++) {
        put_thread(thread, "worker");
        for (uint32_t i = 0; i < STACKS; i++) {
            uint32_t stack = put_stack(i, 11);
            put_sample(EPOCH + MS, thread, stack, 10, 20, true);
            put_alloc(EPOCH + MS, thread, stack, 0, 64000);
        }
        commit(EPOCH + MS * (1 + thread));
    }
    for (rig.replies.limit = 4 << 20; rig.replies.limit >= 128 << 10; rig.replies.limit /= 2) {
        lf_query all = {.mode = LF_MODE_ALL};
        assert_int_equal(digest_of(ask(all), LF_MODE_WALL).total, STACKS * THREADS * 20);
        assert_int_equal(digest_of(ask(all), LF_MODE_ALLOC).total, STACKS * THREADS * 64000);
    }
}

static void a_dead_workers_heap_is_there_for_those_who_ask_for_it(void **state) {
    (void)state;
    hold(0, EPOCH, 1, 100);
    commit(EPOCH + 10 * LF_SECOND);
    switch_to(5);
    hold(0, EPOCH, 2, 5000);
    commit(EPOCH + 10 * LF_SECOND);
    assert_int_equal(heap_of(0), 5100);
    lf_store_end_process(rig.store, 5);
    switch_to(PID);
    commit(EPOCH + 20 * LF_SECOND);
    assert_int_equal(heap_of(0), 100);
    assert_int_equal(heap_of(5), 5000);
    assert_int_equal(weigh(between(HEAP, EPOCH, EPOCH + 9 * LF_SECOND)).total, 5100);
    assert_int_equal(weigh(between(HEAP, EPOCH, EPOCH + 15 * LF_SECOND)).total, 100);

    hand_over_store(1024);
    assert_string_equal(folded((lf_query){.mode = LF_MODE_HEAP, .pid = 5}),
                        "main (app.py:1);f2 (app.py:10) 5000\n");
    assert_int_equal(heap_of(0), 0);

    switch_to(5); /* the pid comes again */
    commit(EPOCH + 21 * LF_SECOND);
    assert_int_equal(heap_of(5), 0);
}

static void change_at_random(void) {
    put_thread(7 + pick(2), pick(2) ? "main" : "worker");
    for (int i = 0; i < 40; i++) {
        uint32_t slot = pick(1500);
        lf_record_alloc allocation = {rig.now - pick(3) * LF_SECOND, (1 + pick(4000)) << 10,
                                      .thread = 7 + pick(3), .stack = put_stack(pick(300), 11)};
        allocation.labels = pick(2) ? put_labels(text_like("operation=o%u", pick(2))) : 0;
        if (pick(4)) {
            put_heap_block(slot, allocation);
        } else {
            put_heap_free(slot, slot + pick(3));
        }
        put_alloc(rig.now, 7, put_unique_stack(3), 0, 4096);
    }
}

static void a_stream_keeps_equal_to_a_fresh_query_in_any_store(void **state) {
    (void)state;
    const lf_query queries[] = {{.lines = true},    {.last = 20 * LF_SECOND},
                                {.thread = "main"}, {.label = "operation:o1"},
                                {.pid = 5},         {.by_operation = true}};
    const size_t count = sizeof queries / sizeof *queries;
    for (size_t i = 0; i < 2 * count; i++) {
        bool is_small = i >= count; /* then it compacts often, and each time costs a snapshot */
        rig.memory.limit = is_small ? MIB / 2 : 32 * MIB;
        lf_query query = queries[i % count];
        query.mode = LF_MODE_HEAP;
        client_open(&view, query);
        for (int step = 0; step < 50; step++) {
            switch_to(5 + pick(3));
            change_at_random();
            commit(rig.now + 700 * MS);
            if (!pick(30)) {
                lf_store_end_process(rig.store, 5 + pick(3));
            }
            client_poll(&view);
            assert_same(view.weights, weigh(query));
            assert_true(rig.memory.used <= rig.memory.limit);
        }
        assert_in_range(view.snapshots, 1, is_small ? view.messages - 1 : view.messages / 2);
        client_close(&view);
    }
}

static void tell_of_workers(uint32_t workers, uint32_t blocks) {
    for (uint32_t pid = 1; pid <= workers; pid++) {
        switch_to(pid);
        lf_record_alloc small = {EPOCH, MIB / 2, .stack = put_stack(1, 11)};
        for (uint32_t slot = 0; slot < blocks; slot++) {
            small.time = EPOCH + pid * blocks + slot;
            put_heap_block(slot, small);
        }
        hold(blocks, EPOCH, 2, (uint64_t)1 << 30);
        commit(EPOCH + LF_SECOND);
    }
}

static void more_blocks_than_fit_keep_their_total_and_the_large_ones(void **state) {
    (void)state;
    enum { WORKERS = 32, BLOCKS = 4000 };
    rig.memory.limit = 4 * (size_t)MIB;
    tell_of_workers(WORKERS, BLOCKS);
    assert_has(folded(HEAP), text_like("f2 (app.py:10) %lld\n", (long long)WORKERS << 30));
    lf_weight total = heap_of(0);
    double small = (double)(total - ((lf_weight)WORKERS << 30)) / (WORKERS * BLOCKS * (MIB / 2.0));
    assert_true(small > 0.94 && small < 1.06); /* of 8,000 blocks or more: five standard errors */
    assert_true(lf_store_counters(rig.store).bytes_per_sample > MIB);
    assert_int_equal(losses(LF_LOSS_MEMORY_LIMIT), 0);

    tell_of_workers(WORKERS, BLOCKS);
    assert_int_equal(heap_of(0), total);
}

static void a_recording_has_what_is_left_of_its_time(void **state) {
    (void)state;
    hold(0, EPOCH, 1, 1);
    commit(EPOCH + LF_SECOND);
    lf_recording *recording = lf_recording_new(rig.store, &HEAP, 2 * LF_SECOND, &rig.replies);
    hold(1, EPOCH + 2 * LF_SECOND, 1, 20);
    hold(2, EPOCH + 2 * LF_SECOND, 1, 300);
    hold(3, EPOCH + 4 * LF_SECOND, 1, 4000);
    put_heap_free(1, 2);
    commit(EPOCH + 4 * LF_SECOND);
    lf_profile *profile = NULL;
    assert_int_equal(lf_recording_profile(recording, &profile), LF_OK);
    assert_int_equal(digest_of(profile, LF_MODE_HEAP).total, 300);
    lf_recording_free(recording);
}

static void records_that_make_no_sense_are_counted(void **state) {
    (void)state;
    hold(LF_MAX_HEAP_SLOTS, EPOCH, 1, 1);
    hold(0, 0, 1, 1);
    hold(0, EPOCH, 1, UINT64_MAX);
    put_heap_free(2, 1);
    put(LF_RECORD_MEMORY, &(lf_record_memory){EPOCH, .resident = UINT64_MAX},
        sizeof(lf_record_memory), (lf_bytes){0});
    assert_int_equal(try_commit(EPOCH + 1), LF_INVALID);
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 5);
    assert_int_equal(heap_of(0), 0);
}

static lf_weight scraped_weight_of(uint32_t function) {
    lf_profile *profile = ask((lf_query){LF_MODE_ALLOC, LF_FROM_TOTALS, .lines = true});
    lf_weight weight = 0;
    for (uint32_t i = 0; i < profile->tree.stack_count; i++) {
        bool is_it = hash_stack(&profile->tree, i) == hash_put_stack(function, 11);
        weight += is_it ? profile->tree.stacks[i].weight : 0;
    }
    lf_result_free(profile);
    return weight;
}

static void a_scrapers_totals_rise_though_the_history_gives_way(void **state) {
    (void)state;
    rig.memory.limit = MIB / 2;
    for (lf_weight step = 1; step <= 300; step++) {
        put_alloc(rig.now, 7, put_stack(1, 11), 0, 64);
        for (int i = 0; i < 50; i++) {
            put_alloc(rig.now, 7, put_unique_stack(3), 0, MIB);
        }
        commit(rig.now + LF_SECOND);
        assert_int_equal(scraped_weight_of(1), step * 64);
    }
    assert_null(strstr(folded((lf_query){.mode = LF_MODE_ALLOC}), "f1 (app.py:10) 19200\n"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_window_keeps_what_was_allocated_in_it_and_never_freed),
        RIG_TEST(a_reply_of_all_modes_keeps_each_total_however_little_room_it_has),
        RIG_TEST(a_dead_workers_heap_is_there_for_those_who_ask_for_it),
        RIG_TEST(a_stream_keeps_equal_to_a_fresh_query_in_any_store),
        RIG_TEST(more_blocks_than_fit_keep_their_total_and_the_large_ones),
        RIG_TEST(a_recording_has_what_is_left_of_its_time),
        RIG_TEST(records_that_make_no_sense_are_counted),
        RIG_TEST(a_scrapers_totals_rise_though_the_history_gives_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
