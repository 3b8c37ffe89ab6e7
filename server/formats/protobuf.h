/* The little of protobuf's wire format that pprof and OTLP need. Callable anywhere.
 *
 * A message is written at a pointer, into room that the caller has reserved. Each function returns
 * the end of what it wrote. */
#ifndef LF_FORMATS_PROTOBUF_H
#define LF_FORMATS_PROTOBUF_H

#include "base/buffer.h"

enum { LF_WIRE_VARINT = 0, LF_WIRE_FIXED64 = 1, LF_WIRE_LENGTH = 2, LF_LONGEST_VARINT = 10 };

static inline char *lf_pb_varint(char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        *at++ = (char)(value | 0x80);
    }
    *at++ = (char)value;
    return at;
}

/* Writes nothing unless it is positive. */
static inline char *lf_pb_number(char *at, unsigned field, int64_t value) {
    return value > 0 ? lf_pb_varint(lf_pb_varint(at, field << 3 | LF_WIRE_VARINT), (uint64_t)value)
                     : at;
}

static inline char *lf_pb_fixed64(char *at, unsigned field, uint64_t value) {
    at = lf_pb_varint(at, field << 3 | LF_WIRE_FIXED64);
    for (int shift = 0; shift < 64; shift += 8) {
        *at++ = (char)(value >> shift);
    }
    return at;
}

/* Leaves one byte for the length, which `lf_pb_end` fills in. */
static inline char *lf_pb_begin(char *at, unsigned field) {
    return lf_pb_varint(at, field << 3 | LF_WIRE_LENGTH) + 1;
}

static inline char *lf_pb_end(char *content, char *at) {
    size_t size = (size_t)(at - content);
    size_t more = 0;
    for (size_t rest = size >> 7; rest; rest >>= 7) {
        more++;
    }
    if (more) {
        memmove(content + more, content, size);
    }
    lf_pb_varint(content - 1, size);
    return at + more;
}

static inline char *lf_pb_bytes(char *at, unsigned field, lf_bytes bytes) {
    at = lf_pb_varint(lf_pb_varint(at, field << 3 | LF_WIRE_LENGTH), bytes.size);
    return bytes.size ? mempcpy(at, bytes.data, bytes.size) : at;
}

/* A message of two numbers. */
static inline char *lf_pb_pair(char *at, unsigned field, unsigned first_field, int64_t first,
                               unsigned second_field, int64_t second) {
    char *content = lf_pb_begin(at, field);
    at = lf_pb_number(lf_pb_number(content, first_field, first), second_field, second);
    return lf_pb_end(content, at);
}

#endif
