#include "otlp_reader.h"

#include "protobuf_reader.h"

#include <inttypes.h>

enum { MAPPING = 1, LOCATION, FUNCTION, LINK, STRING, ATTRIBUTE, STACK };

static lf_bytes dictionary;

/* The repeated field's element of that index; `number` is 0 if there is none. */
static field element(lf_bytes message, uint64_t number, uint64_t index) {
    while (message.size) {
        field next = take_field(&message);
        if (next.number == number && !index--) {
            return next;
        }
    }
    return (field){0};
}

static lf_bytes entry(uint64_t table, uint64_t index) {
    field found = element(dictionary, table, index);
    CHECK(found.number);
    return found.bytes;
}

static void print(FILE *out, const char *before, lf_bytes text) {
    fprintf(out, "%s%.*s", before, (int)text.size, text.data);
}

static void print_attribute(FILE *out, lf_bytes key, lf_bytes attribute) {
    lf_bytes value = find(attribute, 2).bytes;
    print(out, " ", key);
    if (find(value, 1).number) {
        print(out, "=", find(value, 1).bytes);
    } else {
        fprintf(out, "#%" PRIu64, find(value, 3).value);
    }
}

static void print_attributes(FILE *out, lf_bytes packed) {
    while (packed.size) {
        lf_bytes attribute = entry(ATTRIBUTE, take_varint(&packed));
        print_attribute(out, entry(STRING, find(attribute, 1).value), attribute);
    }
}

/* The leaf comes first in `packed`. */
static void print_stack(FILE *out, lf_bytes packed) {
    uint64_t locations[1024];
    size_t depth = 0;
    while (packed.size) {
        CHECK(depth < sizeof locations / sizeof *locations);
        locations[depth++] = take_varint(&packed);
    }
    while (depth--) {
        lf_bytes line = find(entry(LOCATION, locations[depth]), 3).bytes;
        print(out, "", entry(STRING, find(entry(FUNCTION, find(line, 1).value), 1).value));
        fprintf(out, ":%" PRIu64 "%s", find(line, 2).value, depth ? ";" : "");
    }
}

static void print_sample(FILE *out, lf_bytes sample) {
    print_stack(out, find(entry(STACK, find(sample, 1).value), 1).bytes);
    lf_bytes values = find(sample, 4).bytes;
    fprintf(out, " %" PRIu64, take_varint(&values));
    CHECK(!values.size);
    print_attributes(out, find(sample, 2).bytes);
    lf_bytes link = entry(LINK, find(sample, 3).value);
    CHECK(find(link, 1).bytes.size == 16 && find(link, 2).bytes.size == 8);
    if (find(sample, 3).value) {
        fprintf(out, " link=%d/%d", *find(link, 1).bytes.data, *find(link, 2).bytes.data);
    }
    fputc('\n', out);
}

static void print_profile(FILE *out, lf_bytes profile) {
    print(out, "", entry(STRING, find(find(profile, 1).bytes, 1).value));
    print(out, "/", entry(STRING, find(find(profile, 1).bytes, 2).value));
    CHECK(find(profile, 3).value && find(profile, 5).bytes.size);
    fprintf(out, " every %" PRIu64, find(profile, 6).value);
    print_attributes(out, find(profile, 11).bytes);
    fputc('\n', out);
    while (profile.size) {
        field next = take_field(&profile);
        if (next.number == 2) {
            print_sample(out, next.bytes);
        }
    }
}

const char *read_otlp(lf_bytes request) {
    static char *text;
    free(text);
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    CHECK(out);
    dictionary = find(request, 2).bytes;
    for (int table = MAPPING; table <= STACK; table++) {
        CHECK(table == LINK || !entry(table, 0).size);
    }
    lf_bytes resource_profiles = find(request, 1).bytes;
    fputs("resource", out);
    for (lf_bytes rest = find(resource_profiles, 1).bytes; rest.size;) {
        lf_bytes attribute = take_field(&rest).bytes;
        print_attribute(out, find(attribute, 1).bytes, attribute);
    }
    fputc('\n', out);
    field profile;
    for (int i = 0; (profile = element(find(resource_profiles, 2).bytes, 2, i)).number; i++) {
        print_profile(out, profile.bytes);
    }
    fclose(out);
    return text;
}
