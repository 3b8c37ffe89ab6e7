/* Recognises a library's frame by the ends of its names, which leave out its class and where the
 * library is installed. Callable anywhere. */
#ifndef LF_PYTHON_FRAME_MATCH_H
#define LF_PYTHON_FRAME_MATCH_H

#include "base/buffer.h"

#include <string.h>

static inline bool lf_name_ends_with(lf_bytes name, const char *end) {
    size_t size = strlen(end);
    return name.size >= size && !memcmp(name.data + name.size - size, end, size);
}

#endif
