/* Reads protobuf's wire format, and aborts at whatever is wrong. */
#ifndef LF_TEST_PROTOBUF_READER_H
#define LF_TEST_PROTOBUF_READER_H

#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "bad protobuf: %s\n", #condition), abort()))

typedef struct {
    uint64_t number;
    uint64_t value;
    lf_bytes bytes;
} field;

static inline uint64_t take_varint(lf_bytes *rest) {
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

static inline field take_field(lf_bytes *rest) {
    uint64_t tag = take_varint(rest);
    field taken = {.number = tag >> 3};
    if ((tag & 7) == 1) {
        CHECK(rest->size >= sizeof taken.value);
        memcpy(&taken.value, rest->data, sizeof taken.value);
        *rest = (lf_bytes){rest->data + sizeof taken.value, rest->size - sizeof taken.value};
        return taken;
    }
    taken.value = take_varint(rest);
    CHECK((tag & 7) == 0 || ((tag & 7) == 2 && taken.value <= rest->size));
    if (tag & 7) {
        taken.bytes = (lf_bytes){rest->data, taken.value};
        *rest = (lf_bytes){rest->data + taken.value, rest->size - taken.value};
    }
    return taken;
}

static inline field find(lf_bytes message, uint64_t number) {
    while (message.size) {
        field next = take_field(&message);
        if (next.number == number) {
            return next;
        }
    }
    return (field){0};
}

#endif
