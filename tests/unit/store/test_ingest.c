/* What the store makes of good batches and bad ones. */
#include "rig.h"

static void an_id_that_comes_back_is_another_thread(void **state) {
    (void)state;
    uint32_t stack = put_stack(1, 11);
    put_thread(7, "first");
    put_sample(EPOCH, 7, stack, 1, 0, false);
    put_event(LF_RECORD_EXIT, EPOCH, 7);
    put_sample(EPOCH, 7, stack, 10, 0, false);
    put_thread(7, "unnamed");
    put_sample(EPOCH, 7, stack, 100, 0, false);
    put_thread(7, "second");
    commit(EPOCH + 1);
    assert_int_equal(weigh((lf_query){.thread = "first"}).total, 1);
    assert_int_equal(weigh((lf_query){.thread = "[other]"}).total, 10);
    assert_int_equal(weigh((lf_query){.thread = "second"}).total, 100);
    assert_int_equal(weigh((lf_query){.thread = "7"}).total, 101);
    assert_string_equal(folded((lf_query){.thread = "99999999999999999999999"}), "");
}

static void a_reset_keeps_threads_and_earlier_answers(void **state) {
    (void)state;
    uint32_t stack = put_stack(1, 11);
    put_activity(LF_RECORD_PARK, EPOCH, 7, stack, false);
    put_activity(LF_RECORD_POSITION, EPOCH, 7, put_stack(2, 11), false);
    commit(EPOCH + 2500 * MS);
    lf_profile *before = ask((lf_query){.mode = LF_MODE_WALL});
    lf_store_reset(rig.store);
    assert_int_equal(lf_store_counters(rig.store).samples, 0);
    commit(EPOCH + 2600 * MS);
    assert_string_equal(folded((lf_query){.mode = LF_MODE_WALL}),
                        "main (app.py:1);f1 (app.py:10) 100000\n");
    assert_string_equal(encode(before, LF_FORMAT_FOLDED),
                        "main (app.py:1);f1 (app.py:10) 2500000\n");
    lf_thread_list *threads;
    assert_int_equal(lf_store_list_threads(rig.store, NULL, 0, 0, &rig.replies, &threads), LF_OK);
    assert_non_null(strstr(encode(threads, LF_FORMAT_THREADS), "\"f2\""));
}

static void the_last_hour_keeps_its_resolution(void **state) {
    (void)state;
    for (int i = 0; i < 6 * 3600; i++) {
        put_sample(rig.now, 0, LF_MARKER_ID(LF_MARKER_LIVEFLAME), 3, 0, false);
        commit(rig.now + LF_SECOND);
    }
    const struct {
        lf_time last;
        lf_time resolution;
    } cases[] = {{3600, 1}, {7200, 10}, {21600, 60}};
    for (size_t i = 0; i < 3; i++) {
        lf_profile *profile = ask((lf_query){.last = cases[i].last * LF_SECOND});
        assert_int_equal(profile->resolution, cases[i].resolution * LF_SECOND);
        assert_int_equal(digest_of(profile, LF_MODE_CPU).total, 3 * cases[i].last);
    }
}

static void windows_outside_the_data_are_empty(void **state) {
    (void)state;
    put_sample(EPOCH + LF_SECOND, 0, put_stack(1, 11), 5, 5, false);
    commit(EPOCH + 3 * LF_SECOND);
    assert_int_equal(weigh((lf_query){.has_from = true, .from = INT64_MAX}).total, 0);
    assert_int_equal(weigh((lf_query){.has_to = true, .to = INT64_MIN}).total, 0);
    assert_int_equal(weigh((lf_query){.last = INT64_MAX}).total, 5);
}

static void bad_records_are_counted_and_the_rest_are_taken(void **state) {
    (void)state;
    static const lf_record_frame too_deep[LF_MAX_DEPTH + 1];
    uint32_t good = put_stack(1, 11);
    put_sample(EPOCH, 0, put_frames(&(lf_record_frame){99, 1}, 1), 1, 0, false);
    put_frames(too_deep, LF_MAX_DEPTH + 1);
    put_sample(EPOCH, 0, 99, 1, 0, false);
    put_sample(EPOCH, 0, good, -1, 0, false);
    put_sample(EPOCH, 0, good, INT64_MAX, 0, false);
    put_sample(-5, 0, good, 1, 0, false);
    put(LF_RECORD_SAMPLE, "cut", 3, (lf_bytes){0});
    put(77, "", 0, (lf_bytes){0});
    put_sample(INT64_MAX, 0, good, 40, 0, false);
    assert_int_equal(try_commit(EPOCH + 1), LF_INVALID);
    assert_int_equal(lf_store_counters(rig.store).lost[LF_LOSS_UNREADABLE], 9);
    assert_string_equal(folded((lf_query){0}),
                        "main (app.py:1);f1 (app.py:10) 40\n[unsampled] 2\n");
}

static void put_one_of_each(void) {
    uint32_t stack = put_stack(pick(50), 11);
    uint32_t id = 1 + pick(8);
    put_thread(id, "name");
    put_sample(rig.now, id, stack, 10, 10, true);
    put_activity(LF_RECORD_POSITION, rig.now, id, stack, false);
    put_activity(LF_RECORD_PARK, rig.now, id, stack, true);
    put_event(LF_RECORD_WAKE, rig.now + 5, 1 + pick(8));
    put_event(LF_RECORD_EXIT, rig.now + 5, 1 + pick(8));
    rig.now += LF_SECOND;
    put(LF_RECORD_END, &(lf_record_end){.time = rig.now}, sizeof(lf_record_end), (lf_bytes){0});
}

/* From a block of its own, so that a sanitizer sees any read past the end. */
static lf_status ingest_prefix(size_t size) {
    char *copy = lf_alloc(&rig.unlimited, size);
    memcpy(copy, rig.batch.data, size);
    lf_status status = lf_store_ingest(rig.store, (lf_bytes){copy, size});
    lf_free(&rig.unlimited, copy);
    return status;
}

static void a_cut_batch_changes_nothing(void **state) {
    (void)state;
    put_one_of_each();
    for (size_t size = 1; size < rig.batch.size; size++) {
        assert_int_equal(ingest_prefix(size), LF_INVALID);
    }
    assert_int_equal(lf_store_watermark(rig.store), EPOCH);
    assert_int_equal(weigh((lf_query){0}).total, 0);
    assert_int_equal(ingest_prefix(rig.batch.size), LF_OK);
}

static void damaged_batches_leave_valid_answers(void **state) {
    for (uint64_t seed = 0; seed < 30; seed++) {
        rig_setup(state);
        rig.seed = seed << 32;
        rig.memory.limit = (48 + pick(48)) << 10;
        lf_stream *stream =
            lf_stream_new(rig.store, &(lf_query){.mode = LF_MODE_WALL, .last = 5}, &rig.replies);
        for (int i = 0; i < 300; i++) {
            begin_batch();
            put_one_of_each();
            for (uint32_t left = 1 + pick(4); left; left--) {
                rig.batch.data[pick((uint32_t)rig.batch.size)] = (char)pick(256);
            }
            ingest_prefix(rig.batch.size);
            assert_true(rig.memory.used <= rig.memory.limit);
            lf_buffer out = {.budget = &rig.replies};
            assert_int_equal(lf_stream_next(stream, &rig.status, &out), LF_OK);
            lf_buffer_release(&out);
        }
        cJSON *json = cJSON_Parse(encode(ask((lf_query){.mode = LF_MODE_ALL}), LF_FORMAT_JSON));
        assert_non_null(json);
        cJSON_Delete(json);
        lf_stream_free(stream);
        rig_teardown(state);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_id_that_comes_back_is_another_thread),
        RIG_TEST(a_reset_keeps_threads_and_earlier_answers),
        RIG_TEST(the_last_hour_keeps_its_resolution),
        RIG_TEST(windows_outside_the_data_are_empty),
        RIG_TEST(bad_records_are_counted_and_the_rest_are_taken),
        RIG_TEST(a_cut_batch_changes_nothing),
        cmocka_unit_test(damaged_batches_leave_valid_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
