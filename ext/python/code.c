#include "python/code.h"

#include "base/hash.h"
#include "python/lines.h"

enum {
    MAX_NAME = 256,       /* characters; the start is kept */
    MAX_FILE = 512,       /* characters; the end is kept */
    TABLE_START = 1024,   /* bytes of a line table that are copied along with the names */
    MAX_TABLE = 16 << 20, /* a larger line table gives unknown lines */
    MAX_UTF8_CHARACTER = 4,
    MAX_PROBES = 16,
};

/* As one gather lays them out. */
typedef struct {
    PyASCIIObject name;
    PyVarObject table;
    PyASCIIObject file;
} headers;

_Static_assert(LF_CODE_BLOCK *LF_CODE_HEADER_SIZE <= sizeof(((lf_code_reader *)0)->scratch),
               "a block of code objects fits");

#if LF_PYTHON >= 11
#define TABLE_FORMAT LF_LINES_LOCATIONS

static lf_address bytecode_of(const PyCodeObject *code, const lf_walked_frame *frame) {
#if LF_PYTHON >= 14 && defined(Py_GIL_DISABLED)
    if (frame->bytecode) {
        lf_address copies = LF_FIELD((lf_address)code->co_tlbc, _PyCodeArray, entries);
        return lf_read_pointer(copies + (size_t)frame->bytecode * sizeof copies);
    }
#endif
    (void)code;
    return frame->code + LF_CODE_HEADER_SIZE;
}

static bool take_position(const PyCodeObject *code, const lf_walked_frame *frame,
                          lf_code_parts *parts, lf_described_frame *described) {
    const int64_t unit = 2;
    parts->name_object = (lf_address)code->co_qualname;
    parts->table_object = (lf_address)code->co_linetable;
    described->offset = (int64_t)((lf_address)frame->instruction - bytecode_of(code, frame));
    described->started =
        frame->in_generator || described->offset >= code->_co_firsttraceable * unit;
#if LF_PYTHON >= 12
    size_t words = (size_t)code->co_framesize;
#else
    size_t words = (size_t)code->co_nlocalsplus + (size_t)code->co_stacksize + FRAME_SPECIALS_SIZE;
#endif
    described->footprint = words * sizeof(PyObject *);
    /* An instruction outside the code belongs to a frame that has been here before. */
    return described->offset >= -unit && described->offset / unit < code->ob_base.ob_size;
}
#else
#define TABLE_FORMAT (LF_PYTHON == 10 ? LF_LINES_LINETABLE : LF_LINES_LNOTAB)

static bool take_position(const PyCodeObject *code, const lf_walked_frame *frame,
                          lf_code_parts *parts, lf_described_frame *described) {
    parts->name_object = (lf_address)code->co_name;
#if LF_PYTHON == 10
    parts->table_object = (lf_address)code->co_linetable;
#else
    parts->table_object = (lf_address)code->co_lnotab;
#endif
    described->offset = frame->instruction;
    described->started = true;
    return true;
}
#endif

/* Finds the frames' distinct code objects. Returns their number. */
static size_t list_code(lf_code_reader *reader, const lf_walk *walk, size_t first, size_t count) {
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        struct iovec piece = lf_piece(lf_walk_frame(walk, first + i)->code, LF_CODE_HEADER_SIZE);
        size_t known = 0;
        while (known < distinct && reader->pieces[known].iov_base != piece.iov_base) {
            known++;
        }
        reader->pieces[known] = piece;
        reader->code_of[i] = (uint8_t)known;
        distinct += known == distinct;
    }
    return distinct;
}

static bool read_code(lf_code_reader *reader, const lf_walk *walk, size_t first, size_t count,
                      size_t distinct) {
    if (!lf_gather(reader->scratch, reader->pieces, distinct)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        size_t index = reader->code_of[i];
        lf_code_parts *parts = &reader->parts[index];
        PyCodeObject code;
        memcpy(&code, reader->scratch + index * LF_CODE_HEADER_SIZE, LF_CODE_HEADER_SIZE);
        reader->described[i] = (lf_described_frame){
            .frame.first_line = code.co_firstlineno,
            .is_coroutine = code.co_flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE),
        };
        parts->file_object = (lf_address)code.co_filename;
        if (!lf_py_is(&code, &PyCode_Type) ||
            !take_position(&code, lf_walk_frame(walk, first + i), parts, &reader->described[i])) {
            return false;
        }
    }
    return true;
}

static bool is_new_file(const lf_code_reader *reader, size_t index) {
    return reader->parts[index].file_from == index;
}

static bool locate_file(lf_code_parts *parts, const PyASCIIObject *header) {
    if (!lf_py_text_locate(header, parts->file_object, &parts->file)) {
        return false;
    }
    if (parts->file.length > MAX_FILE) {
        parts->file.data += (parts->file.length - MAX_FILE) * parts->file.width;
        parts->file.length = MAX_FILE;
    }
    return true;
}

/* The starts of each code object's name and line table, and of its file unless that is an earlier
 * one's. */
static bool read_headers(lf_code_reader *reader, size_t distinct) {
    struct iovec *piece = reader->pieces;
    for (size_t i = 0; i < distinct; i++) {
        lf_code_parts *parts = &reader->parts[i];
        parts->file_from = 0;
        while (reader->parts[parts->file_from].file_object != parts->file_object) {
            parts->file_from++;
        }
        *piece++ = lf_piece(parts->name_object, sizeof(PyASCIIObject));
        *piece++ = lf_piece(parts->table_object, sizeof(PyVarObject));
        if (is_new_file(reader, i)) {
            *piece++ = lf_piece(parts->file_object, sizeof(PyASCIIObject));
        }
    }
    if (!lf_gather(reader->scratch, reader->pieces, (size_t)(piece - reader->pieces))) {
        return false;
    }
    const uint8_t *copy = reader->scratch;
    for (size_t i = 0; i < distinct; i++) {
        lf_code_parts *parts = &reader->parts[i];
        headers found;
        size_t size = is_new_file(reader, i) ? sizeof found : offsetof(headers, file);
        memcpy(&found, copy, size);
        copy += size;
        if (!lf_py_text_locate(&found.name, parts->name_object, &parts->name) ||
            (is_new_file(reader, i) && !locate_file(parts, &found.file))) {
            return false;
        }
        parts->name.length = parts->name.length < MAX_NAME ? parts->name.length : MAX_NAME;
        parts->table_size = (size_t)found.table.ob_size;
    }
    return true;
}

/* The string's own slot, or a free one; or, when those nearby are all taken, one to overwrite.
 * Without the probes, two strings of a recursion could push each other out and fill the text. */
static size_t slot_for(const lf_code_reader *reader, lf_address object) {
    size_t slot = lf_hash_word(0, object) % LF_KNOWN_STRINGS;
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        if (reader->known[slot].object == object || !reader->known[slot].object) {
            break;
        }
        slot = (slot + 1) % LF_KNOWN_STRINGS;
    }
    return slot;
}

static bool keep_text(lf_code_reader *reader, lf_address object, const lf_py_text *text,
                      const uint8_t *characters, lf_stack_text *kept) {
    size_t slot = slot_for(reader, object);
    if (reader->known[slot].object != object) {
        size_t room = sizeof reader->text - reader->text_size;
        if (room < text->length * (text->ascii ? 1 : MAX_UTF8_CHARACTER)) {
            return false;
        }
        size_t size = lf_py_text_encode(text, characters, reader->text + reader->text_size, room);
        reader->known[slot].object = object;
        reader->known[slot].text = (lf_stack_text){(uint16_t)reader->text_size, (uint16_t)size};
        reader->text_size += size;
    }
    *kept = reader->known[slot].text;
    return true;
}

/* Gives the code's names and lines to those of the `count` frames that run it. `pieces` are its
 * three, and `copy` is where they were gathered. Returns their end. */
static const uint8_t *take_contents(lf_code_reader *reader, size_t index, size_t count,
                                    const struct iovec *pieces, const uint8_t *copy) {
    lf_code_parts *parts = &reader->parts[index];
    const uint8_t *file = copy + pieces[0].iov_len;
    lf_line_table table = {
        .format = TABLE_FORMAT,
        .copied = file + pieces[1].iov_len,
        .copied_size = pieces[2].iov_len,
        .rest = (lf_address)pieces[2].iov_base + pieces[2].iov_len,
        .rest_size = parts->table_size - pieces[2].iov_len,
        .spare = reader->spare,
        .spare_size = sizeof reader->spare,
    };
    lf_stack_text name = {0};
    bool has_name = keep_text(reader, parts->name_object, &parts->name, copy, &name);
    if (is_new_file(reader, index)) {
        parts->has_file =
            keep_text(reader, parts->file_object, &parts->file, file, &parts->kept_file);
    }
    const lf_code_parts *filed = &reader->parts[parts->file_from];
    const lf_described_frame *last = NULL;
    for (size_t i = index; i < count; i++) {
        lf_described_frame *described = &reader->described[i];
        lf_stack_frame *frame = &described->frame;
        if (reader->code_of[i] != index) {
            continue;
        }
        if (last && last->offset == described->offset) {
            frame->line = last->frame.line;
        } else if (parts->table_size <= MAX_TABLE) {
            frame->line = lf_line_of(table, frame->first_line, described->offset);
        }
        frame->name = name;
        frame->file = filed->kept_file;
        described->named = has_name && filed->has_file;
        last = described;
    }
    return table.copied + table.copied_size;
}

/* Reads for as many code objects from `first` as the scratch holds. Returns the next one, or 0. */
static size_t read_contents(lf_code_reader *reader, size_t first, size_t distinct, size_t count) {
    size_t end = first;
    for (size_t size = 0; end < distinct; end++) {
        const lf_code_parts *parts = &reader->parts[end];
        struct iovec *pieces = &reader->pieces[(end - first) * 3];
        size_t table_size = parts->table_size > MAX_TABLE ? 0 : parts->table_size;
        pieces[0] = lf_piece(parts->name.data, parts->name.length * parts->name.width);
        pieces[1] = is_new_file(reader, end)
                        ? lf_piece(parts->file.data, parts->file.length * parts->file.width)
                        : lf_piece(parts->name.data, 0);
        pieces[2] = lf_piece(LF_FIELD(parts->table_object, PyBytesObject, ob_sval),
                             table_size < TABLE_START ? table_size : TABLE_START);
        size += pieces[0].iov_len + pieces[1].iov_len + pieces[2].iov_len;
        if (size > sizeof reader->scratch) {
            break;
        }
    }
    if (!lf_gather(reader->scratch, reader->pieces, (end - first) * 3)) {
        return 0;
    }
    const uint8_t *copy = reader->scratch;
    for (size_t i = first; i < end; i++) {
        copy = take_contents(reader, i, count, &reader->pieces[(i - first) * 3], copy);
    }
    return end;
}

void lf_code_begin(lf_code_reader *reader) {
    reader->text_size = 0;
    memset(reader->known, 0, sizeof reader->known);
}

bool lf_code_describe(lf_code_reader *reader, const lf_walk *walk, size_t first, size_t count) {
    size_t distinct = list_code(reader, walk, first, count);
    if (!read_code(reader, walk, first, count, distinct) || !read_headers(reader, distinct)) {
        return false;
    }
    for (size_t next = 0; next < distinct;) {
        next = read_contents(reader, next, distinct, count);
        if (!next) {
            return false;
        }
    }
    return true;
}
