/* What other systems take from us: Go's profiles, OTLP, and saved files, alone and merged. */
#include "formats/load/load.h"
#include "formats/load/merge.h"
#include "otlp_reader.h"
#include "pprof_reader.h"
#include "support.h"

#define F1 "main app.py:1:2;f1 app.py:10:11"
#define MEMORY_TYPES                                                                               \
    "alloc_objects/count\nalloc_space/bytes\ninuse_objects/count\ninuse_space/bytes\n"             \
    "space/bytes\n"
#define LOCK_TYPES "contentions/count\ndelay/nanoseconds\ncontentions/count\n"

static const lf_identity shop = {"shop", "web-1", "1.2", (const lf_label[]){{"zone", "a"}}, 1, 0};

static void put_service(void) {
    uint32_t stack = put_stack(1, 11);
    uint32_t labels = put_labels("operation=pay");
    put_thread(7, "main");
    put_alloc(rig.now, 7, stack, labels, 6400);
    put_alloc(rig.now, 8, stack, 0, 640);
    put_heap_block(0, (lf_record_alloc){rig.now, 128, .thread = 7, .stack = stack});
    lf_record_activity waits = {rig.now, 7, stack, labels, .state = LF_STATE_LOCK_WAIT};
    put(LF_RECORD_CONTENTION, &(lf_record_contention){waits, 25 * MS}, sizeof(lf_record_contention),
        (lf_bytes){0});
    put_state(LF_RECORD_SAMPLE, waits, 4 * MS);
    put_state(LF_RECORD_POSITION, waits, 0);
    put_work(rig.now, 7, put_stack(2, 11), NULL, 50 * MS);
    put_census(false, 3, 0);
    put_group(1, stack, 3);
    commit(rig.now + LF_SECOND);
}

static pprof_summary go(lf_go_profile which, lf_mode mode) {
    lf_query query = {which <= LF_GO_ALLOCS ? LF_MODE_ALL : mode,
                      which == LF_GO_GOROUTINE ? LF_FROM_CENSUS : LF_FROM_TOTALS, .lines = true};
    return read_pprof(
        export_query(query, (lf_encoding){LF_FORMAT_PPROF, mode, .scraped = true, .go = which}));
}

static void the_profiles_of_go_have_its_types_and_are_cumulative(void **state) {
    (void)state;
    put_service();
    assert_string_equal(go(LF_GO_HEAP, LF_MODE_HEAP).text, MEMORY_TYPES F1 " 110 7040 2 128\n");
    assert_string_equal(go(LF_GO_GOROUTINE, LF_MODE_TASKS).text,
                        "goroutine/count\ngoroutine/count\n" F1 " 4\n");
    uint64_t addresses = go(LF_GO_MUTEX, LF_MODE_CONTENTION).addresses;
    put_service();
    assert_string_equal(go(LF_GO_ALLOCS, LF_MODE_ALLOC).text, MEMORY_TYPES F1 " 220 14080 2 128\n");
    assert_string_equal(go(LF_GO_BLOCK, LF_MODE_WALL).text, LOCK_TYPES F1 " 1 8000000\n");
    pprof_summary mutex = go(LF_GO_MUTEX, LF_MODE_CONTENTION);
    assert_string_equal(mutex.text, LOCK_TYPES F1 " 5 50000000\n");
    assert_true(addresses && mutex.addresses == addresses);
}

static void exports_say_where_they_came_from_and_their_filters(void **state) {
    (void)state;
    rig.status.identity = shop;
    put_service();
    lf_query query = {LF_MODE_HEAP, .lines = true, .thread = "main"};
    assert_string_equal(
        read_pprof(export_query(query, (lf_encoding){.format = LF_FORMAT_PPROF})).text,
        "inuse_objects/count\ninuse_space/bytes\nspace/bytes\n" F1
        " 2 128 thread=main thread_id#7 pid#4242\n# service: shop\n# host: web-1\n"
        "# liveflame: 1.2\n# tag: zone=a\n# filters: thread=main\n");
    const cJSON *json = json_of(export_query(query, (lf_encoding){.format = LF_FORMAT_SPEEDSCOPE}));
    assert_string_equal(text_at(json, "name"), "shop on web-1 (heap, thread=main)");
    assert_string_equal(text_at(json, "profiles.0.unit"), "bytes");
    assert_has(read_otlp(export_query(query, (lf_encoding){.format = LF_FORMAT_OTLP})),
               "resource service.name=shop zone=a host.name=web-1\n"
               "inuse_space/bytes every 1 liveflame.filters=thread=main\n");
}

#define WHO " thread.name=main thread.id#7 process.pid#4242"

static void otlp_divides_a_sample_among_its_spans(void **state) {
    (void)state;
    rig.status.identity = shop;
    put_thread(7, "main");
    for (uint8_t i = 0; i < 5; i++) {
        lf_record_activity activity = {EPOCH + i * LF_SECOND, 7, .stack = put_stack(1, 11)};
        activity.labels = put_traced_labels("operation=pay", trace_of(i ? 9 : 0, i / 3 + 1));
        put_state(LF_RECORD_SAMPLE, activity, 1 << i);
    }
    commit(EPOCH + 5 * LF_SECOND);
    lf_query query =
        between((lf_query){LF_MODE_ALL, .has_links = true}, EPOCH, EPOCH + 4 * LF_SECOND);
    const char *text = read_otlp(export_query(query, (lf_encoding){.format = LF_FORMAT_OTLP}));
    assert_has(text, "\ncpu/nanoseconds every 10000000\n"
                     "main:2;f1:11 6000 operation=pay" WHO " link=9/1\n"
                     "main:2;f1:11 8000 operation=pay" WHO " link=9/2\n"
                     "main:2;f1:11 1000 operation=pay" WHO "\nwall/nanoseconds");
    assert_has(text, " state=running\nalloc_space/bytes every 1\ninuse_space/bytes every 1\n");
}

static lf_whole_profile save_and_load(lf_query query) {
    lf_bytes file = export_query((lf_query){.mode = LF_MODE_ALL}, (lf_encoding){0});
    lf_whole_profile saved;
    lf_load_error error = {""};
    lf_saved_load(file, &(lf_load_request){.query = query}, &rig.replies, &saved, &error);
    assert_string_equal(error.text, "");
    return saved;
}

static const char *from_file(lf_query query, lf_format format) {
    lf_whole_profile saved = save_and_load(query);
    lf_bytes bytes = export(&saved, (lf_encoding){.format = format});
    return format == LF_FORMAT_PPROF ? read_pprof(bytes).text : bytes.data;
}

static void a_saved_file_answers_as_the_store_does(void **state) {
    (void)state;
    rig.status.identity = shop;
    lf_record_frame query = {
        put_function(lf_bytes_of("SELECT ?"), "", lf_context_line(LF_CONTEXT_QUERY)), 0};
    lf_record_task_time await = {EPOCH, 7, put_frames(&query, 1), 900, .source = LF_SOURCE_AWAITS};
    await.labels = put_labels("operation=pay");
    put(LF_RECORD_TASK_TIME, &await, sizeof await, (lf_bytes){0});
    put_service();
    lf_query wall = {LF_MODE_WALL, .label = "operation:pay"};
    assert_has(from_file(wall, LF_FORMAT_FOLDED), "SELECT ? 900\n");
    const char *json = from_file(wall, LF_FORMAT_JSON);
    assert_has(json, "\"line\":0,\"context\":\"query\"");
    assert_has(json, "\"service\":\"shop\",\"host\":\"web-1\",\"liveflame_version\":\"1.2\"");
    assert_has(json, "\"tags\":{\"zone\":\"a\"},\"filters\":{\"label\":\"operation:pay\"}");
    assert_has(from_file((lf_query){LF_MODE_HEAP, .lines = true}, LF_FORMAT_PPROF), F1 " 2 128 ");
    assert_string_equal(from_file((lf_query){.mode = LF_MODE_ALLOC}, LF_FORMAT_FOLDED),
                        "main (app.py:1);f1 (app.py:10) 7040\n");
    assert_has(from_file((lf_query){.label = "operation:x", .mode = LF_MODE_ALLOC}, LF_FORMAT_JSON),
               "\"available\":{\"label\":[\"operation:pay\"]}");
}

static void merged_files_have_the_sum_and_what_they_share(void **state) {
    (void)state;
    lf_whole_profile parts[2];
    rig.status.identity = shop;
    put_service();
    parts[0] = save_and_load((lf_query){.mode = LF_MODE_ALL});
    lf_store_reset(rig.store);
    rig.status.identity.host = "web-2";
    put_work(rig.now, 7, put_stack(3, 11), "operation=ship", 1);
    put_service();
    parts[1] = save_and_load((lf_query){.mode = LF_MODE_ALL});

    lf_whole_profile merged;
    assert_int_equal(lf_merge(parts, 2, &rig.replies, &merged), LF_OK);
    const lf_profile *profile = merged.profile;
    assert_int_equal(profile->tree.stack_count, 4);
    assert_int_equal(profile->to - profile->from, 2 * LF_SECOND);
    lf_weight shipping = 0;
    lf_weights sum = {{0}};
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        const char *operation = lf_sample_operation(profile, sample);
        shipping += operation && !strcmp(operation, "ship") ? sample.weights.of[LF_MODE_CPU] : 0;
        sum.of[LF_MODE_ALLOC] += sample.weights.of[LF_MODE_ALLOC];
        sum.of[LF_MODE_CPU] += sample.weights.of[LF_MODE_CPU];
    }
    assert_int_equal(shipping, 1);
    assert_int_equal(sum.of[LF_MODE_CPU], 108 * MS + 1);
    assert_int_equal(sum.of[LF_MODE_ALLOC], 14080);
    const cJSON *json = json_of(export(&merged, (lf_encoding){0}));
    assert_string_equal(text_at(json, "service"), "shop");
    assert_string_equal(printed_at(json, "host"), "null");
    assert_string_equal(text_at(json, "tags.zone"), "a");
    lf_whole_profile_release(&parts[0]);
    lf_whole_profile_release(&parts[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_profiles_of_go_have_its_types_and_are_cumulative),
        RIG_TEST(exports_say_where_they_came_from_and_their_filters),
        RIG_TEST(otlp_divides_a_sample_among_its_spans),
        RIG_TEST(a_saved_file_answers_as_the_store_does),
        RIG_TEST(merged_files_have_the_sum_and_what_they_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
