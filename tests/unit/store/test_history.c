/* What the store keeps of the last hour and of the last day, and what it gives up first. */
#include "client.h"

static lf_time resolution_at(lf_time age) {
    lf_profile *profile = ask(between((lf_query){0}, rig.now - age, rig.now - age + LF_SECOND));
    lf_time resolution = profile->resolution;
    assert_int_equal(profile->to - profile->from, resolution);
    lf_result_free(profile);
    return resolution;
}

static digest weigh_at(lf_query query, lf_time age) {
    return weigh(between(query, rig.now - age, rig.now - age + LF_SECOND));
}

/* A busy thread for each of `threads`, in one of `functions`, with a sample every second. */
static void run(lf_time duration, uint32_t threads, uint32_t functions) {
    for (uint32_t i = 0; i < threads; i++) {
        put_thread(PID + i, "worker");
    }
    for (lf_time end = rig.now + duration; rig.now < end; commit(rig.now + MINUTE)) {
        uint32_t first = rig.stacks;
        for (uint32_t i = 0; i < functions; i++) {
            put_stack(i, 11);
        }
        for (uint32_t i = 0; i < 60 * threads; i++) {
            put_work(rig.now + i / threads * LF_SECOND, PID + i % threads, first + pick(functions),
                     NULL, LF_SECOND);
        }
    }
}

static void buckets_widen_with_age(void **state) {
    (void)state;
    run(DAY + 2 * HOUR, 1, 3);
    const lf_time expected[][2] = {
        {LF_SECOND, LF_SECOND},     {HOUR, LF_SECOND},  {HOUR + 3 * MINUTE, 10 * LF_SECOND},
        {4 * HOUR, 10 * LF_SECOND}, {5 * HOUR, MINUTE}, {DAY, MINUTE},
        {DAY + HOUR, 10 * MINUTE},
    };
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        assert_int_equal(resolution_at(expected[i][0]), expected[i][1]);
        assert_int_equal(weigh_at((lf_query){0}, expected[i][0]).total, expected[i][1]);
    }
    assert_has(encode(ask((lf_query){.last = HOUR}), LF_FORMAT_JSON), "\"resolution\":1,");
    assert_has(encode(ask((lf_query){.last = DAY}), LF_FORMAT_JSON), "\"resolution\":60,");
    assert_int_equal(weigh((lf_query){0}).total, DAY + 2 * HOUR);
    assert_int_equal(weigh((lf_query){0}).overflow, 0);
}

static void the_day_gives_way_before_the_last_hour(void **state) {
    (void)state;
    rig.memory.limit = 5 * MIB / 2;
    for (int i = 0; i < 16; i++) {
        run(30 * MINUTE, 5, 40);
        lf_profile *hour = ask((lf_query){.last = HOUR});
        assert_int_equal(hour->resolution, LF_SECOND);
        assert_int_equal(digest_of(hour, LF_MODE_CPU).overflow, 0);
    }
    assert_true(resolution_at(2 * HOUR) > 10 * LF_SECOND);
    assert_int_equal(weigh((lf_query){0}).total, 5 * 8 * HOUR);
}

static void the_last_hour_gives_way_before_the_last_minute(void **state) {
    (void)state;
    rig.memory.limit = MIB;
    run(2 * HOUR, 30, 4);
    assert_int_equal(resolution_at(MINUTE), LF_SECOND);
    assert_in_range(resolution_at(50 * MINUTE), 10 * LF_SECOND, MINUTE);
    assert_int_equal(weigh((lf_query){.thread = "4250"}).total, 2 * HOUR);
    assert_int_equal(weigh((lf_query){0}).overflow, 0);
}

/* Each of 40 stacks is run by 4 workers of 8 threads, for 10 tenants: too many rows to keep. */
static void pools_give_way_before_the_stacks_that_they_share(void **state) {
    (void)state;
    enum { WORKERS = 4, STACKS = 40, SAMPLES = 250 };
    rig.memory.limit = 2 * MIB;
    digest all = {0};
    lf_time paying = 0;
    for (lf_time end = EPOCH + MINUTE; end <= EPOCH + 5 * HOUR; end += MINUTE) {
        for (uint32_t worker = 0; worker < WORKERS; worker++) {
            switch_to(PID + worker);
            for (uint32_t i = 0; i < STACKS; i++) {
                put_thread(PID + worker + 100 * (i % 8), "worker");
                put_stack(i, 10);
                put_labels(text_like("operation=%s,tenant=%u", i % 2 ? "pay" : "list", i / 2 % 10));
            }
            for (int i = 0; i < SAMPLES; i++) {
                lf_record_activity at = {.time = end - 1, .thread = PID + worker + 100 * pick(8)};
                at.stack = pick(STACKS);
                at.labels = 1 + pick(STACKS / 2) * 2 + at.stack % 2;
                put_state(LF_RECORD_SAMPLE, at, 1000);
                digest_add(&all, hash_put_stack(at.stack, 10), 1000);
                paying += at.stack % 2 * 1000;
            }
            commit(end);
        }
    }
    assert_same(weigh((lf_query){.lines = true}), all);
    assert_int_equal(weigh((lf_query){.label = "operation:pay"}).total, paying);
    lf_query first = between((lf_query){.thread = "[other]"}, EPOCH, EPOCH + HOUR);
    assert_true(weigh(first).total > 0);
    first.label = "tenant:[overflow]";
    assert_true(weigh(first).total > 0);

    lf_query recent = {.last = 5 * MINUTE - LF_SECOND, .pid = PID};
    assert_int_equal(weigh(recent).total, 5 * SAMPLES * 1000);
    recent.thread = "[other]";
    assert_int_equal(weigh(recent).total, 0);
    assert_int_equal(weigh((lf_query){.last = 5 * MINUTE, .label = "tenant:[overflow]"}).total, 0);
}

/* Nothing comes twice: stacks, threads and their names, chains of tasks, labels, slow calls, and
 * every hour the worker. Returns the number of the last of them. */
static uint32_t put_novelties(lf_time end, uint32_t serial) {
    put_census(false, 5, 0);
    for (int i = 0; i < 5; i++) {
        uint32_t stack = put_stack(++serial, 11);
        put_thread(serial, text_like("Thread-%u", serial));
        put_work(end, serial, stack, text_like("key%u=on,request=%u", serial / 50, serial), 1000);
        put_task_time(end, serial, stack, 2000, 3000);
        put_event(LF_RECORD_EXIT, end, serial);
        put_group(serial % 5 + 1, stack, 1);
    }
    put_slow_call((lf_record_slow_call){serial, rig.now, end, 0, 0, .is_over = true},
                  text_like("GET /%u", serial));
    put_gauges((lf_record_gauges){end, 0, MIB, 1, 5});
    return serial;
}

static void a_week_in_which_everything_is_new(void **state) {
    (void)state;
    rig.memory.limit = MIB;
    static client view;
    client_open(&view, (lf_query){.last = 10 * MINUTE});
    uint32_t serial = 0;
    for (lf_time end = EPOCH + 2 * MINUTE; end <= EPOCH + 7 * DAY; end += 2 * MINUTE) {
        if (end % HOUR == 30 * MINUTE) {
            lf_store_end_process(rig.store, rig.pid);
            switch_to(rig.pid + 1);
        }
        serial = put_novelties(end, serial);
        commit(end);
        if (end % HOUR) {
            continue;
        }
        client_poll(&view);
        assert_same(view.weights, client_fresh(&view));
        digest hour = weigh((lf_query){.last = HOUR - LF_SECOND});
        assert_int_equal(hour.total, 30 * 5 * 1000);
        assert_int_equal(hour.overflow, 0);
        assert_int_equal(weigh((lf_query){.label = text_like("request:%u", serial)}).total, 1000);
        assert_int_equal(weigh((lf_query){.thread = text_like("Thread-%u", serial)}).total, 1000);
    }
    client_close(&view);
    assert_int_equal(weigh((lf_query){0}).total, serial * 1000L);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_WALL}).total, serial * 1000L);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_TASKS}).total, serial * 2000L);
    assert_int_equal(weigh((lf_query){.mode = LF_MODE_NESTED_TASKS}).total, serial * 3000L);
    assert_int_equal(track_total((lf_query){0}, LF_TRACK_CPU), serial * 1000L);
    assert_true(weigh_cut((lf_query){0}) > serial * 500L);
    assert_int_equal(lf_store_findings_made(rig.store, LF_FINDING_SLOW_OPERATION), serial / 5);
    assert_int_equal(lf_store_counters(rig.store).labels_folded, 0);
    assert_int_equal(losses(LF_LOSS_MEMORY_LIMIT), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(buckets_widen_with_age),
        RIG_TEST(the_day_gives_way_before_the_last_hour),
        RIG_TEST(the_last_hour_gives_way_before_the_last_minute),
        RIG_TEST(pools_give_way_before_the_stacks_that_they_share),
        RIG_TEST(a_week_in_which_everything_is_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
