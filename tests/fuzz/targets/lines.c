/* A line table in each format: how it is cut into reads must not change the line, and a part that
 * cannot be read must not make one up. Input: the numbers taken below, then the table. */
#include "python/lines.h"
#include "input.h"
#include "memory.h"

enum { TABLE = 0x10000 };

void fuzz(lf_bytes input) {
    int32_t first_line = (int32_t)take_number(&input, 4);
    int64_t offset = (int16_t)take_number(&input, 2);
    size_t spare_size = take_number(&input, 1) + 1;
    size_t copied = take_number(&input, 1) % (input.size ? input.size : 1);
    size_t readable = take_number(&input, 1);
    copied = copied < input.size ? copied : input.size;

    for (lf_lines_format format = LF_LINES_LNOTAB; format <= LF_LINES_LOCATIONS; format++) {
        lf_line_table whole = {
            .format = format, .copied = (const uint8_t *)input.data, .copied_size = input.size};
        int32_t line = lf_line_of(whole, first_line, offset).number;
        REQUIRE(line >= 0);

        lf_line_table cut = {
            .format = format,
            .copied = memcpy(scratch(copied), input.data, copied),
            .copied_size = copied,
            .rest = TABLE + copied,
            .rest_size = input.size - copied,
            .spare = scratch(spare_size),
            .spare_size = spare_size,
        };
        memory_reset(NULL);
        memory_map(TABLE, input.data, readable < input.size ? readable : input.size);
        int32_t partly = lf_line_of(cut, first_line, offset).number;
        REQUIRE(partly == line || partly == 0);
        memory_map(TABLE, input.data, input.size);
        REQUIRE(lf_line_of(cut, first_line, offset).number == line);
    }
}
