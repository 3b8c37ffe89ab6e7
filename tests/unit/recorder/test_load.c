/* Saved files, read back. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

static cJSON *saved(void) {
    return cJSON_Parse(version_1());
}

static const char *refusal(lf_bytes file, const char *query, unsigned outcome) {
    assert_int_equal(convert_bytes(file, query), outcome);
    return converted;
}

static const char *refusal_of_tree(cJSON *tree, const char *query) {
    char *text = cJSON_PrintUnformatted(tree);
    cJSON_Delete(tree);
    refusal(lf_bytes_of(text), query, LF_BAD_FILE);
    free(text);
    return converted;
}

/* A later release may write more. */
static void assert_covers(const cJSON *written, const cJSON *read) {
    if (!written || (!read->child && !cJSON_Compare(written, read, true)) ||
        (cJSON_IsArray(read) && cJSON_GetArraySize(read) != cJSON_GetArraySize(written))) {
        fail_msg("%s was lost", cJSON_PrintUnformatted(read));
    }
    int index = 0;
    for (const cJSON *item = read->child; item; item = item->next, index++) {
        assert_covers(item->string ? cJSON_GetObjectItemCaseSensitive(written, item->string)
                                   : cJSON_GetArrayItem(written, index),
                      item);
    }
}

static void version_1_comes_back_whole(void **state) {
    (void)state;
    cJSON *before = saved();
    cJSON *after = cJSON_Parse(convert(version_1(), "format=json"));
    assert_covers(after, before);
    assert_has(converted, "\"operation_id\":9007199254740991");
    assert_has(converted, "\"start\":1800000004.000001");
    cJSON_Delete(before);
    cJSON_Delete(after);
}

#define CART "serve (/l/web.py:1);cart (/s/shop/app.py:10)"
#define TOTAL CART ";total (/s/shop/app.py:20)"
#define DUMPS TOTAL ";dumps (/l/web.py:30)"
#define CRC DUMPS ";crc32 (libz.so.1) 500000\n"

static void one_mode_and_the_filters_pick_their_time(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", TOTAL " 1000000\n" DUMPS " 2000000\n" CRC "[unsampled] 500000\n"},
        {"&mode=gil", TOTAL " 1000000\n" DUMPS " 2000000\n"},
        {"&mode=wall&thread=MainThread", TOTAL " 5000000\n" DUMPS " 2000000\n" CRC},
        {"&mode=wall&state=io_wait", TOTAL " 4000000\n"},
        {"&mode=wall&thread=44&lines=true",
         "serve (/l/web.py:5);drain (/s/shop/app.py:41) 10000000\n"},
        {"&mode=tasks", CART " 700\n"},
        {"&mode=tasks&nest=true", CART " 900\n"},
        {"&pid=43", "[unsampled] 500000\n"},
        {"&label=tenant:a:b", CRC},
        {"&label=tenant:a", ""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char query[128];
        snprintf(query, sizeof query, "format=folded%s", cases[i][0]);
        assert_string_equal(convert(version_1(), query), cases[i][1]);
    }
}

static void a_filter_leaves_nothing_of_the_others(void **state) {
    (void)state;
    convert(version_1(), "pid=43");
    assert_has(converted, "deadlock");
    static const char *const others[] = {"MainThread", "GET /cart", "tenant", "dumps", "asyncio"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        assert_lacks(converted, others[i]);
    }
}

static void every_format_is_made(void **state) {
    (void)state;
    assert_has(convert(version_1(), "format=html"), "<p>{\"format\":\"liveflame.profile\"");
    assert_has(convert(version_1(), "format=speedscope"), "file-format-schema.json");
    assert_memory_equal(convert(version_1(), "format=pprof&mode=wall"), "\x1f\x8b", 2);
}

static void a_file_of_one_mode_gives_what_it_has(void **state) {
    (void)state;
    char *file = strdup(convert(version_1(), "mode=tasks&nest=true"));
    assert_string_equal(convert(file, ""), file);
    assert_has(convert(file, "format=text"), "900 us of task time");
    assert_string_equal(convert(file, "format=folded"), CART " 900\n");
    lf_bytes bytes = lf_bytes_of(file);
    assert_has(refusal(bytes, "mode=cpu", LF_BAD_FILE), "holds only nested_tasks time");
    assert_has(refusal(bytes, "format=html", LF_BAD_FILE), "saved with mode=all");
    assert_has(refusal(bytes, "lines=true", LF_BAD_FILE), "is not split by line");
    assert_has(refusal(bytes, "label=a:b", LF_BAD_FILE), "has no states or labels");
    free(file);
}

static void unknown_fields_and_missing_parts_are_passed_over(void **state) {
    (void)state;
    char *expected = strdup(convert(version_1(), "format=folded"));
    cJSON *tree = saved();
    static const char *const added[] = {"later", "samples/0/later", "frames/0/later", "lost/later",
                                        "findings/0/later"};
    for (size_t i = 0; i < sizeof added / sizeof *added; i++) {
        with(tree, added[i], "{\"a\":[1,null]}");
    }
    with(with(tree, "modes/5", "\"memory\""), "samples/0/state", "\"paging\"");
    static const char *const parts[] = {"timeline", "current", "operations", "processes",
                                        "tick_hz"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        with(tree, parts[i], NULL);
    }
    assert_string_equal(convert_tree(tree, "format=folded"), expected);
    assert_has(convert_tree(with(saved(), "findings/0/kind", "\"leak\""), "format=text"), "leak, ");
    free(expected);

    cJSON *edited = with(saved(), "samples/0/state", "\"Running\"");
    char *text = cJSON_PrintUnformatted(edited);
    assert_int_equal(convert_bytes(lf_bytes_of(text), "format=text"), LF_BAD_FILE);
    assert_has(converted, "in samples[0], state must be a word in lower case");
    free(text);
    cJSON_Delete(edited);
}

static void another_kind_of_file_is_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"\xef\xbb\xbf \r\n", "is empty"},
        {"\x1f\x8b\x08", "pprof"},
        {"\x7f"
         "ELF\x02\x01",
         "is a binary file"},
        {"main (app.py:3);work (app.py:9) 20000\n", "is in the folded format"},
        {"[unsampled] 5\r\n", "is in the folded format"},
        {"<!doctype html>", "is a page for a browser"},
        {"import this\n", "is not JSON"},
        {"[1, 2]", "is JSON, but not a liveflame profile"},
        {"{\"threads\": []}", "is JSON, but not a liveflame profile"},
        {"{\"$schema\": \"https://www.speedscope.app/file-format-schema.json\"}", "speedscope's"},
        {"{\"error\": {\"message\": \"give the token\"}}", "an error that was answered: give the"},
        {"{\"format\": \"liveflame.profile\", \"version\": 2}", "version 2, and this liveflame"},
        {"{\"a\": 1}{\"a\": 1}", "more follows the end of its JSON, at byte 8"},
        {"{\"a\": 1, oops}", "it stops being JSON at byte"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_has(refusal(lf_bytes_of(cases[i][0]), "", LF_BAD_FILE), cases[i][1]);
    }
}

static void a_file_that_is_cut_anywhere_says_so(void **state) {
    (void)state;
    for (size_t size = 1; size < strlen(version_1()) - 1; size++) {
        assert_has(refusal((lf_bytes){version_1(), size}, "", LF_BAD_FILE), "cut short");
    }
}

static void damage_is_named_by_its_place(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"samples/2/stack", "8", "in samples[2], stack must be a whole number from 0 to 7"},
        {"samples/1/cpu", "-1", "in samples[1], cpu must be a whole number that is not negative"},
        {"samples/1/wall", "0.5", "in samples[1], wall must be"},
        {"samples/0/labels", "2", "in samples[0], labels must be a whole number from -1 to 1"},
        {"stacks/3", "[3,0]", "in stacks[3], the parent must be a whole number from -1 to 2"},
        {"frames/4/function", "7", "in frames[4], function must be text"},
        {"threads", "[]", "in samples[0], thread must be an index into a list that is empty"},
        {"samples", NULL, "is damaged: samples must be a list"},
        {"to", "1e300", "is damaged: to must be a number of seconds"},
        {"timeline/series/gc", "[1]", "gc must be one shorter than the timeline's edges"},
        {"current/threads/0/stack/1/line", "\"3\"", "in current.threads[0], line must be"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_has(refusal_of_tree(with(saved(), cases[i][0], cases[i][1]), ""), cases[i][2]);
    }
}

static void a_stack_may_be_as_deep_as_the_store_keeps(void **state) {
    (void)state;
    for (int depth = 1024; depth <= 1025; depth++) {
        cJSON *tree = saved();
        for (int i = 7; i < depth + 6; i++) {
            cJSON_AddItemToArray(item_at(tree, "stacks"), cJSON_CreateIntArray((int[]){i, 0}, 2));
        }
        cJSON_SetNumberValue(item_at(tree, "samples/0/stack"), depth + 6);
        if (depth == 1024) {
            assert_has(convert_tree(tree, "format=folded"), "web.py:1) 1000000\n");
        } else {
            assert_has(refusal_of_tree(tree, "format=folded"), "at most 1,024 frames deep");
        }
    }
}

static size_t spoil_each(const cJSON *item, const char *path) {
    static const char *const values[] = {NULL, "-2", "1e18", "1e12", "\"\"", "[0]", "{\"a\":[]}"};
    size_t refused = 0;
    int index = 0;
    for (const cJSON *child = item->child; child && (child->string || index < 2);
         child = child->next, index++) {
        char below[128];
        snprintf(below, sizeof below, "%s%d", path, index);
        if (child->string) {
            snprintf(below, sizeof below, "%s%s", path, child->string);
        }
        for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
            cJSON *tree = with(saved(), below, values[i]);
            char *text = cJSON_PrintUnformatted(tree);
            unsigned outcome = convert_bytes(lf_bytes_of(text), "format=text");
            assert_true(outcome == LF_CONVERTED || outcome == LF_BAD_FILE);
            assert_int_equal(convert_bytes(lf_bytes_of(text), "format=json"), outcome);
            refused += outcome == LF_BAD_FILE;
            free(text);
            cJSON_Delete(tree);
        }
        snprintf(below + strlen(below), sizeof below - strlen(below), "/");
        refused += spoil_each(child, below);
    }
    return refused;
}

static void any_field_may_be_spoilt(void **state) {
    (void)state;
    cJSON *tree = saved();
    assert_true(spoil_each(tree, "") > 1000);
    cJSON_Delete(tree);
}

static void a_lack_of_memory_anywhere_is_told(void **state) {
    (void)state;
    char *expected = strdup(convert(version_1(), "format=text"));
    unsigned outcome = LF_CANNOT_CONVERT;
    for (conversion_memory = 0; outcome == LF_CANNOT_CONVERT; conversion_memory += 48) {
        outcome = convert_bytes(lf_bytes_of(version_1()), "format=text");
    }
    conversion_memory = 1 << 30;
    assert_string_equal(converted, expected);
    free(expected);
}

static void a_comparison_fails_cleanly_wherever_memory_ends(void **state) {
    (void)state;
    const char *content = version_1();
    const lf_saved_file file = {"a", lf_bytes_of(content), &(lf_parameter){"format", "text"}, 1};
    unsigned outcome = LF_CANNOT_CONVERT;
    for (size_t limit = 0; outcome == LF_CANNOT_CONVERT; limit += 48) {
        lf_budget budget;
        lf_budget_init(&budget, limit);
        lf_buffer out = {.budget = &budget};
        outcome = lf_saved_diff((lf_saved_file[]){file, file}, &out);
        lf_buffer_release(&out);
        assert_int_equal(budget.used, 0);
    }
    assert_int_equal(outcome, LF_CONVERTED);
}

static void a_wrong_parameter_is_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"last=5", "unknown parameter"},
        {"format=folded&mode=all", "mode must be"},
        {"nest=true", "nest=true needs mode=tasks"},
        {"label=tenant", "label must be KEY:VALUE"},
        {"mode=tasks&state=running", "state cannot be used with mode=tasks"},
        {"label=:x", "label must be KEY:VALUE"},
        {"thread=", "thread must be"},
        {"format=folded&width=80", "width needs format=text"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_has(refusal(lf_bytes_of(version_1()), cases[i][0], LF_BAD_PARAMETER), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_comes_back_whole),
        cmocka_unit_test(one_mode_and_the_filters_pick_their_time),
        cmocka_unit_test(a_filter_leaves_nothing_of_the_others),
        cmocka_unit_test(every_format_is_made),
        cmocka_unit_test(a_file_of_one_mode_gives_what_it_has),
        cmocka_unit_test(unknown_fields_and_missing_parts_are_passed_over),
        cmocka_unit_test(another_kind_of_file_is_named),
        cmocka_unit_test(a_file_that_is_cut_anywhere_says_so),
        cmocka_unit_test(damage_is_named_by_its_place),
        cmocka_unit_test(a_stack_may_be_as_deep_as_the_store_keeps),
        cmocka_unit_test(any_field_may_be_spoilt),
        cmocka_unit_test(a_lack_of_memory_anywhere_is_told),
        cmocka_unit_test(a_comparison_fails_cleanly_wherever_memory_ends),
        cmocka_unit_test(a_wrong_parameter_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
