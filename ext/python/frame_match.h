/* Recognises a library's frame by the ends of its names, which leave out its class and where the
 * library is installed. Callable anywhere. */
#ifndef LF_PYTHON_FRAME_MATCH_H
#define LF_PYTHON_FRAME_MATCH_H

#include "python/stack.h"

#include <string.h>

static inline bool lf_name_ends_with(lf_bytes name, const char *end) {
    size_t size = strlen(end);
    return !size || (name.size >= size && !memcmp(name.data + name.size - size, end, size));
}

/* An empty `function` matches any. Accepts NULL. */
static inline bool lf_frame_is(const lf_stack_frame *frame, const char *file,
                               const char *function) {
    return frame && lf_name_ends_with(frame->name, function) &&
           lf_name_ends_with(frame->file, file);
}

/* The innermost Python frame but for `skipped` others; or NULL. */
static inline const lf_stack_frame *lf_stack_python_frame(const lf_stack *stack, size_t skipped) {
    for (size_t i = 0; i < stack->depth; i++) {
        if (!stack->frames[i].marker && stack->frames[i].first_line >= 0 && !skipped--) {
            return &stack->frames[i];
        }
    }
    return NULL;
}

#endif
