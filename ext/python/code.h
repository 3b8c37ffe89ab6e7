/* The second half of reading a stack: from code objects to names and lines, for a block of frames
 * with three system calls. For ext/python alone. */
#ifndef LF_PYTHON_CODE_H
#define LF_PYTHON_CODE_H

#include "python/internals.h"

#include "python/stack.h"
#include "python/text.h"
#include "python/walk.h"

#if LF_PYTHON >= 11
#define LF_CODE_HEADER_SIZE offsetof(PyCodeObject, co_code_adaptive)
#else
#define LF_CODE_HEADER_SIZE sizeof(PyCodeObject)
#endif

enum { LF_CODE_BLOCK = 64, LF_KNOWN_STRINGS = 256 };

typedef struct {
    lf_stack_frame frame;
    bool started; /* false while the frame is being set up; CPython shows no such frame */
    bool named;   /* false if there was no room for its text */
    bool is_coroutine;
    int64_t offset;   /* of its instruction */
    size_t footprint; /* bytes that it takes in the thread's frame memory, from 3.11 */
} lf_described_frame;

/* What is known of one code object between the system calls. */
typedef struct {
    lf_address name_object, file_object, table_object;
    lf_py_text name, file;
    size_t table_size;
    size_t file_from; /* the first that has this file, which alone reads it */
    lf_stack_text kept_file;
    bool has_file;
} lf_code_parts;

typedef struct {
    lf_described_frame described[LF_CODE_BLOCK];
    char text[UINT16_MAX];
    size_t text_size;

    /* The strings that are in `text` already. Only valid within one stack. */
    struct {
        lf_address object;
        lf_stack_text text;
    } known[LF_KNOWN_STRINGS];

    /* A piece costs about 0.1 us, so each code object and file is read once. */
    uint8_t code_of[LF_CODE_BLOCK]; /* each frame's index in `parts` */
    lf_code_parts parts[LF_CODE_BLOCK];
    struct iovec pieces[LF_CODE_BLOCK * 3];
    _Alignas(16) uint8_t scratch[LF_CODE_BLOCK * 384];
    uint8_t spare[4096];
} lf_code_reader;

/* Empties the text, for another stack. */
void lf_code_begin(lf_code_reader *reader);

/* Fills `described` for up to LF_CODE_BLOCK frames of `walk`. False if any of them is junk. */
bool lf_code_describe(lf_code_reader *reader, const lf_walk *walk, size_t first, size_t count);

#endif
