/* speedscope and the offline page; and what must hold of every export. */
#include "pprof_reader.h"
#include "support.h"

#define BEFORE "<script id=\"profile\">"
#define AFTER "</script><p>"

static lf_encoding encoding_of(lf_format format) {
    return (lf_encoding){.format = format, .page = lf_bytes_of(BEFORE "LIVEFLAME_PROFILE" AFTER)};
}

static lf_query query_for(lf_format format) {
    bool is_whole =
        format == LF_FORMAT_JSON || format == LF_FORMAT_HTML || format == LF_FORMAT_TEXT;
    return (lf_query){.mode = is_whole ? LF_MODE_ALL : LF_MODE_CPU, .lines = true, .split = true};
}

static lf_bytes export_as(lf_format format) {
    return export_query(query_for(format), encoding_of(format));
}

/* The page's own text must be whole, and nothing between may end the script. */
static const cJSON *json_in_page(void) {
    lf_bytes page = export_as(LF_FORMAT_HTML);
    lf_bytes json = {page.data + strlen(BEFORE), page.size - strlen(BEFORE AFTER)};
    assert_memory_equal(page.data, BEFORE, strlen(BEFORE));
    assert_string_equal(json.data + json.size, AFTER);
    assert_null(memchr(json.data, '<', json.size));
    return json_of(json);
}

static void speedscope_has_a_profile_for_each_thread(void **state) {
    (void)state;
    put_thread(7, "light");
    put_thread(8, "heavy");
    put_thread(9, "idle");
    uint32_t stack = put_mixed("main app.py 2;inflate libz.so 0");
    put_sample(EPOCH, 7, stack, 10, 0, false);
    put_sample(EPOCH, 8, stack, 300, 0, false);
    put_sample(EPOCH, 8, LF_MARKER_ID(LF_MARKER_UNSAMPLED), 20, 0, false);
    put_sample(EPOCH, 9, stack, 0, 5, false);
    commit(EPOCH);
    const cJSON *json = json_of(export_as(LF_FORMAT_SPEEDSCOPE));
    assert_string_equal(text_at(json, "$schema"),
                        "https://www.speedscope.app/file-format-schema.json");
    assert_string_equal(printed_at(json, "shared.frames"),
                        "[{\"name\":\"main\",\"file\":\"app.py\",\"line\":2},"
                        "{\"name\":\"inflate\",\"file\":\"libz.so\"},{\"name\":\"[unsampled]\"}]");
    assert_int_equal(cJSON_GetArraySize(at(json, "profiles")), 2);
    const char *heavy = printed_at(json, "profiles.0");
    assert_has(heavy, "heavy (pid 4242, thread 8)");
    assert_has(heavy, number_at(json, "profiles.0.weights.0") == 300
                          ? "\"endValue\":320,\"samples\":[[0,1],[2]],\"weights\":[300,20]}"
                          : "\"endValue\":320,\"samples\":[[2],[0,1]],\"weights\":[20,300]}");
    assert_string_equal(
        printed_at(json, "profiles.1"),
        "{\"type\":\"sampled\",\"name\":\"light (pid 4242, thread 7)\",\"unit\":\"microseconds\","
        "\"startValue\":0,\"endValue\":10,\"samples\":[[0,1]],\"weights\":[10]}");
}

static void speedscope_always_has_a_profile(void **state) {
    (void)state;
    assert_string_equal(printed_at(json_of(export_as(LF_FORMAT_SPEEDSCOPE)), "profiles.0.samples"),
                        "[]");
}

static void odd_names_are_text_in_every_export(void **state) {
    (void)state;
    rig.status.command = ODD_NAME;
    put_thread(7, ODD_NAME);
    lf_record_frame frame = {put_function(lf_bytes_of(ODD_NAME), "a" ODD_NAME, 1), 2};
    lf_record_activity activity = {EPOCH, 7, put_frames(&frame, 1),
                                   .labels = put_labels(ODD_NAME "=" ODD_NAME)};
    put_state(LF_RECORD_SAMPLE, activity, 10 * MS);
    commit(EPOCH);
    for (int in_page = 0; in_page < 2; in_page++) {
        const cJSON *json = in_page ? json_in_page() : json_of(export_as(LF_FORMAT_JSON));
        assert_string_equal(text_at(json, "command"), CLEAN_ODD_NAME);
        assert_string_equal(text_at(json, "threads.0.name"), CLEAN_ODD_NAME);
        assert_string_equal(text_at(json, "frames.0.function"), CLEAN_ODD_NAME);
        assert_string_equal(text_at(json, "labels.0." CLEAN_ODD_NAME), CLEAN_ODD_NAME);
    }
    const cJSON *json = json_of(export_as(LF_FORMAT_SPEEDSCOPE));
    assert_string_equal(text_at(json, "shared.frames.0.name"), CLEAN_ODD_NAME);
    assert_string_equal(text_at(json, "name"), CLEAN_ODD_NAME " (cpu)");
    assert_has(read_pprof(export_as(LF_FORMAT_PPROF)).text,
               CLEAN_ODD_NAME " a" CLEAN_ODD_NAME ":1:2 1 10000000 " CLEAN_ODD_NAME
                              "=" CLEAN_ODD_NAME " thread=" CLEAN_ODD_NAME);
    assert_has(export_as(LF_FORMAT_TEXT).data, "関");
}

static void the_deepest_stack_of_the_longest_names_is_whole_in_every_export(void **state) {
    (void)state;
    static char name[3000];
    static lf_record_frame frames[LF_MAX_DEPTH];
    memset(name, '<', sizeof name - 1);
    name[0] = 1;
    rig.status.command = name;
    put_thread(7, name);
    uint32_t function = put_function(lf_bytes_of(name), name, INT32_MAX);
    for (int i = 0; i < LF_MAX_DEPTH; i++) {
        frames[i] = (lf_record_frame){function, INT32_MAX - i % 200};
    }
    put_sample(EPOCH, 7, put_frames(frames, LF_MAX_DEPTH), 1, 1, false);
    commit(EPOCH);
    assert_int_equal(cJSON_GetArraySize(at(json_in_page(), "stacks")), LF_MAX_DEPTH);
    assert_int_equal(
        cJSON_GetArraySize(at(json_of(export_as(LF_FORMAT_SPEEDSCOPE)), "profiles.0.samples.0")),
        LF_MAX_DEPTH);
    size_t depth = 1;
    for (const char *at = read_pprof(export_as(LF_FORMAT_PPROF)).text; *at; at++) {
        depth += *at == ';';
    }
    assert_int_equal(depth, LF_MAX_DEPTH);
    assert_in_range(export_as(LF_FORMAT_TEXT).size, 1, 8192);
}

/* The teardown sees that nothing is left. */
static void an_export_is_whole_or_refused_however_little_memory_there_is(void **state) {
    (void)state;
    put_thread(7, "worker");
    for (int i = 0; i < 200; i++) {
        lf_record_activity activity = {EPOCH, 7, put_unique_stack(3), .labels = put_labels("a=b")};
        put_state(LF_RECORD_SAMPLE, activity, 10);
    }
    commit(EPOCH);
    size_t limit = rig.replies.limit;
    for (lf_format format = 0; format < LF_EXPORTS; format++) {
        const lf_encoding encoding = encoding_of(format);
        size_t size = export_as(format).size;
        lf_encoder *encoder = NULL;
        for (size_t room = 0; !encoder; room += 1000) {
            lf_whole_profile saved = saved_of(query_for(format));
            rig.replies.limit = rig.replies.used + room;
            encoder = lf_encoder_of(&rig.replies, &saved, &encoding);
            rig.replies.limit = limit;
            assert_in_range(room, encoder != NULL, MIB);
        }
        /* zlib's blocks end where the reads do. */
        size_t slack = format == LF_FORMAT_PPROF ? 64 : 0;
        assert_in_range(drain(encoder).size, size - slack, size + slack);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(speedscope_has_a_profile_for_each_thread),
        RIG_TEST(speedscope_always_has_a_profile),
        RIG_TEST(odd_names_are_text_in_every_export),
        RIG_TEST(the_deepest_stack_of_the_longest_names_is_whole_in_every_export),
        RIG_TEST(an_export_is_whole_or_refused_however_little_memory_there_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
