#include "pprof_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "bad pprof: %s\n", #condition), abort()))

enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, PERIOD_TYPE = 11 };
enum { MOST_ROWS = 1 << 17, MOST_DEPTH = 1024 };

typedef struct {
    uint64_t number;
    uint64_t value;
    lf_bytes bytes;
} field;

/* The profile's repeated fields, by their number. */
static lf_bytes rows[STRING + 1][MOST_ROWS];
static size_t counts[STRING + 1];

static uint64_t take_varint(lf_bytes *rest) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        CHECK(rest->size && shift < 64);
        unsigned char byte = (unsigned char)*rest->data;
        *rest = (lf_bytes){rest->data + 1, rest->size - 1};
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
}

static field take_field(lf_bytes *rest) {
    uint64_t tag = take_varint(rest);
    field taken = {.number = tag >> 3, .value = take_varint(rest)};
    CHECK((tag & 7) == 0 || ((tag & 7) == 2 && taken.value <= rest->size));
    if (tag & 7) {
        taken.bytes = (lf_bytes){rest->data, taken.value};
        *rest = (lf_bytes){rest->data + taken.value, rest->size - taken.value};
    }
    return taken;
}

static field find(lf_bytes message, uint64_t number) {
    while (message.size) {
        field next = take_field(&message);
        if (next.number == number) {
            return next;
        }
    }
    return (field){0};
}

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
    int64_t periods = (int64_t)take_varint(&values);
    int64_t nanoseconds = (int64_t)take_varint(&values);
    CHECK(!values.size && periods >= 0 && nanoseconds > 0);
    summary->periods += periods;
    summary->nanoseconds += nanoseconds;
    fprintf(out, " %" PRId64 " %" PRId64, periods, nanoseconds);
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
    CHECK(counts[STRING] && !rows[STRING][0].size && counts[SAMPLE_TYPE] == 2);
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
    print_type(out, rows[SAMPLE_TYPE][0]);
    print_type(out, rows[SAMPLE_TYPE][1]);
    print_type(out, find(profile, PERIOD_TYPE).bytes);
    for (size_t i = 0; i < counts[SAMPLE]; i++) {
        print_sample(out, rows[SAMPLE][i], &summary);
    }
    fclose(out);
    summary.text = text;
    return summary;
}
