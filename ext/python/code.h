/* Copies what a profile needs of a code object, which may be junk or freed meanwhile.
 * For ext/python alone. Callable anywhere, the signal handler too. */
#ifndef LF_PYTHON_CODE_H
#define LF_PYTHON_CODE_H

#include "python/internals.h"

#include "base/buffer.h"
#include "python/code_role.h"
#include "python/text.h"
#include "python/walk.h"

#if LF_PYTHON >= 11
#define LF_CODE_HEADER_SIZE offsetof(PyCodeObject, co_code_adaptive)
#else
#define LF_CODE_HEADER_SIZE sizeof(PyCodeObject)
#endif

typedef struct lf_code {
    uint32_t id; /* 0, unless it is in the table of known_code.h */
    int32_t first_line;
    int32_t size;           /* of its bytecode */
    int32_t first_reported; /* CPython shows no frame that has not come to this offset */
    uint32_t footprint;     /* bytes that a frame takes in the thread's frame memory, from 3.11 */
    uint32_t table_size;
    uint16_t name_size, file_size;
    uint16_t argument_offset; /* see lf_code_role_argument_offset */
    uint8_t role;             /* an lf_code_role */
    bool is_coroutine;
    bool is_own; /* it starts or stops the profiler */
    bool has_table;
    lf_address address, bytecode, table; /* in the interpreter's memory */
#ifdef Py_GIL_DISABLED
    _Atomic lf_address thread_bytecodes[4]; /* threads' own copies that were found lately */
#endif
    char text[]; /* the name and the file in UTF-8; then the line table, if `has_table` */
} lf_code;

static inline lf_bytes lf_code_name(const lf_code *code) {
    return (lf_bytes){code->text, code->name_size};
}

static inline lf_bytes lf_code_file(const lf_code *code) {
    return (lf_bytes){code->text + code->name_size, code->file_size};
}

/* What the copy takes, as a multiple of 8. */
size_t lf_code_size(const lf_code *code);

/* The most that a copy without its line table takes. */
enum { LF_MAX_CODE_SIZE = 4096 };

/* Working memory, for one caller at a time. */
typedef struct {
    uint8_t bytes[4096];
} lf_code_scratch;

/* False for anything but a code object. */
bool lf_code_read_header(lf_address address, PyCodeObject *header);

/* `code` has room for LF_MAX_CODE_SIZE bytes. False for junk. */
bool lf_code_copy(const PyCodeObject *header, lf_address address, lf_code *code,
                  lf_code_scratch *scratch);

/* Copies of the code objects that known_code.h does not have, each made once. An address can be
 * reused, so they serve one stack, or one block of tasks: set `used` to 0 to forget them. */
typedef struct {
    char *bytes;
    size_t capacity, used;
    lf_code *by_address[64]; /* some of them */
    lf_code_scratch scratch;
} lf_code_copies;

static inline bool lf_code_copies_are_full(const lf_code_copies *copies) {
    return copies->used + LF_MAX_CODE_SIZE > copies->capacity;
}

/* Finds or makes the copy. NULL for junk, or without room. */
lf_code *lf_code_copies_get(lf_code_copies *copies, lf_address address);

/* Adds the line table to a copy that has room for `table_size` more bytes. */
bool lf_code_copy_table(lf_code *code);

/* Of the frame's instruction, in bytes. It lies outside the code if the frame is junk. `code` may
 * be NULL; it saves system calls on the free-threaded builds. */
int32_t lf_code_offset(const lf_walked_frame *frame, lf_code *code);

typedef struct {
    int32_t number;         /* or 0 */
    bool has_read_bytecode; /* so it holds only if the code object is still alive */
} lf_instruction_line;

lf_instruction_line lf_code_line(const lf_code *code, int32_t offset, lf_code_scratch *scratch);

#endif
