/* A growing run of bytes under a budget. One thread at a time; not for the signal handler.
 * A failed append sets `failed` and makes later ones do nothing, so a writer checks once. */
#ifndef LF_BASE_BUFFER_H
#define LF_BASE_BUFFER_H

#include "base/budget.h"

#include <stdint.h>
#include <string.h>

/* Borrowed bytes, with no terminator. */
typedef struct {
    const char *data;
    size_t size;
} lf_bytes;

static inline lf_bytes lf_bytes_of(const char *text) {
    return (lf_bytes){text, strlen(text)};
}

/* Moves `count` items of `item_size` bytes from the front of `rest` to `front`. False if `rest` is
 * too short. */
static inline bool lf_bytes_split(lf_bytes *rest, uint64_t count, size_t item_size,
                                  lf_bytes *front) {
    if (count > rest->size / item_size) {
        return false;
    }
    *front = (lf_bytes){rest->data, count * item_size};
    *rest = (lf_bytes){rest->data + front->size, rest->size - front->size};
    return true;
}

/* The next in a run of words that each have their terminator. */
static inline const char *lf_word_after(const char *word) {
    return word + strlen(word) + 1;
}

/* Starts as `{.budget = budget}`. */
typedef struct {
    lf_budget *budget;
    char *data; /* owned */
    size_t size;
    size_t capacity;
    bool failed;
} lf_buffer;

/* Adds `size` undefined bytes and returns them, or NULL. */
void *lf_buffer_extend(lf_buffer *buffer, size_t size);
void lf_buffer_append(lf_buffer *buffer, const void *data, size_t size);
void lf_buffer_text(lf_buffer *buffer, const char *text);
void lf_buffer_integer(lf_buffer *buffer, int64_t value);

/* Cuts the content to `size` bytes and forgets a failure. Keeps the memory. */
void lf_buffer_rewind(lf_buffer *buffer, size_t size);

/* Frees the memory. The buffer is then empty, and usable. */
void lf_buffer_release(lf_buffer *buffer);

#endif
