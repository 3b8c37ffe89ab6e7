/* Native frames in each format, and the dump of threads. */
#include "rig.h"

#define MIXED "main app.py 2;inflate libz.so.1 0"
#define INFLATE "{\"function\":\"inflate\",\"file\":\"libz.so.1\",\"line\":0,\"native\":true"

static void only_native_frames_say_so(void **state) {
    (void)state;
    put_sample(rig.now, 7, put_mixed(MIXED ";back app.py 9"), 5, 5, true);
    commit(rig.now + LF_SECOND);
    assert_string_equal(folded((lf_query){0}),
                        "main (app.py:1);inflate (libz.so.1);back (app.py:1) 5\n");
    assert_string_equal(folded((lf_query){.lines = true}),
                        "main (app.py:2);inflate (libz.so.1);back (app.py:9) 5\n");
    assert_has(encode(ask((lf_query){0}), LF_FORMAT_JSON),
               "\"line\":1,\"first_line\":1,\"module\":\"app\",\"own\":true}," INFLATE
               ",\"first_line\":0,\"module\":\"\",\"own\":false},{\"function\":\"back\","
               "\"file\":\"app.py\",\"line\":1,\"first_line\":1,\"module\":\"app\",\"own\":true}]");

    lf_stream *stream = lf_stream_new(rig.store, &(lf_query){0}, &rig.replies);
    lf_buffer out = {.budget = &rig.replies};
    assert_int_equal(lf_stream_next(stream, &rig.status, &out), LF_OK);
    lf_buffer_append(&out, "", 1);
    assert_has(
        out.data,
        "\"libz.so.1\",\"line\":0,\"native\":true,\"first_line\":0,\"module\":\"\",\"own\":false}");
    lf_buffer_release(&out);
    lf_stream_free(stream);
}

static void a_native_frame_has_no_line_and_no_python_twin(void **state) {
    (void)state;
    const int32_t first_lines[] = {LF_NATIVE_LINE, LF_NATIVE_LINE, -100};
    for (int32_t i = 0; i < 3; i++) {
        lf_record_frame frame = {put_function(lf_bytes_of("f"), "x", first_lines[i]), i % 2};
        put_sample(rig.now, 7, put_frames(&frame, 1), 5, 5, true);
    }
    commit(rig.now + LF_SECOND);
    assert_string_equal(folded((lf_query){.lines = true}), "f (x) 10\nf (x:0) 5\n");
}

static const char *ordinary_list(void) {
    lf_thread_list *list = NULL;
    assert_int_equal(lf_store_list_threads(rig.store, NULL, 0, 0, &rig.replies, &list), LF_OK);
    return encode(list, LF_FORMAT_THREADS);
}

static void a_dump_is_for_one_reply(void **state) {
    (void)state;
    put_thread(7, "main");
    put_activity(LF_RECORD_POSITION, rig.now, 7, put_mixed("main app.py 2"), false);
    put_activity(LF_RECORD_POSITION, rig.now, 9, LF_NO_STACK, false);
    commit(rig.now + LF_SECOND);
    char *before = strdup(ordinary_list());

    put_thread(8, "blas");
    put_state(LF_RECORD_DUMP, (lf_record_activity){rig.now, 7, put_mixed(MIXED), .holds_gil = 1},
              0);
    put_activity(LF_RECORD_DUMP, INT64_MAX, 8, LF_NO_STACK, false);
    lf_thread_list *list = NULL;
    assert_int_equal(commit_dump(rig.now + LF_SECOND, &list), LF_OK);
    assert_string_equal(
        encode(list, LF_FORMAT_THREADS),
        "{\"threads\":[{\"pid\":4242,\"id\":7,\"name\":\"main\",\"state\":\"running\","
        "\"holds_gil\":true,\"since\":1800000001,\"blocked_by\":null,\"stack\":["
        "{\"function\":\"main\",\"file\":\"app.py\",\"line\":2,\"module\":\"app\",\"own\":true}"
        "," INFLATE ",\"module\":\"\",\"own\":false}]},"
        "{\"pid\":4242,\"id\":9,\"name\":\"\",\"state\":\"io_wait\",\"holds_gil\":false,"
        "\"since\":1800000000,\"blocked_by\":null,\"stack\":[]},"
        "{\"pid\":4242,\"id\":8,\"name\":\"blas\",\"state\":\"io_wait\",\"holds_gil\":false,"
        "\"since\":1800000002,\"blocked_by\":null,\"stack\":[]}]}");
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 0);
    assert_string_equal(ordinary_list(), before);

    /* Nor does a batch that is not whole cost the reply. */
    assert_int_equal(lf_store_list_threads(rig.store, (lf_bytes[]){lf_bytes_of("cut")}, 1, 0,
                                           &rig.replies, &list),
                     LF_OK);
    assert_string_equal(encode(list, LF_FORMAT_THREADS), before);
    free(before);
}

static void a_dump_that_makes_no_sense_is_counted(void **state) {
    (void)state;
    put_thread(7, "main");
    put_state(LF_RECORD_DUMP, (lf_record_activity){rig.now, 7, LF_NO_STACK, .state = 200}, 0);
    put_activity(LF_RECORD_DUMP, rig.now, LF_NO_THREAD, LF_NO_STACK, false);
    put(LF_RECORD_DUMP, "short", 5, (lf_bytes){0});
    put_activity(LF_RECORD_DUMP, rig.now, 8, 77, false);
    lf_thread_list *list = NULL;
    assert_int_equal(commit_dump(rig.now, &list), LF_OK);
    assert_int_equal(list->thread_count, 1);
    assert_has(encode(list, LF_FORMAT_THREADS), "[unsampled]");
    assert_int_equal(losses(LF_LOSS_UNREADABLE), 4);
}

static void dumps_do_not_fill_the_store(void **state) {
    (void)state;
    rig.memory.limit = MIB / 2;
    for (int i = 0; i < 300; i++) {
        put_activity(LF_RECORD_DUMP, rig.now, 7, put_unique_stack(50), false);
        lf_thread_list *list = NULL;
        assert_int_equal(commit_dump(rig.now + LF_SECOND, &list), LF_OK);
        assert_int_equal(list->tree.stack_count, 1 + 50);
        lf_result_free(list);
    }
    assert_int_equal(losses(LF_LOSS_MEMORY_LIMIT), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(only_native_frames_say_so),
        RIG_TEST(a_native_frame_has_no_line_and_no_python_twin),
        RIG_TEST(a_dump_is_for_one_reply),
        RIG_TEST(a_dump_that_makes_no_sense_is_counted),
        RIG_TEST(dumps_do_not_fill_the_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
