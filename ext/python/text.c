#include "python/text.h"

static bool is_string(const PyASCIIObject *header) {
    if (lf_py_is(header, &PyUnicode_Type)) {
        return true;
    }
    return LF_READ_FIELD(lf_type_in(header), PyTypeObject, tp_flags) & Py_TPFLAGS_UNICODE_SUBCLASS;
}

bool lf_py_text_locate(const PyASCIIObject *header, lf_address address, lf_py_text *text) {
    unsigned width = header->state.kind;
    bool ascii = header->state.ascii;
    if (!is_string(header) || header->length < 0 || (width != 1 && width != 2 && width != 4) ||
        (ascii && width != 1)) {
        return false;
    }
    lf_address data = address + (ascii ? sizeof(PyASCIIObject) : sizeof(PyCompactUnicodeObject));
    if (!header->state.compact) {
        data = LF_READ_FIELD(address, PyUnicodeObject, data);
    }
    *text = (lf_py_text){data, (size_t)header->length, width, ascii};
    return data != 0;
}

bool lf_py_text_at(lf_address address, lf_py_text *text) {
    PyASCIIObject header;
    return lf_read(&header, address, sizeof header) && lf_py_text_locate(&header, address, text);
}

static uint32_t character_at(const lf_py_text *text, const uint8_t *characters, size_t index) {
    uint16_t narrow = 0;
    uint32_t wide = 0;
    switch (text->width) {
    case 1:
        return characters[index];
    case 2:
        memcpy(&narrow, characters + index * 2, sizeof narrow);
        return narrow;
    default:
        memcpy(&wide, characters + index * 4, sizeof wide);
        return wide > 0x10ffff ? 0xfffd : wide;
    }
}

size_t lf_py_text_encode(const lf_py_text *text, const void *characters, char *into,
                         size_t capacity) {
    if (text->ascii) {
        size_t size = text->length < capacity ? text->length : capacity;
        memcpy(into, characters, size);
        return size;
    }
    static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 0;
    for (size_t i = 0; i < text->length; i++) {
        uint32_t character = character_at(text, characters, i);
        size_t bytes = 1 + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
        if (size + bytes > capacity) {
            break;
        }
        for (size_t at = bytes - 1; at > 0; at--, character >>= 6) {
            into[size + at] = (char)(0x80 | (character & 0x3f));
        }
        into[size] = (char)(lead[bytes] | character);
        size += bytes;
    }
    return size;
}

size_t lf_py_text_read(lf_address address, char *into, size_t capacity) {
    lf_py_text text;
    if (!lf_py_text_at(address, &text)) {
        return 0;
    }
    uint8_t characters[256];
    text.length = Py_MIN(text.length, sizeof characters / text.width);
    return lf_read(characters, text.data, text.length * text.width)
               ? lf_py_text_encode(&text, characters, into, capacity)
               : 0;
}

int lf_py_text_index(lf_address address, const char *const *names) {
    char text[64] = "";
    lf_py_text_read(address, text, sizeof text - 1);
    for (int i = 0; names[i]; i++) {
        if (!strcmp(text, names[i])) {
            return i;
        }
    }
    return -1;
}
