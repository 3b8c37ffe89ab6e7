/* Copies a resolved stack, so that it outlasts the reader's next use. Callable anywhere.
 * With `borrows`, the names of known code are not copied: they last until that memory is reused
 * (python/known_code.h). */
#ifndef LF_SAMPLER_ACCOUNTING_STACK_COPY_H
#define LF_SAMPLER_ACCOUNTING_STACK_COPY_H

#include "python/stack.h"

static inline size_t lf_stack_copy_size(const lf_stack *stack, bool borrows) {
    size_t size = stack->depth * sizeof *stack->frames;
    for (size_t i = 0; i < stack->depth; i++) {
        const lf_stack_frame *frame = &stack->frames[i];
        size += borrows && frame->code_id ? 0 : frame->name.size + frame->file.size;
    }
    return size;
}

/* Moves the text to `at`, and returns its end there. */
static inline char *lf_move_text(lf_bytes *text, char *at) {
    text->data = text->size ? memcpy(at, text->data, text->size) : at;
    return at + text->size;
}

/* `frames` has room for `lf_stack_copy_size` bytes. */
static inline lf_stack lf_stack_copy(const lf_stack *stack, bool borrows, lf_stack_frame *frames) {
    char *text = (char *)(frames + stack->depth);
    for (size_t i = 0; i < stack->depth; i++) {
        frames[i] = stack->frames[i];
        if (!borrows || !frames[i].code_id) {
            text = lf_move_text(&frames[i].file, lf_move_text(&frames[i].name, text));
        }
    }
    lf_stack copy = *stack;
    copy.frames = frames;
    return copy;
}

#endif
