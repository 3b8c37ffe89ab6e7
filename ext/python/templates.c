/*   Django:  node -> token -> lineno,  node -> origin -> template_name, name
 *   Jinja:   frame -> globals -> name, debug_info
 *
 * Following those attributes takes some forty system calls. A memo has the pieces of memory that
 * they led through, which one call copies: while those hold the same bytes, the answer is the same.
 * All threads share the memos with no lock, since one that is torn fails its hash too. */
#include "python/templates.h"

#include "base/hash.h"
#include "python/object.h"

enum { NAME_PIECE, FILE_PIECE, TEXT_PIECES };
enum { SIZE_BITS = 16, WORD = sizeof(lf_address), MAX_DEBUG_INFO = 256 << 10 };
enum { MAX_PIECES = 20, MEMOS = 1024 };

typedef struct {
    uint64_t key;
    uint64_t hash; /* of the rest, and of what the pieces held */
    int32_t line;
    uint16_t count;
    uint8_t widths[TEXT_PIECES]; /* of the characters of the name and the file; 0 for ASCII */
    uint64_t pieces[MAX_PIECES]; /* address << SIZE_BITS | size; the first two are those texts */
} template_memo;

enum { MEMO_WORDS = sizeof(template_memo) / sizeof(uint64_t) };

static _Atomic uint64_t memos[MEMOS][MEMO_WORDS];

/* Makes the memo depend on that piece of memory. */
static void add_piece(template_memo *memo, lf_address address, size_t size) {
    uint64_t piece = address << SIZE_BITS | size;
    for (size_t i = TEXT_PIECES; i < memo->count; i++) {
        if (memo->pieces[i] == piece) {
            return;
        }
    }
    if (memo->count < MAX_PIECES) {
        memo->pieces[memo->count++] = piece;
    }
}

static lf_address attribute(template_memo *memo, lf_address instance, lf_py_name name) {
    if (!instance) {
        return 0;
    }
    lf_py_slot slot = lf_py_attribute_slot(instance, lf_py_keys[name]);
    add_piece(memo, LF_FIELD(instance, PyObject, ob_type), WORD);
    /* The word before a value is its key, and the one before a dict may be the bare values. */
    if (slot.holder) {
        add_piece(memo, slot.holder - WORD, (size_t)2 * WORD);
    }
    if (slot.dict) {
        add_piece(memo, LF_FIELD(slot.dict, PyDictObject, ma_keys), (size_t)2 * WORD);
    }
    if (slot.address) {
        add_piece(memo, slot.address - WORD, (size_t)2 * WORD);
    }
    return slot.value;
}

static bool add_text(template_memo *memo, size_t piece, lf_address string) {
    lf_py_text text;
    if (!lf_py_text_at(string, &text)) {
        return false;
    }
    size_t size = text.length * text.width;
    size_t kept = size < LF_MAX_TEMPLATE_TEXT ? size : LF_MAX_TEMPLATE_TEXT;
    memo->pieces[piece] = (text.data + size - kept) << SIZE_BITS | kept;
    memo->widths[piece] = text.ascii ? 0 : (uint8_t)text.width;
    add_piece(memo, LF_FIELD(string, PyASCIIObject, length), WORD);
    return true;
}

static size_t size_of(const template_memo *memo, size_t piece) {
    return (uint16_t)memo->pieces[piece];
}

/* Leaves the pieces in `scratch`. Returns what the memo's hash should be, or 0. */
static uint64_t copy_pieces(const template_memo *memo, lf_code_scratch *scratch) {
    struct iovec pieces[MAX_PIECES];
    size_t size = 0;
    for (size_t i = 0; i < MAX_PIECES; i++) {
        pieces[i] = lf_piece(memo->pieces[i] >> SIZE_BITS, size_of(memo, i));
        size += size_of(memo, i);
    }
    if (memo->count > MAX_PIECES || size > sizeof scratch->bytes ||
        !lf_gather(scratch->bytes, pieces, memo->count)) {
        return 0;
    }
    uint64_t hash =
        lf_hash_bytes(memo->key, &memo->line, sizeof *memo - offsetof(template_memo, line));
    return lf_hash_bytes(hash, scratch->bytes, size) | 1;
}

static lf_bytes encode(const template_memo *memo, size_t piece, const uint8_t *characters,
                       char *into) {
    unsigned width = memo->widths[piece] ? memo->widths[piece] : 1;
    lf_py_text text = {0, size_of(memo, piece) / width, width, !memo->widths[piece]};
    return (lf_bytes){into, lf_py_text_encode(&text, characters, into, LF_MAX_TEMPLATE_TEXT)};
}

static lf_template_place place_of(lf_template_reader *reader, const template_memo *memo,
                                  const lf_code_scratch *scratch) {
    return (lf_template_place){
        .name = encode(memo, NAME_PIECE, scratch->bytes, reader->name),
        .file = encode(memo, FILE_PIECE, scratch->bytes + size_of(memo, NAME_PIECE), reader->file),
        .line = memo->line,
    };
}

/* Where the key's memo is, of two slots; or else the one to put it in. */
static _Atomic uint64_t *slot_for(uint64_t key) {
    size_t first = lf_hash_word(0, key) % (MEMOS / 2) * 2;
    uint64_t keys_there[] = {memos[first][0], memos[first + 1][0]};
    if (keys_there[0] == key || keys_there[1] == key) {
        return memos[first + (keys_there[1] == key)];
    }
    bool is_second =
        keys_there[0] && (!keys_there[1] || lf_hash_word(key, keys_there[0] ^ keys_there[1]) & 1);
    return memos[first + is_second];
}

/* True, with its pieces in `scratch`, if the key has a memo that holds. Otherwise `memo` is a blank
 * one. A key of 0 has none. */
static bool recall(uint64_t key, template_memo *memo, lf_code_scratch *scratch) {
    const _Atomic uint64_t *slot = slot_for(key);
    uint64_t words[MEMO_WORDS];
    for (size_t i = 0; i < MEMO_WORDS; i++) {
        words[i] = atomic_load_explicit(&slot[i], memory_order_relaxed);
    }
    memcpy(memo, words, sizeof words);
    if (key && memo->key == key && memo->hash && copy_pieces(memo, scratch) == memo->hash) {
        return true;
    }
    *memo = (template_memo){.key = key, .count = TEXT_PIECES};
    return false;
}

/* Stores the memo, and leaves its pieces in `scratch`. False if they cannot be read. */
static bool remember(template_memo *memo, lf_code_scratch *scratch) {
    memo->hash = copy_pieces(memo, scratch);
    _Atomic uint64_t *slot = slot_for(memo->key);
    uint64_t words[MEMO_WORDS];
    memcpy(words, memo, sizeof words);
    for (size_t i = 0; memo->key && memo->hash && i < MEMO_WORDS; i++) {
        atomic_store_explicit(&slot[i], words[i], memory_order_relaxed);
    }
    return memo->hash;
}

static bool may_look_up(lf_template_reader *reader) {
    bool may = reader->lookups_left;
    reader->lookups_left -= may;
    return may;
}

static bool look_up_node(template_memo *memo, lf_address node) {
    lf_address origin = attribute(memo, node, LF_KEY_ORIGIN);
    if (!add_text(memo, FILE_PIECE, attribute(memo, origin, LF_KEY_NAME))) {
        return false;
    }
    add_text(memo, NAME_PIECE, attribute(memo, origin, LF_KEY_TEMPLATE_NAME));
    lf_address line = attribute(memo, attribute(memo, node, LF_KEY_TOKEN), LF_KEY_LINE);
    memo->line = lf_py_small_number(line);
    if (memo->line) {
        add_piece(memo, line + LF_PY_FIRST_DIGIT, sizeof(digit));
    }
    return true;
}

bool lf_template_of_node(lf_template_reader *reader, lf_address node, lf_code_scratch *scratch,
                         lf_template_place *place) {
    template_memo memo;
    if (!recall(node, &memo, scratch) &&
        !(may_look_up(reader) && look_up_node(&memo, node) && remember(&memo, scratch))) {
        return false;
    }
    *place = place_of(reader, &memo, scratch);
    place->name = place->name.size ? place->name : place->file;
    return place->name.size;
}

/* The text is "1=12&2=13": a template's line, and the first line of Python that was made of it. */
static int32_t template_line(lf_py_text info, int32_t python_line, lf_code_scratch *scratch) {
    uint32_t found = 1;
    uint32_t numbers[2] = {0};
    size_t side = 0;
    for (size_t at = 0; at <= info.length; at++) {
        size_t in_scratch = at % sizeof scratch->bytes;
        size_t left = info.length - at;
        if (!in_scratch && !lf_read(scratch->bytes, info.data + at,
                                    left < sizeof scratch->bytes ? left : sizeof scratch->bytes)) {
            return 0;
        }
        uint8_t character = left ? scratch->bytes[in_scratch] : '&';
        if (character == '=') {
            side = 1;
        } else if (character != '&') {
            numbers[side] = numbers[side] * 10 + character - '0';
        } else if (side && numbers[1] <= (uint32_t)python_line) {
            found = numbers[0];
            side = numbers[0] = numbers[1] = 0;
        } else {
            break;
        }
    }
    return found <= INT32_MAX ? (int32_t)found : 0;
}

static bool look_up_frame(template_memo *memo, lf_address frame, int32_t python_line,
                          lf_code_scratch *scratch) {
    lf_address globals = LF_READ_FIELD(frame, lf_raw_frame, f_globals);
    lf_py_text info;
    if (!lf_py_text_at(lf_py_dict_get(globals, lf_py_keys[LF_KEY_DEBUG_INFO]), &info) ||
        !info.ascii || info.length > MAX_DEBUG_INFO) {
        return false;
    }
    memo->line = python_line ? template_line(info, python_line, scratch) : 0;
    add_text(memo, NAME_PIECE, lf_py_dict_get(globals, lf_py_keys[LF_KEY_NAME]));
    return true;
}

bool lf_template_of_frame(lf_template_reader *reader, lf_address frame, const lf_code *code,
                          int32_t offset, lf_code_scratch *scratch, lf_template_place *place) {
    int32_t python_line = lf_code_line(code, offset, scratch).number;
    /* One code object is always of the same template. No node has an odd address. */
    uint64_t key = code->id ? (uint64_t)code->id << 32 | (uint32_t)python_line << 1 | 1 : 0;
    template_memo memo;
    if (!recall(key, &memo, scratch) &&
        !(may_look_up(reader) && look_up_frame(&memo, frame, python_line, scratch) &&
          remember(&memo, scratch))) {
        return false;
    }
    *place = place_of(reader, &memo, scratch);
    /* One from a loader that has no files goes by its name, as Django's does. */
    place->file =
        place->name.size && *lf_code_file(code).data == '<' ? place->name : lf_code_file(code);
    place->name = place->name.size ? place->name : place->file;
    return true;
}
