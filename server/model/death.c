#include "model/death.h"

/* Frames are packed outermost first, and end where `frames` does. Each is this, then its function,
 * then its file. */
typedef struct {
    int32_t first_line;
    int32_t line;
    uint16_t function_size;
    uint16_t file_size;
} frame_head;

void lf_held_stack_fill(lf_held_stack *held, const lf_stack_tree *tree, uint32_t stack) {
    *held = (lf_held_stack){.bytes = tree->stacks[stack].weight};
    for (; stack != LF_NONE; stack = tree->stacks[stack].parent) {
        const lf_frame *frame = &tree->frames[tree->stacks[stack].frame];
        frame_head head = {frame->first_line, frame->line,
                           (uint16_t)strnlen(frame->function, LF_MAX_TEXT),
                           (uint16_t)strnlen(frame->file, LF_MAX_TEXT)};
        size_t size = held->size + sizeof head + head.function_size + head.file_size;
        if (size > sizeof held->frames) {
            return;
        }
        held->size = (uint32_t)size;
        char *at = mempcpy(held->frames + sizeof held->frames - size, &head, sizeof head);
        memcpy(mempcpy(at, frame->function, head.function_size), frame->file, head.file_size);
    }
}

uint32_t lf_held_stack_intern(const lf_held_stack *held, lf_stacks *stacks) {
    size_t size = held->size <= sizeof held->frames ? held->size : 0;
    lf_bytes rest = {held->frames + sizeof held->frames - size, size};
    uint32_t stack = LF_NONE;
    frame_head head;
    while (lf_take(&rest, &head, sizeof head)) {
        lf_bytes name;
        lf_bytes file;
        if (!lf_bytes_split(&rest, head.function_size, 1, &name) ||
            !lf_bytes_split(&rest, head.file_size, 1, &file)) {
            return LF_NONE;
        }
        uint32_t function = lf_stacks_function(stacks, name, file, head.first_line);
        stack = function == LF_NONE ? LF_NONE : lf_stacks_call(stacks, stack, function, head.line);
        if (stack == LF_NONE) {
            return LF_NONE;
        }
    }
    return stack;
}
