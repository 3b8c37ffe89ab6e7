/* A frame between its capture and its resolving, and the first half of the work on context frames:
 * reading what the frames work on, while they are still there. For ext/python alone.
 * Callable anywhere, the signal handler too, except where noted. */
#ifndef LF_PYTHON_SUBJECTS_H
#define LF_PYTHON_SUBJECTS_H

#include "python/classes.h"
#include "python/stack.h"
#include "python/templates.h"

typedef struct lf_captured_frame {
    const lf_code *code; /* a known one, or one among the stack's `copies` */
    /* What it works on, or 0. For a method, an lf_class_ref; otherwise 1 + the offset of an
     * lf_captured_text in the stack's `texts`. */
    uint64_t subject;
    int32_t offset;
    int32_t line; /* only if the code is not known: its line table may be gone later */
    uint32_t entry;
    bool in_generator, under_gc;
} lf_captured_frame;

static inline bool lf_frame_has_started(const lf_captured_frame *frame) {
    return frame->in_generator || frame->offset >= frame->code->first_reported;
}

static inline bool lf_code_is_method(const lf_code *code) {
    return code->role == LF_CODE_METHOD || code->role == LF_CODE_OWN_METHOD;
}

/* A template's or a module's. */
typedef struct {
    int32_t line;
    uint16_t name_size, file_size;
    char text[];
} lf_captured_text;

/* The innermost frames that are read; and the room for the texts of one stack. */
enum { LF_MAX_SUBJECTS = 128, LF_SUBJECT_TEXT = 6 << 10 };

typedef struct {
    const lf_code *code;
    const lf_walked_frame *walked;
    size_t index;        /* of the frame */
    lf_address argument; /* the first */
    lf_class_ref class;  /* of that, in a method */
} lf_subject;

typedef struct {
    size_t count;
    lf_subject at[LF_MAX_SUBJECTS];
    struct iovec pieces[LF_MAX_SUBJECTS];
    lf_address words[2 * LF_MAX_SUBJECTS];
} lf_subject_list;

/* For one caller at a time. It starts as zeros. */
typedef struct {
    lf_subject_list list;
    lf_template_reader templates;
    _Alignas(8) char texts[LF_SUBJECT_TEXT];
} lf_subject_reader;

/* Needs the GIL; raises nothing. Until then, no frame has a subject. */
void lf_subjects_prepare(void);

/* Sets the subjects of the walk's frames. Returns their texts, which last until the next call. */
lf_bytes lf_subjects_read(lf_subject_reader *reader, const lf_walk *walk, lf_captured_frame *frames,
                          size_t count, lf_code_scratch *scratch);

/* A running task is known only by its outermost frame. If that is a wrapper of ours, which no stack
 * shows, this gives the coroutine that it wraps instead, in `spare`. */
lf_frame_run lf_frame_run_unwrap(lf_frame_run run, lf_walked_frame *spare);

#endif
