#include "model/record.h"

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

bool lf_record_write(lf_buffer *batch, lf_record_kind kind, const void *body, size_t body_size,
                     lf_bytes tail) {
    static const char zeros[8];
    size_t start = batch->size;
    size_t size = body_size + tail.size;
    lf_record_header header = {kind, (uint32_t)size};
    lf_buffer_append(batch, &header, sizeof header);
    lf_buffer_append(batch, body, body_size);
    lf_buffer_append(batch, tail.data, tail.size);
    lf_buffer_append(batch, zeros, padded(size) - size);
    if (batch->failed) {
        lf_buffer_rewind(batch, start);
        return false;
    }
    return true;
}

bool lf_record_read(lf_bytes *rest, lf_record_kind *kind, lf_bytes *content) {
    lf_record_header header;
    if (rest->size < sizeof header) {
        return false;
    }
    memcpy(&header, rest->data, sizeof header);
    size_t whole = sizeof header + padded(header.size);
    if (whole > rest->size) {
        return false;
    }
    *kind = (lf_record_kind)header.kind;
    *content = (lf_bytes){rest->data + sizeof header, header.size};
    *rest = (lf_bytes){rest->data + whole, rest->size - whole};
    return true;
}
