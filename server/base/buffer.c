#include "base/buffer.h"

enum { FIRST_CAPACITY = 256 };

static bool grow(lf_buffer *buffer, size_t needed) {
    size_t roomy = needed < FIRST_CAPACITY ? FIRST_CAPACITY : needed + needed / 2;
    char *data = lf_realloc(buffer->budget, buffer->data, roomy);
    if (!data) {
        return false;
    }
    buffer->data = data;
    buffer->capacity = roomy;
    return true;
}

void *lf_buffer_extend(lf_buffer *buffer, size_t size) {
    size_t needed = buffer->size + size;
    if (buffer->failed || size > SIZE_MAX / 4 ||
        ((needed > buffer->capacity || !buffer->data) && !grow(buffer, needed))) {
        buffer->failed = true;
        return NULL;
    }
    char *added = buffer->data + buffer->size;
    buffer->size = needed;
    return added;
}

void lf_buffer_append(lf_buffer *buffer, const void *data, size_t size) {
    void *added = size ? lf_buffer_extend(buffer, size) : NULL;
    if (added) {
        memcpy(added, data, size);
    }
}

void lf_buffer_text(lf_buffer *buffer, const char *text) {
    lf_buffer_append(buffer, text, strlen(text));
}

void lf_buffer_integer(lf_buffer *buffer, int64_t value) {
    char digits[20];
    size_t at = sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        digits[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (value < 0) {
        digits[--at] = '-';
    }
    lf_buffer_append(buffer, digits + at, sizeof digits - at);
}

void lf_buffer_rewind(lf_buffer *buffer, size_t size) {
    if (size < buffer->size) {
        buffer->size = size;
    }
    buffer->failed = false;
}

void lf_buffer_release(lf_buffer *buffer) {
    lf_free(buffer->budget, buffer->data);
    *buffer = (lf_buffer){.budget = buffer->budget};
}
