#include "python/code.h"

#include "base/hash.h"
#include "model/notebook_cells.h"
#include "python/lines.h"

#include <opcode.h>

enum {
    MAX_NAME = 256,       /* characters; the start is kept */
    MAX_FILE = 512,       /* characters; the end is kept */
    MAX_TABLE = 16 << 20, /* a larger line table gives unknown lines */
    MAX_CHARACTER = 4,    /* bytes, in a string or in UTF-8 */
    UNIT = 2,             /* bytes of an instruction */
    TABLE_PIECE = 1024,   /* bytes of a line table that are fetched at a time */
};

_Static_assert((MAX_NAME + MAX_FILE) * MAX_CHARACTER + sizeof(lf_code) + 8 <= LF_MAX_CODE_SIZE &&
                   (size_t)(MAX_NAME + MAX_FILE) * MAX_CHARACTER <= sizeof(lf_code_scratch),
               "the longest names fit");

static const char PROFILER_CODE[] = "/liveflame/_boot/";

#if LF_PYTHON >= 11
#define NAME co_qualname
#define LOCALS co_localsplusnames
#define TABLE co_linetable
#define TABLE_FORMAT LF_LINES_LOCATIONS
#elif LF_PYTHON == 10
#define NAME co_name
#define LOCALS co_varnames
#define TABLE co_linetable
#define TABLE_FORMAT LF_LINES_LINETABLE
#else
#define NAME co_name
#define LOCALS co_varnames
#define TABLE co_lnotab
#define TABLE_FORMAT LF_LINES_LNOTAB
#endif

size_t lf_code_size(const lf_code *code) {
    size_t text_size = (size_t)code->name_size + code->file_size;
    return (sizeof *code + text_size + (code->has_table ? code->table_size : 0) + 7) & ~(size_t)7;
}

bool lf_code_read_header(lf_address address, PyCodeObject *header) {
    return lf_read(header, address, LF_CODE_HEADER_SIZE) && lf_py_is(header, &PyCode_Type);
}

static void copy_numbers(const PyCodeObject *header, lf_address address, lf_code *code) {
    *code = (lf_code){
        .address = address,
        .first_line = header->co_firstlineno,
        .is_coroutine = header->co_flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE),
        .table = LF_FIELD((lf_address)header->TABLE, PyBytesObject, ob_sval),
    };
#if LF_PYTHON >= 11
    code->bytecode = address + LF_CODE_HEADER_SIZE;
    code->size = (int32_t)((uint32_t)header->ob_base.ob_size * UNIT);
    code->first_reported = (int32_t)((uint32_t)header->_co_firsttraceable * UNIT);
#if LF_PYTHON >= 12
    size_t words = (size_t)header->co_framesize;
#else
    size_t words =
        (size_t)header->co_nlocalsplus + (size_t)header->co_stacksize + FRAME_SPECIALS_SIZE;
#endif
    code->footprint = (uint32_t)(words * sizeof(PyObject *));
#else
    code->bytecode = LF_FIELD((lf_address)header->co_code, PyBytesObject, ob_sval);
    code->size = INT32_MAX;
    code->first_reported = INT32_MIN;
#endif
}

bool lf_code_copy(const PyCodeObject *header, lf_address address, lf_code *code,
                  lf_code_scratch *scratch) {
    struct {
        PyASCIIObject name, file;
        PyVarObject table;
        lf_address first_argument;
    } starts = {0};
    lf_address name_object = (lf_address)header->NAME;
    lf_address file_object = (lf_address)header->co_filename;
    struct iovec pieces[] = {lf_piece(name_object, sizeof starts.name),
                             lf_piece(file_object, sizeof starts.file),
                             lf_piece((lf_address)header->TABLE, sizeof starts.table),
                             lf_piece(LF_FIELD((lf_address)header->LOCALS, PyTupleObject, ob_item),
                                      sizeof starts.first_argument)};
    lf_py_text name;
    lf_py_text file;
    if (!lf_gather(&starts, pieces, header->co_argcount > 0 ? 4 : 3) ||
        !lf_py_text_locate(&starts.name, name_object, &name) ||
        !lf_py_text_locate(&starts.file, file_object, &file)) {
        return false;
    }
    name.length = name.length < MAX_NAME ? name.length : MAX_NAME;
    if (file.length > MAX_FILE) {
        file.data += (file.length - MAX_FILE) * file.width;
        file.length = MAX_FILE;
    }
    pieces[0] = lf_piece(name.data, name.length * name.width);
    pieces[1] = lf_piece(file.data, file.length * file.width);
    if (!lf_gather(scratch->bytes, pieces, 2)) {
        return false;
    }
    copy_numbers(header, address, code);
    size_t table_size = (size_t)starts.table.ob_size;
    code->table_size = table_size <= MAX_TABLE ? (uint32_t)table_size : 0;
    code->name_size = (uint16_t)lf_py_text_encode(&name, scratch->bytes, code->text,
                                                  (size_t)MAX_NAME * MAX_CHARACTER);
    char *file_text = code->text + code->name_size;
    code->file_size = (uint16_t)lf_py_text_encode(&file, scratch->bytes + pieces[0].iov_len,
                                                  file_text, (size_t)MAX_FILE * MAX_CHARACTER);
    size_t cell_size = lf_cell_name(lf_code_file(code), file_text);
    code->file_size = cell_size ? (uint16_t)cell_size : code->file_size;
    code->is_own = memmem(file_text, code->file_size, PROFILER_CODE, sizeof PROFILER_CODE - 1);
    char *terminated = memcpy(scratch->bytes, file_text, code->file_size);
    terminated[code->file_size] = '\0';
    code->role = (uint8_t)lf_code_role_of(lf_code_name(code), terminated, starts.first_argument);
    code->argument_offset = lf_code_role_argument_offset(header);
    return true;
}

lf_code *lf_code_copies_get(lf_code_copies *copies, lf_address address) {
    enum { SLOTS = sizeof copies->by_address / sizeof(lf_address), MAX_PROBES = 4 };
    if (!copies->used) {
        memset(copies->by_address, 0, sizeof copies->by_address);
    }
    size_t slot = lf_hash_word(0, address) % SLOTS;
    for (int probes = 0; copies->by_address[slot] && probes <= MAX_PROBES; probes++) {
        if (copies->by_address[slot]->address == address) {
            return copies->by_address[slot];
        }
        slot = (slot + (probes < MAX_PROBES)) % SLOTS;
    }
    PyCodeObject header;
    lf_code *code = (lf_code *)(copies->bytes + copies->used);
    if (lf_code_copies_are_full(copies) || !lf_code_read_header(address, &header) ||
        !lf_code_copy(&header, address, code, &copies->scratch)) {
        return NULL;
    }
    copies->used += lf_code_size(code);
    return copies->by_address[slot] = code;
}

bool lf_code_copy_table(lf_code *code) {
    code->has_table =
        lf_read(code->text + code->name_size + code->file_size, code->table, code->table_size);
    return code->has_table;
}

#if LF_PYTHON >= 14 && defined(Py_GIL_DISABLED)
/* Each thread runs a copy of the bytecode that is its own. */
static lf_address bytecode_of(const lf_walked_frame *frame, lf_code *code) {
    if (!frame->bytecode) {
        return frame->code + LF_CODE_HEADER_SIZE;
    }
    size_t slot = (uint32_t)frame->bytecode % (sizeof code->thread_bytecodes / sizeof(lf_address));
    lf_address found = code ? code->thread_bytecodes[slot] : 0;
    if (found && (lf_address)frame->instruction - found < (lf_address)code->size) {
        return found;
    }
    lf_address copies = LF_READ_FIELD(frame->code, PyCodeObject, co_tlbc);
    found = lf_read_pointer(LF_FIELD(copies, _PyCodeArray, entries) +
                            (size_t)frame->bytecode * sizeof copies);
    if (code) {
        code->thread_bytecodes[slot] = found;
    }
    return found;
}
#else
static lf_address bytecode_of(const lf_walked_frame *frame, const lf_code *code) {
    (void)code;
    return LF_PYTHON >= 11 ? frame->code + LF_CODE_HEADER_SIZE : 0;
}
#endif

int32_t lf_code_offset(const lf_walked_frame *frame, lf_code *code) {
    int64_t offset = (int64_t)((lf_address)frame->instruction - bytecode_of(frame, code));
    return offset == (int32_t)offset ? (int32_t)offset : INT32_MIN;
}

static lf_line line_in_table(const lf_code *code, int64_t offset, lf_code_scratch *scratch) {
    lf_line_table table = {
        .format = TABLE_FORMAT,
        .copied = (const uint8_t *)code->text + code->name_size + code->file_size,
        .copied_size = code->has_table ? code->table_size : 0,
        .rest = code->table,
        .rest_size = code->has_table ? 0 : code->table_size,
        .spare = scratch->bytes,
        .spare_size = TABLE_PIECE,
    };
    return lf_line_of(table, code->first_line, offset);
}

#if LF_PYTHON >= 10 && LF_PYTHON <= 12
/* Where the instruction at `offset` leads; or -1 if it leaves the code. */
static int64_t successor(int opcode, int64_t argument, int64_t offset) {
    switch (opcode) {
#if LF_PYTHON == 10
    case JUMP_ABSOLUTE:
        return argument * UNIT;
#else
#if LF_PYTHON == 11
    case JUMP_BACKWARD_QUICK:
#else
    case INSTRUMENTED_JUMP_BACKWARD:
#endif
    case JUMP_BACKWARD:
    case JUMP_BACKWARD_NO_INTERRUPT:
        return offset + UNIT - argument * UNIT;
#endif
    case JUMP_FORWARD:
        return offset + UNIT + argument * UNIT;
    case RERAISE:
    case RETURN_VALUE:
        return -1;
    default:
        return offset + UNIT;
    }
}

static bool is_extension(int opcode) {
#if LF_PYTHON == 11
    return opcode == EXTENDED_ARG || opcode == EXTENDED_ARG_QUICK;
#else
    return opcode == EXTENDED_ARG;
#endif
}

/* These compilers give no line to a jump that several branches share, such as the one back to the
 * head of a loop. The line before it may never have run, so it gets the line that it leads to. */
static int32_t next_line(const lf_code *code, int64_t offset, lf_code_scratch *scratch) {
    enum { MAX_STEPS = 8 };
    for (int step = 0; step < MAX_STEPS && offset >= UNIT; step++) {
        uint8_t units[2][UNIT]; /* the instruction, after the one before it */
        if (!lf_read(units, code->bytecode + (lf_address)offset - UNIT, sizeof units)) {
            break;
        }
        int argument = (is_extension(units[0][0]) ? units[0][1] << 8 : 0) | units[1][1];
        offset = successor(units[1][0], argument, offset);
        lf_line line = offset < 0 ? (lf_line){0} : line_in_table(code, offset, scratch);
        if (!line.is_inherited) {
            return line.number;
        }
    }
    return 0;
}
#endif

lf_instruction_line lf_code_line(const lf_code *code, int32_t offset, lf_code_scratch *scratch) {
    lf_line line = line_in_table(code, offset, scratch);
#if LF_PYTHON >= 10 && LF_PYTHON <= 12
    int32_t next = line.is_inherited ? next_line(code, offset, scratch) : 0;
    if (next) {
        return (lf_instruction_line){next, true};
    }
#endif
    return (lf_instruction_line){line.number, false};
}
