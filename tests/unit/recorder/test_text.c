/* The text report. */
#include "base/date.h"
#include "formats/text/glyphs.h"
#include "formats/text/layout.h"
#include "rig.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

static cJSON *saved(void) {
    return cJSON_Parse(version_1());
}

static void the_report_has_its_parts_in_order(void **state) {
    (void)state;
    char *expected = read_sample("version_1.txt");
    assert_string_equal(convert(version_1(), "format=text"), expected);
    free(expected);
}

static void the_mode_ranks_the_lines(void **state) {
    (void)state;
    assert_has(convert(version_1(), "format=text&mode=wall"),
               "line\n    10.0 s      57%  drain (shop/app.py:41), for a lock\n");
    assert_lacks(convert(version_1(), "format=text&mode=tasks"), "Where your lines wait");
}

static void a_thread_is_not_idle_if_it_is_main_or_in_an_operation_or_moves_on(void **state) {
    (void)state;
    static const char *const changes[][2] = {
        {"threads/1/id", "43"},
        {"samples/4/labels", "0"},
        {"samples/4/state", "\"gil_wait\""},
        {"samples/5/wall", "2000000"},
    };
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        convert_tree(with(saved(), changes[i][0], changes[i][1]), "format=text");
        assert_lacks(converted, "Background threads");
        assert_has(converted, "line\n    10.0 s      71%  drain (shop/app.py:41)");
    }
}

static void a_thread_that_is_only_idle_at_times_is_counted(void **state) {
    (void)state;
    static const char *const changes[][2] = {
        {"frames/7/function", "\"Condition.wait\""},
        {"frames/7/file", "\"/usr/lib/python3.11/threading.py\""},
        {"frames/7/module", "\"threading\""},
        {"frames/7/line", "327"},
        {"frames/7/first_line", "295"},
        {"stacks/6", "[-1, 6]"},
        {"stacks/7", "[6, 7]"},
        {"samples/3/stack", "7"},
        {"samples/3/labels", "-1"},
    };
    cJSON *tree = saved();
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        with(tree, changes[i][0], changes[i][1]);
    }
    assert_has(convert_tree(tree, "format=text"), "14.0 s        2  drain (shop/app.py:41)");
}

static void without_own_code_every_line_counts(void **state) {
    (void)state;
    cJSON *tree = with(with(saved(), "findings", NULL), "current", NULL);
    for (int i = 0; i < 8; i++) {
        char path[32];
        snprintf(path, sizeof path, "frames/%d/own", i);
        with(tree, path, "false");
    }
    assert_has(
        convert_tree(tree, "format=text"),
        "Lines by CPU time\n      time    share  line\n    2.50 s      63%  dumps (web.py:31)");
    assert_lacks(converted, "Your");
}

static void a_flood_of_findings_is_one_entry_and_old_ones_are_none(void **state) {
    (void)state;
    cJSON *tree = saved();
    for (int i = 0; i < 300; i++) {
        cJSON *copy = cJSON_Duplicate(item_at(tree, "findings/1"), true);
        cJSON_SetNumberValue(item_at(copy, "start"), i < 100 ? 1700000000 : 1800000002);
        cJSON_AddItemToArray(item_at(tree, "findings"), copy);
    }
    assert_has(convert_tree(tree, "format=text"), "the longest of 201\n");
    assert_lacks(converted, " more");
}

static void an_empty_profile_says_so(void **state) {
    (void)state;
    assert_has(convert_tree(with(saved(), "samples", "[]"), "format=text"),
               "No CPU time was sampled");
}

/* By the C library's own widths. */
static void assert_fits(const char *text, int width) {
    wchar_t character;
    for (int columns = 0, size; *text; text += size) {
        size = mbtowc(&character, text, 4);
        assert_true(size > 0);
        assert_true(character == '\n' || wcwidth(character) > 0);
        columns = character == '\n' ? 0 : columns + wcwidth(character);
        assert_true(columns <= width);
    }
}

static void any_name_fits_any_width_and_steers_nothing(void **state) {
    (void)state;
    static const char *const places[] = {
        "command",       "python",          "frames/2/function",  "frames/1/function",
        "frames/4/file", "findings/0/kind", "findings/0/summary", "operations/0/name",
    };
    static const char *const pieces[] = {
        "\\u001b[2J\\r\\n\\t\\u007f\\u009b\\u202e\\u2066\\u200f\\u061c\\u2028\\ufeff",
        "\\u6f22\\u5b57\\ud83d\\udd25x",
        "w\xff\xc3 ",
    };
    for (size_t piece = 0; piece < sizeof pieces / sizeof *pieces; piece++) {
        for (int width = 40; width < 130; width++) {
            char name[4000] = "\"";
            for (int i = 0; i <= (width * 7) % 50; i++) {
                snprintf(name + strlen(name), sizeof name - strlen(name), "%s", pieces[piece]);
            }
            snprintf(name + strlen(name), sizeof name - strlen(name), "\"");
            cJSON *tree = with(saved(), "samples/0/cpu", width % 2 ? "1e18" : "1000000");
            for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
                with(tree, places[i], name);
            }
            char query[64];
            snprintf(query, sizeof query, "format=text&width=%d", width);
            assert_fits(convert_tree(tree, query), width);
        }
    }
}

static void no_character_is_wider_than_it_is_counted(void **state) {
    (void)state;
    for (wchar_t character = 1; character < 0x40000; character++) {
        char text[8] = "";
        if (wcwidth(character) == 2 && wctomb(text, character) > 0) {
            assert_int_equal(lf_glyph_at(text).columns, 2);
        }
    }
}

static void a_time_has_three_digits_and_a_unit(void **state) {
    (void)state;
    static const struct {
        lf_time time;
        const char *text;
    } cases[] = {
        {0, "0 us"},          {999, "999 us"},         {1000, "1.00 ms"},
        {9996, "10.0 ms"},    {999499, "999 ms"},      {999500, "1.00 s"},
        {61230000, "61.2 s"}, {600000000, "10.0 min"}, {86400000000, "24.0 h"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_string_equal(lf_figure_of_time(cases[i].time).text, cases[i].text);
    }
    assert_string_equal(lf_figure_of_weight(LF_MODE_ALLOC_OBJECTS, 1090).text, "1090");
}

static void dates_are_the_c_librarys(void **state) {
    (void)state;
    for (time_t seconds = 0; seconds < 14000000000; seconds += 86400 - 7) {
        struct tm fields;
        char expected[32];
        strftime(expected, sizeof expected, "%F %T UTC", gmtime_r(&seconds, &fields));
        assert_string_equal(lf_figure_of_date(seconds * LF_SECOND).text, expected);
        assert_int_equal(lf_date_seconds(lf_date_of(seconds)), seconds);
    }
}

int main(void) {
    if (!setlocale(LC_CTYPE, "C.UTF-8")) {
        fprintf(stderr, "these tests need the locale C.UTF-8\n");
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_has_its_parts_in_order),
        cmocka_unit_test(the_mode_ranks_the_lines),
        cmocka_unit_test(a_thread_is_not_idle_if_it_is_main_or_in_an_operation_or_moves_on),
        cmocka_unit_test(a_thread_that_is_only_idle_at_times_is_counted),
        cmocka_unit_test(without_own_code_every_line_counts),
        cmocka_unit_test(a_flood_of_findings_is_one_entry_and_old_ones_are_none),
        cmocka_unit_test(an_empty_profile_says_so),
        cmocka_unit_test(any_name_fits_any_width_and_steers_nothing),
        cmocka_unit_test(no_character_is_wider_than_it_is_counted),
        cmocka_unit_test(a_time_has_three_digits_and_a_unit),
        cmocka_unit_test(dates_are_the_c_librarys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
