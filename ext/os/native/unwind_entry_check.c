#include "os/native/unwind_entry_check.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_REGISTER = 127, MAX_NESTING = 16, MAX_EXPRESSION = 32 };

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool bad;
    int nesting;
} reader;

/* What an FDE's layout depends on. */
typedef struct {
    bool augmented;
    size_t address_size;
} format;

static void skip(reader *r, uint64_t size) {
    r->bad = r->bad || size > (size_t)(r->end - r->at);
    r->at = r->bad ? r->end : r->at + size;
}

static uint8_t take_byte(reader *r) {
    skip(r, 1);
    return r->bad ? 0 : r->at[-1];
}

static uint64_t take_number(reader *r) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = take_byte(r);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
    r->bad = true;
    return 0;
}

/* Takes an encoding, and returns the size of an address in it. */
static size_t take_encoding(reader *r) {
    uint8_t encoding = take_byte(r);
    uint8_t width = encoding & 7;
    r->bad = r->bad || (encoding & 0x70) > DW_EH_PE_pcrel ||
             (width != DW_EH_PE_absptr && width != DW_EH_PE_udata4 && width != DW_EH_PE_udata8);
    return width == DW_EH_PE_udata4 ? 4 : 8;
}

/* r is a register, n a number, e an expression, and a digit that many bytes. */
static const char *const operands[0x40] = {
    [DW_CFA_nop] = "",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "e",
    [DW_CFA_expression] = "re",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "re",
    [DW_CFA_GNU_window_save] = "",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

static void take_instructions(reader *r) {
    while (r->at < r->end && !r->bad) {
        uint8_t op = take_byte(r);
        const char *kind = op < 0x40 ? operands[op] : (op & 0xc0) == DW_CFA_offset ? "n" : "";
        r->nesting += (op == DW_CFA_remember_state) - (op == DW_CFA_restore_state);
        r->bad = !kind || r->nesting < 0 || r->nesting > MAX_NESTING;
        for (; !r->bad && *kind; kind++) {
            uint64_t value = *kind > '9' ? take_number(r) : (uint64_t)(*kind - '0');
            r->bad = r->bad || (*kind == 'r' && value > MAX_REGISTER) ||
                     (*kind == 'e' && value > MAX_EXPRESSION);
            skip(r, *kind == 'e' || *kind <= '9' ? value : 0);
        }
    }
}

static void take_augmentation(reader *r, const char *letters, format *layout) {
    uint64_t size = take_number(r);
    reader data = *r;
    skip(r, size);
    for (; *letters && !data.bad; letters++) {
        if (*letters == 'R') {
            layout->address_size = take_encoding(&data);
        } else if (*letters == 'P') {
            skip(&data, take_encoding(&data));
        } else if (*letters == 'L') {
            skip(&data, 1);
        } else {
            /* libdw stops at a letter that it does not know, and would miss a later R. */
            data.bad = *letters != 'S' && strchr(letters, 'R');
        }
    }
    r->bad = r->bad || data.bad || data.at > r->at;
}

static format take_cie(reader *r) {
    uint8_t version = take_byte(r);
    const char *letters = (const char *)r->at;
    while (take_byte(r)) {
    }
    format layout = {.augmented = !r->bad && letters[0] == 'z', .address_size = 8};
    r->bad = r->bad || (letters[0] && !layout.augmented) || version < 1 || version > 4;
    if (version == 4) {
        uint8_t address_size = take_byte(r);
        r->bad = take_byte(r) || address_size != 8 || r->bad;
    }
    take_number(r); /* the alignments of code and data */
    take_number(r);
    uint64_t link = version == 1 ? take_byte(r) : take_number(r);
    r->bad = r->bad || link > MAX_REGISTER;
    if (layout.augmented) {
        take_augmentation(r, letters + 1, &layout);
    }
    take_instructions(r);
    return layout;
}

/* Narrows the reader to the record that it is at, past the length and the CIE's id or place. */
static void enter_record(reader *r, const uint8_t *end) {
    uint32_t length = 0;
    r->end = end;
    skip(r, sizeof length);
    if (!r->bad) {
        memcpy(&length, r->at - sizeof length, sizeof length);
    }
    r->bad = r->bad || length > (size_t)(end - r->at);
    r->end = r->bad ? r->at : r->at + length;
    skip(r, sizeof(uint32_t));
}

bool lf_unwind_entry_is_safe(const uint8_t *bytes, size_t size) {
    reader r = {.at = bytes};
    enter_record(&r, bytes + size);
    format layout = take_cie(&r);
    enter_record(&r, bytes + size);
    skip(&r, 2 * layout.address_size);
    skip(&r, layout.augmented ? take_number(&r) : 0);
    take_instructions(&r);
    return !r.bad && r.at == bytes + size;
}
