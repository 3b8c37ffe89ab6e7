#include "python/lines.h"

enum { END = -1 };

static int refill(lf_line_table *table) {
    size_t size = table->rest_size < table->spare_size ? table->rest_size : table->spare_size;
    if (!size || !lf_read(table->spare, table->rest, size)) {
        return END;
    }
    table->rest += size;
    table->rest_size -= size;
    table->copied = table->spare + 1;
    table->copied_size = size - 1;
    return table->spare[0];
}

static inline int next_byte(lf_line_table *table) {
    if (!table->copied_size) {
        return refill(table);
    }
    table->copied_size--;
    return *table->copied++;
}

/* Pairs of (bytes to the next line's start, signed change of line). */
static int64_t search_lnotab(lf_line_table *table, int64_t line, int64_t offset) {
    for (int step = next_byte(table); step != END; step = next_byte(table)) {
        int change = next_byte(table);
        if (change == END) {
            return 0;
        }
        offset -= step;
        if (offset < 0) {
            break;
        }
        line += (int8_t)change;
    }
    return table->rest_size && offset >= 0 ? 0 : line;
}

/* Pairs of (bytes covered, signed change of line), where -128 means no line. */
static int64_t search_linetable(lf_line_table *table, int64_t line, int64_t offset,
                                bool *is_inherited) {
    for (;;) {
        int step = next_byte(table);
        int change = next_byte(table);
        if (step == END || change == END) {
            return 0;
        }
        bool has_line = (int8_t)change != INT8_MIN;
        line += has_line ? (int8_t)change : 0;
        offset -= step;
        if (offset < 0) {
            *is_inherited = !has_line;
            return line;
        }
    }
}

/* Only the first byte of an entry has its top bit set. END is negative, so it fails here too. */
static inline bool is_operand(int byte) {
    return (unsigned)byte < 0x80;
}

/* Six bits a byte, lowest first; bit 6 says that more follow. Negative if malformed. */
static int64_t next_number(lf_line_table *table) {
    int64_t number = 0;
    for (int shift = 0; shift < 36; shift += 6) {
        int byte = next_byte(table);
        if (!is_operand(byte)) {
            break;
        }
        number |= (int64_t)(byte & 0x3f) << shift;
        if (!(byte & 0x40)) {
            return number;
        }
    }
    return -1;
}

/* The kinds of entry. Those below SAME_LINE keep the line, and have one byte of columns. */
enum { SAME_LINE = 10, TWO_LINES_ON = 12, NO_COLUMNS = 13, LONG_FORM = 14, NO_LINE = 15 };

/* Consumes an entry's operands, and moves `line` by them. False if they are malformed. */
static inline bool follow_entry(lf_line_table *table, int kind, int64_t *line) {
    if (kind < SAME_LINE) {
        return is_operand(next_byte(table));
    }
    if (kind <= TWO_LINES_ON) {
        *line += kind - SAME_LINE;
        int column = next_byte(table);
        return is_operand(column) && is_operand(next_byte(table));
    }
    if (kind == NO_LINE) {
        return true;
    }
    int64_t change = next_number(table);
    *line += change & 1 ? -(change >> 1) : change >> 1;
    bool whole = change >= 0;
    for (int skipped = 0; whole && kind == LONG_FORM && skipped < 3; skipped++) {
        whole = next_number(table) >= 0;
    }
    return whole;
}

/* An entry starts with 1kkkknnn: its kind, and one less than the two-byte units that it covers. */
static int64_t search_locations(lf_line_table *table, int64_t line, int64_t offset,
                                bool *is_inherited) {
    for (;;) {
        int first = next_byte(table);
        if (first < 0x80) {
            return 0;
        }
        int kind = first >> 3 & 15;
        if (!follow_entry(table, kind, &line)) {
            return 0;
        }
        offset -= (int64_t)((first & 7) + 1) * 2;
        if (offset < 0) {
            *is_inherited = kind == NO_LINE;
            return line;
        }
    }
}

lf_line lf_line_of(lf_line_table table, int32_t first_line, int64_t offset) {
    int64_t line = first_line;
    bool is_inherited = false;
    if (offset >= 0) {
        line = table.format == LF_LINES_LOCATIONS
                   ? search_locations(&table, line, offset, &is_inherited)
               : table.format == LF_LINES_LINETABLE
                   ? search_linetable(&table, line, offset, &is_inherited)
                   : search_lnotab(&table, line, offset);
    }
    return line > 0 && line <= INT32_MAX ? (lf_line){(int32_t)line, is_inherited} : (lf_line){0};
}
