/* The bytes on the wire. */
#include "base/utf8.h"
#include "rig.h"

#include <math.h>

#define BAD "\xef\xbf\xbd"

static void put_service(void) {
    uint32_t work = put_stack(1, 11);
    uint32_t wait = put_stack(2, 12);
    put_thread(PID, "MainThread");
    put_thread(4250, "worker");
    put_sample(EPOCH + 100 * MS, PID, work, 20000, 30000, true);
    put_sample(EPOCH + 200 * MS, 4250, work, 5000, 5000, false);
    put_sample(EPOCH + 200 * MS, LF_NO_THREAD, LF_MARKER_ID(LF_MARKER_LIVEFLAME), 300, 0, false);
    put_task_time(EPOCH + 200 * MS, PID, work, 700, 900);
    put_activity(LF_RECORD_PARK, EPOCH + 250 * MS, 4250, wait, false);
    put_activity(LF_RECORD_POSITION, EPOCH + 250 * MS, 4250, wait, false);
    put_activity(LF_RECORD_POSITION, EPOCH, PID, LF_NO_STACK, true);
    commit(EPOCH + 2250 * MS);
}

/* Saved profiles must open for ever, so the sample never changes. */
static void json_is_the_version_1_sample(void **state) {
    (void)state;
    static char sample[4096];
    FILE *file = fopen(PROFILE_V1, "r");
    size_t size = 0;
    if (file) {
        size = fread(sample, 1, sizeof sample, file);
        fclose(file);
    }
    assert_in_range(size, 1, sizeof sample - 1);
    cJSON_Minify(sample);
    put_service();
    assert_string_equal(encode(ask((lf_query){.mode = LF_MODE_ALL}), LF_FORMAT_JSON), sample);
}

static void json_has_only_the_mode_asked_for(void **state) {
    (void)state;
    assert_non_null(strstr(encode(ask((lf_query){0}), LF_FORMAT_JSON),
                           "\"threads\":[],\"frames\":[],\"stacks\":[],\"samples\":[]}"));
    put_service();
    const char *json = encode(ask((lf_query){.mode = LF_MODE_GIL}), LF_FORMAT_JSON);
    assert_non_null(strstr(json, "\"modes\":[\"gil\"],\"lines\":false,\"nest\":false,"));
    assert_non_null(strstr(json, "\"samples\":[{\"stack\":1,\"thread\":0,\"gil\":30000}]}"));
}

static void folded_merges_threads(void **state) {
    (void)state;
    put_service();
    assert_string_equal(folded((lf_query){0}),
                        "main (app.py:1);f1 (app.py:10) 25000\n[liveflame] 300\n");
    assert_string_equal(folded((lf_query){.lines = true, .thread = "worker"}),
                        "main (app.py:2);f1 (app.py:11) 5000\n");
}

static void threads_spell_out_their_stacks(void **state) {
    (void)state;
    put_service();
    lf_profile *list;
    assert_int_equal(lf_store_threads(rig.store, &rig.replies, &list), LF_OK);
    assert_string_equal(
        encode(list, LF_FORMAT_THREADS),
        "{\"threads\":[{\"pid\":4242,\"id\":4242,\"name\":\"MainThread\",\"state\":\"io_wait\","
        "\"holds_gil\":true,\"since\":1800000000,\"stack\":[]},"
        "{\"pid\":4242,\"id\":4250,\"name\":\"worker\",\"state\":\"io_wait\",\"holds_gil\":false,"
        "\"since\":1800000000.25,\"stack\":[{\"function\":\"main\",\"file\":\"app.py\",\"line\":2},"
        "{\"function\":\"f2\",\"file\":\"app.py\",\"line\":12}]}]}");
}

static void odd_names_stay_inside_their_frame(void **state) {
    (void)state;
    static const char name[] = "a;b\n\r\v\f\x1b\x7f|\xc2\x85\xe2\x80\xa8\xe2\x80\xa9|\0\xed\xa0\x80"
                               "\"é関";
    uint32_t function = put_function((lf_bytes){name, sizeof name - 1}, "", -3);
    lf_record_frame frames[] = {{function, -1}, {LF_MARKER_ID(LF_MARKER_GC), 5}};
    put_sample(EPOCH, 0, put_frames(frames, 2), 1, 1, false);
    commit(EPOCH);
    assert_string_equal(folded((lf_query){.lines = true}),
                        "a,b      |   |" BAD BAD "\"é関 (?:0);[gc] 1\n");
    assert_non_null(strstr(encode(ask((lf_query){0}), LF_FORMAT_JSON), "a;b\\n\\r\\u000b\\f"));
}

static void the_deepest_stack_of_the_longest_names_is_whole(void **state) {
    (void)state;
    static char name[3000];
    static lf_record_frame frames[LF_MAX_DEPTH];
    memset(name, 1, sizeof name - 1);
    put_function(lf_bytes_of(name), name, 1);
    put_sample(EPOCH, 0, put_frames(frames, LF_MAX_DEPTH), 1, 1, false);
    commit(EPOCH);
    assert_int_equal(strlen(folded((lf_query){0})),
                     LF_MAX_DEPTH * (2 * 1024 + strlen(" (:1);")) + strlen("1\n"));
    cJSON *json = cJSON_Parse(encode(ask((lf_query){0}), LF_FORMAT_JSON));
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(json, "stacks")), LF_MAX_DEPTH);
    cJSON_Delete(json);
}

static void status_and_error_have_their_shapes(void **state) {
    (void)state;
    rig.status.sampling = rig.status.native = true;
    rig.status.stops_at = EPOCH + 1;
    rig.status.command = "caf\xe9";
    rig.status.sampler = (lf_sampler_report){"timer", NULL, "none", "old", 99.5, NAN, 0};
    rig.status.blocked_after = 100 * MS;
    rig.status.counters = (lf_counters){5000000000000001, {1, 2, 3, 4, 5, 6, 7, 8}};
    rig.status.memory_limit_bytes = 64;
    lf_buffer out = {.budget = &rig.replies};
    lf_encode_status(&out, &rig.status);
    lf_encode_error(&out, "bad", "not \"\xff\"");
    lf_buffer_append(&out, "", 1);
    assert_string_equal(
        out.data,
        "{\"sampling\":true,\"hz\":100,\"achieved_hz\":99.5,\"stops_at\":1800000000.000001,"
        "\"native\":true,\"native_note\":\"none\",\"capture\":\"timer\","
        "\"capture_note\":null,\"tasks_note\":\"old\","
        "\"blocked_after\":0.1,\"pid\":4242,"
        "\"python\":\"3.13.1\",\"command\":\"caf" BAD "\",\"samples\":5000000000000001,"
        "\"lost\":{\"missed_ticks\":1,\"unreadable\":2,\"overdue\":3,\"no_timer\":4,"
        "\"buffer_full\":5,\"truncated\":6,\"memory_limit\":7,\"unwind_failed\":8},\"cpu_share\":0,"
        "\"memory_bytes\":0,\"memory_limit_bytes\":64}"
        "{\"error\":{\"code\":\"bad\",\"message\":\"not \\\"" BAD "\\\"\"}}");
    lf_buffer_release(&out);
}

static void utf8_is_cleaned_and_cut_between_characters(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\xf0\x9f\x94\xa5", "\xf0\x9f\x94\xa5"},
        {"\xed\x9f\xbf", "\xed\x9f\xbf"},
        {"\xed\xb0\x80", BAD},
        {"\xc0\xaf", BAD BAD},
        {"\xe0\x80\xaf", BAD BAD BAD},
        {"\xf4\x90\x80\x80", BAD BAD BAD BAD},
        {"a\xe2\x82", "a" BAD BAD},
        {"12345678901é", "12345678901"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char out[13];
        assert_int_equal(lf_utf8_clean(out, sizeof out, lf_bytes_of(cases[i][0])),
                         strlen(cases[i][1]));
        assert_string_equal(out, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(json_is_the_version_1_sample),
        RIG_TEST(json_has_only_the_mode_asked_for),
        RIG_TEST(folded_merges_threads),
        RIG_TEST(threads_spell_out_their_stacks),
        RIG_TEST(odd_names_stay_inside_their_frame),
        RIG_TEST(the_deepest_stack_of_the_longest_names_is_whole),
        RIG_TEST(status_and_error_have_their_shapes),
        cmocka_unit_test(utf8_is_cleaned_and_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
