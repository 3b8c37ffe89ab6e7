#include "pprof_reader.h"

#include "protobuf_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    STRING,
    PERIOD_TYPE = 11,
    COMMENT = 13
};
enum { MOST_ROWS = 1 << 17, MOST_DEPTH = 1024 };

/* The profile's repeated fields, by their number. */
static lf_bytes rows[STRING + 1][MOST_ROWS];
static size_t counts[STRING + 1];

static lf_bytes by_id(int kind, uint64_t id) {
    CHECK(id >= 1 && id <= counts[kind] && find(rows[kind][id - 1], 1).value == id);
    return rows[kind][id - 1];
}

static void print_string(FILE *out, const char *before, lf_bytes message, uint64_t number) {
    uint64_t index = find(message, number).value;
    CHECK(index < counts[STRING]);
    fprintf(out, "%s%.*s", before, (int)rows[STRING][index].size, rows[STRING][index].data);
}

static void print_type(FILE *out, lf_bytes type) {
    print_string(out, "", type, 1);
    print_string(out, "/", type, 2);
    fputc('\n', out);
}

static void print_stack(FILE *out, lf_bytes packed) {
    uint64_t ids[MOST_DEPTH];
    size_t depth = 0;
    while (packed.size) {
        CHECK(depth < MOST_DEPTH);
        ids[depth++] = take_varint(&packed);
    }
    CHECK(depth);
    while (depth--) {
        lf_bytes location = by_id(LOCATION, ids[depth]);
        CHECK(find(by_id(MAPPING, find(location, 2).value), 7).value);
        lf_bytes line = find(location, 4).bytes;
        lf_bytes function = by_id(FUNCTION, find(line, 1).value);
        print_string(out, "", function, 2);
        print_string(out, " ", function, 4);
        fprintf(out, ":%" PRIu64 ":%" PRIu64 "%s", find(function, 5).value, find(line, 2).value,
                depth ? ";" : "");
    }
}

static void print_sample(FILE *out, lf_bytes sample, pprof_summary *summary) {
    print_stack(out, find(sample, 1).bytes);
    lf_bytes values = find(sample, 2).bytes;
    int64_t sum = 0;
    for (size_t i = 0; i < counts[SAMPLE_TYPE]; i++) {
        int64_t value = (int64_t)take_varint(&values);
        CHECK(value >= 0);
        sum |= value;
        summary->periods += i == 0 ? value : 0;
        summary->nanoseconds += i == 1 ? value : 0;
        fprintf(out, " %" PRId64, value);
    }
    CHECK(!values.size && sum);
    while (sample.size) {
        field label = take_field(&sample);
        if (label.number == 3) {
            CHECK(find(label.bytes, 1).value);
            print_string(out, " ", label.bytes, 1);
            if (find(label.bytes, 2).value) {
                print_string(out, "=", label.bytes, 2);
            } else {
                fprintf(out, "#%" PRIu64, find(label.bytes, 3).value);
            }
        }
    }
    fputc('\n', out);
}

static lf_bytes inflate_whole(lf_bytes gzipped) {
    static unsigned char plain[16 << 20];
    z_stream stream = {.next_in = (Bytef *)gzipped.data,
                       .avail_in = (uInt)gzipped.size,
                       .next_out = plain,
                       .avail_out = sizeof plain};
    CHECK(inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK);
    CHECK(inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_in);
    inflateEnd(&stream);
    return (lf_bytes){(const char *)plain, stream.total_out};
}

pprof_summary read_pprof(lf_bytes gzipped) {
    static char *text;
    lf_bytes profile = inflate_whole(gzipped);
    memset(counts, 0, sizeof counts);
    for (lf_bytes rest = profile; rest.size;) {
        field next = take_field(&rest);
        if (next.number <= STRING) {
            CHECK(counts[next.number] < MOST_ROWS);
            rows[next.number][counts[next.number]++] = next.bytes;
        }
    }
    CHECK(counts[STRING] && !rows[STRING][0].size && counts[SAMPLE_TYPE]);
    pprof_summary summary = {
        .size = profile.size,
        .samples = counts[SAMPLE],
        .time = (int64_t)find(profile, 9).value,
        .duration = (int64_t)find(profile, 10).value,
        .period = (int64_t)find(profile, 12).value,
    };
    free(text);
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    CHECK(out);
    for (size_t i = 0; i < counts[SAMPLE_TYPE]; i++) {
        print_type(out, rows[SAMPLE_TYPE][i]);
    }
    print_type(out, find(profile, PERIOD_TYPE).bytes);
    for (size_t i = 0; i < counts[SAMPLE]; i++) {
        print_sample(out, rows[SAMPLE][i], &summary);
    }
    for (lf_bytes rest = profile; rest.size;) {
        field next = take_field(&rest);
        if (next.number == COMMENT) {
            CHECK(next.value < counts[STRING]);
            fprintf(out, "# %.*s\n", (int)rows[STRING][next.value].size,
                    rows[STRING][next.value].data);
        }
    }
    for (size_t i = 0; i < counts[LOCATION]; i++) {
        summary.addresses += find(rows[LOCATION][i], 3).value;
    }
    fclose(out);
    summary.text = text;
    return summary;
}
