/* The second half of reading a stack: gives captured frames their names and lines, and puts the
 * context frames among them. For ext/python alone, and for whoever holds the sampler's lock. */
#ifndef LF_PYTHON_RESOLVE_H
#define LF_PYTHON_RESOLVE_H

#include "python/context_frames.h"

/* A resolved stack points into it. It starts as zeros. */
typedef struct {
    lf_stack_frame frames[LF_MAX_DEPTH];
    char text[8 << 10]; /* of its classes and its query */
    lf_class_cache classes;
} lf_resolver;

/* `stack` has no frames yet. False if any turns out to be junk. */
bool lf_resolve_frames(lf_resolver *resolver, const lf_captured_stack *captured, lf_stack *stack);

#endif
