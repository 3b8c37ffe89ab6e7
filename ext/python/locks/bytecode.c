/* What a frame's position in its code says of its locks. */
#include "python/locks/reader.h"

#include <opcode.h>

typedef struct {
    uint8_t operation, argument;
} code_unit;

enum { MAX_UNITS = 2048, MAX_TABLE = 4096 };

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

/* The exception table says how much of the stack the innermost handler keeps. */
size_t lf_frame_block_depth(const lf_frame_copy *frame) {
    uint8_t table[MAX_TABLE];
    lf_address bytes = (lf_address)frame->code.co_exceptiontable;
    size_t size = lf_read_pointer(LF_FIELD(bytes, PyVarObject, ob_size));
    size = size < sizeof table ? size : sizeof table;
    if (!size || !lf_read(table, LF_FIELD(bytes, PyBytesObject, ob_sval), size)) {
        return 0;
    }
    for (table_cursor cursor = {table, table + size}; cursor.next < cursor.end;) {
        size_t start = take_number(&cursor);
        size_t length = take_number(&cursor);
        take_number(&cursor); /* the handler */
        size_t depth = take_number(&cursor) >> 1;
        if (frame->offset / sizeof(code_unit) - start < length) {
            return depth;
        }
    }
    return 0;
}
#else
size_t lf_frame_block_depth(const lf_frame_copy *frame) {
    PyFrameObject raw;
    bool in_block = lf_read(&raw, frame->address, offsetof(PyFrameObject, f_localsplus)) &&
                    raw.f_iblock > 0 && raw.f_iblock <= CO_MAXBLOCKS;
    return in_block ? (size_t)raw.f_blockstack[raw.f_iblock - 1].b_level : 0;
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
int lf_frame_calls_so_far(const lf_frame_copy *frame, lf_lock_name name) {
    code_unit units[MAX_UNITS];
    int number = lf_frame_name(frame, name);
    size_t size = frame->offset < sizeof units ? frame->offset : sizeof units;
    if (number == LF_NOT_NAMED || !lf_read(units, frame->bytecode + frame->offset - size, size)) {
        return 0;
    }
    int calls = 0;
    for (size_t i = 0; i < size / sizeof *units; i++) {
        calls += loads_method(units[i], number);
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
