#include "model/record.h"

#include "model/weights.h"

const char *const lf_marker_names[LF_MARKER_COUNT] = {
    [LF_MARKER_GC] = "[gc]",
    [LF_MARKER_TRUNCATED] = "[truncated]",
    [LF_MARKER_UNSAMPLED] = "[unsampled]",
    [LF_MARKER_OVERFLOW] = LF_OVERFLOW_NAME,
    [LF_MARKER_LIVEFLAME] = "[liveflame]",
};

/* How far another process's clock may be ahead of ours. */
#define MAX_LEAD (2 * LF_SECOND)

_Static_assert(LF_RECORD_KINDS <= 64, "a parsed batch has a bit for each");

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

bool lf_batch_parse(lf_bytes bytes, lf_parsed_batch *batch) {
    lf_record_kind kind;
    lf_bytes content;
    if (!lf_record_read(&bytes, &kind, &content) || kind != LF_RECORD_BEGIN ||
        !lf_take(&content, &batch->begin, sizeof batch->begin)) {
        return false;
    }
    batch->records = (lf_bytes){bytes.data, 0};
    batch->kinds = 0;
    while (lf_record_read(&bytes, &kind, &content) && kind != LF_RECORD_BEGIN) {
        if (kind == LF_RECORD_END) {
            return !bytes.size && lf_take(&content, &batch->end, sizeof batch->end) &&
                   batch->end.time > 0 && batch->end.time < LF_FOREVER;
        }
        batch->records.size = (size_t)(bytes.data - batch->records.data);
        batch->kinds |= kind < LF_RECORD_KINDS ? (uint64_t)1 << kind : 0;
    }
    return false;
}

bool lf_batch_correct_end(lf_parsed_batch *batch, lf_time (*clock)(void)) {
    lf_time now = clock ? clock() : LF_FOREVER;
    bool is_future = batch->end.time > now + MAX_LEAD;
    batch->end.time = is_future ? now : batch->end.time;
    return is_future;
}
