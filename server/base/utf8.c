#include "base/utf8.h"

/* The size of the sequence that starts at `at`, or 0 if it is malformed. Surrogates pass. */
static size_t sequence_size(const unsigned char *at, size_t left) {
    if (at[0] < 0x80) {
        return 1;
    }
    size_t size = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (at[0] < 0xc2 || at[0] > 0xf4 || size > left) {
        return 0;
    }
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
    }
    bool overlong = (at[0] == 0xe0 && at[1] < 0xa0) || (at[0] == 0xf0 && at[1] < 0x90);
    bool beyond_unicode = at[0] == 0xf4 && at[1] > 0x8f;
    return overlong || beyond_unicode ? 0 : size;
}

size_t lf_utf8_clean(char *out, size_t capacity, lf_bytes text) {
    size_t written = 0;
    for (size_t read = 0; read < text.size;) {
        const unsigned char *at = (const unsigned char *)text.data + read;
        size_t size = sequence_size(at, text.size - read);
        bool good = size && at[0] && !(at[0] == 0xed && at[1] >= 0xa0);
        lf_bytes piece = good ? (lf_bytes){text.data + read, size} : lf_bytes_of("\xef\xbf\xbd");
        if (written + piece.size >= capacity) {
            break;
        }
        for (size_t i = 0; i < piece.size; i++) {
            out[written++] = piece.data[i];
        }
        read += size ? size : 1;
    }
    out[written] = '\0';
    return written;
}
