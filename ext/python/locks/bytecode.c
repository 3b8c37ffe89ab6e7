/* What a frame's position in its code says of its locks. */
#include "python/locks/reader.h"

#include <opcode.h>

typedef struct {
    uint8_t operation, argument;
} code_unit;

enum { MAX_UNITS = 2048, MAX_TABLE = 4096 };

/* The code that ends at the frame's instruction. Returns its size in bytes. */
static size_t read_code_so_far(const lf_frame_copy *frame, code_unit units[MAX_UNITS]) {
    size_t size = Py_MIN(frame->offset, MAX_UNITS * sizeof *units);
    return lf_read(units, frame->bytecode + frame->offset - size, size) ? size : 0;
}

#if LF_PYTHON >= 11
typedef struct {
    const uint8_t *next, *end;
} table_cursor;

/* Six bits a byte, the highest first. The seventh says that more follow. */
static size_t take_number(table_cursor *cursor) {
    size_t number = 0;
    for (bool more = true; more && cursor->next < cursor->end; cursor->next++) {
        number = number << 6 | (*cursor->next & 63U);
        more = *cursor->next & 64U;
    }
    return number;
}

typedef struct {
    size_t size;
    uint8_t bytes[MAX_TABLE];
} exception_table;

static void read_table(const lf_frame_copy *frame, exception_table *table) {
    lf_address bytes = (lf_address)frame->code.co_exceptiontable;
    size_t size = LF_READ_SIZE(bytes);
    size = size < MAX_TABLE ? size : MAX_TABLE;
    bool is_read = size && lf_read(table->bytes, LF_FIELD(bytes, PyBytesObject, ob_sval), size);
    table->size = is_read ? size : 0;
}

typedef struct {
    size_t offset;
    size_t depth; /* how much of the stack it keeps */
    bool pushes_instruction;
} exception_handler;

/* The innermost one for the instruction at `offset`; all zeros if there is none. */
static exception_handler handler_for(const exception_table *table, size_t offset) {
    for (table_cursor cursor = {table->bytes, table->bytes + table->size};
         cursor.next < cursor.end;) {
        size_t start = take_number(&cursor);
        size_t length = take_number(&cursor);
        size_t target = take_number(&cursor);
        size_t depth = take_number(&cursor);
        if (offset / sizeof(code_unit) - start < length) {
            return (exception_handler){target * sizeof(code_unit), depth >> 1, depth & 1};
        }
    }
    return (exception_handler){0};
}

size_t lf_frame_block_depth(const lf_frame_copy *frame) {
    exception_table table;
    read_table(frame, &table);
    return handler_for(&table, frame->offset).depth;
}

/* A handler's own code lies in the next block outward. That of a `with` statement has the
 * statement's line, and is the last to push the instruction and keep the slot. */
int32_t lf_frame_with_offset(const lf_frame_copy *frame, size_t index) {
    enum { MAX_HANDLERS = 4 * CO_MAXBLOCKS };
    exception_table table;
    read_table(frame, &table);
    int32_t found = -1;
    size_t found_depth = SIZE_MAX;
    exception_handler handler = handler_for(&table, frame->offset);
    for (int i = 0; i < MAX_HANDLERS && handler.depth > index; i++) {
        if (handler.pushes_instruction && handler.depth < found_depth) {
            found = (int32_t)handler.offset;
            found_depth = handler.depth;
        }
        handler = handler_for(&table, handler.offset);
    }
    return found;
}
#else
/* Returns the number of the blocks that the frame is inside. */
static int read_blocks(const lf_frame_copy *frame, PyFrameObject *raw) {
    bool in_block = lf_read(raw, frame->address, offsetof(PyFrameObject, f_localsplus)) &&
                    raw->f_iblock > 0 && raw->f_iblock <= CO_MAXBLOCKS;
    return in_block ? raw->f_iblock : 0;
}

size_t lf_frame_block_depth(const lf_frame_copy *frame) {
    PyFrameObject raw;
    int count = read_blocks(frame, &raw);
    return count ? (size_t)raw.f_blockstack[count - 1].b_level : 0;
}

/* The statement's block is the first to keep the slot, and its SETUP_WITH names the handler. */
int32_t lf_frame_with_offset(const lf_frame_copy *frame, size_t index) {
    const size_t jump_unit = LF_PYTHON == 10 ? sizeof(code_unit) : 1;
    PyFrameObject raw;
    int count = read_blocks(frame, &raw);
    int block = 0;
    while (block < count && (size_t)raw.f_blockstack[block].b_level <= index) {
        block++;
    }
    code_unit units[MAX_UNITS];
    size_t size = block < count ? read_code_so_far(frame, units) : 0;
    for (size_t i = 1; i < size / sizeof *units; i++) {
        size_t offset = frame->offset - size + i * sizeof *units;
        size_t high = units[i - 1].operation == EXTENDED_ARG ? units[i - 1].argument : 0;
        size_t handler = offset + sizeof *units + (high << 8 | units[i].argument) * jump_unit;
        if (units[i].operation == SETUP_WITH &&
            handler == (size_t)raw.f_blockstack[block].b_handler * jump_unit) {
            return (int32_t)offset;
        }
    }
    return -1;
}
#endif

/* The instruction may have been specialised for another kind of lock that came by. */
static bool loads_method(code_unit unit, int name) {
    static const uint8_t forms[] = {
        LOAD_ATTR,
#if LF_PYTHON >= 12
        LOAD_ATTR_INSTANCE_VALUE,
        LOAD_ATTR_METHOD_LAZY_DICT,
        LOAD_ATTR_METHOD_NO_DICT,
        LOAD_ATTR_METHOD_WITH_VALUES,
#else
        LOAD_METHOD,
#endif
#if LF_PYTHON == 11
        LOAD_ATTR_ADAPTIVE,
        LOAD_METHOD_ADAPTIVE,
        LOAD_METHOD_NO_DICT,
        LOAD_METHOD_WITH_DICT,
        LOAD_METHOD_WITH_VALUES,
#endif
    };
    return unit.argument >> (LF_PYTHON >= 12) == name &&
           memchr(forms, unit.operation, sizeof forms);
}

/* Inline caches are taken for instructions too. Hardly any will look like the one in question. */
lf_method_calls lf_frame_calls_so_far(const lf_frame_copy *frame, lf_py_name name) {
    code_unit units[MAX_UNITS];
    int number = lf_frame_name(frame, name);
    size_t size = number == LF_NOT_NAMED ? 0 : read_code_so_far(frame, units);
    lf_method_calls calls = {.last_offset = -1};
    for (size_t i = 0; i < size / sizeof *units; i++) {
        if (loads_method(units[i], number)) {
            calls.count++;
            calls.last_offset = (int32_t)(frame->offset - size + i * sizeof *units);
        }
    }
    return calls;
}

bool lf_frame_is_entering(const lf_frame_copy *frame) {
    code_unit unit;
    lf_address at = frame->bytecode + frame->offset;
#if LF_PYTHON >= 14
    return lf_read(&unit, at - sizeof unit, sizeof unit) && unit.operation == LOAD_SPECIAL;
#elif LF_PYTHON >= 11
    return lf_read(&unit, at, sizeof unit) && unit.operation == BEFORE_WITH;
#else
    return lf_read(&unit, at, sizeof unit) && unit.operation == SETUP_WITH;
#endif
}
