/* Reads what frames work on (a class, a template or an import) while they are still there. From
 * that, resolve.c makes the context frames. For ext/python alone.
 * Callable anywhere, the signal handler too, except where noted. */
#ifndef LF_PYTHON_CONTEXT_FRAMES_H
#define LF_PYTHON_CONTEXT_FRAMES_H

#include "python/classes.h"
#include "python/stack.h"
#include "python/templates.h"

/* A frame between its capture and its resolving. */
typedef struct lf_captured_frame {
    const lf_code *code; /* a known one, or one among the stack's `copies` */
    /* What it works on, or 0. For a method, an lf_class_ref; otherwise 1 + the offset of an
     * lf_captured_text in the stack's `texts`. */
    uint64_t context;
    int32_t offset;
    int32_t line; /* only if the code is not known: its line table may be gone later */
    uint32_t entry;
    bool in_generator, under_gc;
} lf_captured_frame;

static inline bool lf_frame_has_started(const lf_captured_frame *frame) {
    return frame->in_generator || frame->offset >= frame->code->first_reported;
}

/* The name and the file of a template, or the name of a module. */
typedef struct {
    int32_t line;
    uint16_t name_size, file_size;
    char text[];
} lf_captured_text;

/* The innermost frames that are read; and the room for the texts of one stack. */
enum { LF_MAX_ARGUMENTS = 128, LF_CAPTURED_TEXT_SIZE = 6 << 10 };

/* The first argument of a frame. */
typedef struct {
    const lf_code *code;
    const lf_walked_frame *walked;
    size_t index; /* of the frame */
    lf_address object;
    lf_class_ref class; /* in a method, this takes the place of `object` */
} lf_argument;

typedef struct {
    size_t count;
    lf_argument at[LF_MAX_ARGUMENTS];
    struct iovec pieces[LF_MAX_ARGUMENTS];
    lf_address words[2 * LF_MAX_ARGUMENTS];
} lf_argument_list;

/* For one caller at a time. It starts as zeros. */
typedef struct {
    lf_argument_list list;
    lf_template_reader templates;
    _Alignas(8) char texts[LF_CAPTURED_TEXT_SIZE];
} lf_context_frames_reader;

/* Needs the GIL; raises nothing. Until then, no frame has a `context`. */
void lf_context_frames_prepare(void);

/* Sets the `context` of each frame. Returns their texts, which last until the next call. */
lf_bytes lf_context_frames_read(lf_context_frames_reader *reader, const lf_walk *walk,
                                lf_captured_frame *frames, size_t count, lf_code_scratch *scratch);

#endif
