/* Line tables of all three formats. The integration tests compare with each real interpreter. */
#include "python/lines.h"
#include "unit.h"

/* The answer must not depend on how much of the table was copied beforehand. An inherited
 * line is negative here. */
static int32_t line_of(lf_lines_format format, const char *table, size_t size, int64_t offset) {
    int32_t line = 0;
    for (size_t copied = 0; copied <= size; copied++) {
        uint8_t spare[3];
        lf_line_table split = {
            format, (const uint8_t *)table, copied, (lf_address)table + copied, size - copied,
            spare,  sizeof spare,
        };
        lf_line answer = lf_line_of(split, 100, offset);
        int32_t found = answer.is_inherited ? -answer.number : answer.number;
        assert_true(!copied || found == line);
        line = found;
    }
    return line;
}

#define LINE(format, table, offset) line_of(format, table, sizeof(table) - 1, offset)

TEST(lnotab_gives_the_start_of_each_line) {
    const char table[] = "\x00\x01\x06\x7f\x00\x03\x04\xfe";
    assert_int_equal(LINE(LF_LINES_LNOTAB, table, -1), 100);
    assert_int_equal(LINE(LF_LINES_LNOTAB, table, 4), 101);
    assert_int_equal(LINE(LF_LINES_LNOTAB, table, 6), 231);
    assert_int_equal(LINE(LF_LINES_LNOTAB, table, 5000), 229);
    assert_int_equal(LINE(LF_LINES_LNOTAB, "\x00", 0), 0);
}

TEST(linetable_gives_ranges) {
    const char table[] = "\x04\x01\x02\x80\x00\x7f\x02\xff";
    assert_int_equal(LINE(LF_LINES_LINETABLE, table, 2), 101);
    assert_int_equal(LINE(LF_LINES_LINETABLE, table, 4), -101);
    assert_int_equal(LINE(LF_LINES_LINETABLE, table, 6), 227);
    assert_int_equal(LINE(LF_LINES_LINETABLE, table, 8), 0);
}

TEST(locations_have_five_forms) {
    const char table[] = "\x81\x05"     /* two units on the same line */
                         "\xe0\x04\x09" /* two lines on */
                         "\xf8"         /* no line */
                         "\xe8\x03"     /* one line back */
                         "\xf0\x40\x02\x00\x01\x01" /* 64 lines on */;
    const int32_t lines[] = {100, 100, 102, -102, 101, 165, 0};
    for (int64_t unit = 0; unit < 7; unit++) {
        assert_int_equal(LINE(LF_LINES_LOCATIONS, table, unit * 2), lines[unit]);
    }
}

TEST(junk_locations_give_no_line) {
    assert_int_equal(LINE(LF_LINES_LOCATIONS, "", 0), 0);
    assert_int_equal(LINE(LF_LINES_LOCATIONS, "\x01\x02", 0), 0);
    assert_int_equal(LINE(LF_LINES_LOCATIONS, "\x81\x85", 0), 0);
    assert_int_equal(LINE(LF_LINES_LOCATIONS, "\xe8\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x01", 0), 0);
    assert_int_equal(LINE(LF_LINES_LOCATIONS, "\xe8\x7f\x3f", 0), 0); /* before line 1 */
    assert_int_equal(LINE(LF_LINES_LOCATIONS, "\xf0\x02\x00", 0), 0);
}

TEST(a_table_that_is_gone_gives_no_line) {
    uint8_t spare[16];
    for (lf_lines_format format = LF_LINES_LNOTAB; format <= LF_LINES_LOCATIONS; format++) {
        lf_line_table table = {format, NULL, 0, 64, 1000, spare, sizeof spare};
        assert_int_equal(lf_line_of(table, 100, 2).number, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lnotab_gives_the_start_of_each_line),
        cmocka_unit_test(linetable_gives_ranges),
        cmocka_unit_test(locations_have_five_forms),
        cmocka_unit_test(junk_locations_give_no_line),
        cmocka_unit_test(a_table_that_is_gone_gives_no_line),
    };
    return cmocka_run_group_tests_name("lines", tests, NULL, NULL);
}
