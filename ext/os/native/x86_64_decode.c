#include "os/native/x86_64_decode.h"

#include <string.h>

/* What follows each opcode, sixteen to a row:
 *   .  nothing          b  a byte         z  2 or 4 bytes    w  2 bytes    e  3 bytes
 *   m  ModRM            B  ModRM, a byte  Z  ModRM, 2 or 4   d  4 bytes    a  8 bytes
 *   v  2, 4 or 8 bytes  t  ModRM, and an immediate for `test`   p  is a prefix   x  is invalid */
static const char one_byte[] = "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "mmmmbzpxmmmmbzpx"
                               "mmmmbzpxmmmmbzpx"
                               "pppppppppppppppp"
                               "................"
                               "xxxmppppzZbB...."
                               "bbbbbbbbbbbbbbbb"
                               "BZxBmmmmmmmmmmmm"
                               "..........x....."
                               "aaaa....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBw.xxBZe.w..bx."
                               "mmmmxxx.mmmmmmmm"
                               "bbbbbbbbddxb...."
                               "p.pp..tt......mm";

static const char after_0f[] = "mmmmx.....x.xm.B"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmxxxxmmmmmmmm"
                               "......x.xxxxxxxx"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "BBBBmmm.mmmmmmmm"
                               "dddddddddddddddd"
                               "mmmmmmmmmmmmmmmm"
                               "...mBmxx...mBmmm"
                               "mmmmmmmmmmBmmmmm"
                               "mmBmBBBm........"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm";

enum { LONGEST = 15, REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

static int32_t take_signed(const uint8_t **at, size_t size) {
    int32_t value = size == 1 ? (**at ^ 0x80) - 0x80 : 0;
    if (size == 4) {
        memcpy(&value, *at, size);
    }
    *at += size;
    return value;
}

/* Returns the opcode's letter. */
static char take_opcode(const uint8_t **at, uint16_t *opcode) {
    uint8_t first = *(*at)++;
    unsigned map = 0;
    bool vector = first == 0xc5 || first == 0xc4 || first == 0x62;
    if (vector) {
        map = first == 0xc5 ? 1 : **at & 7;
        *at += first == 0xc5 ? 1 : first == 0xc4 ? 2 : 3;
    } else if (first == 0x0f) {
        map = **at == 0x38 ? 2 : **at == 0x3a ? 3 : 1;
        *at += map > 1;
    } else {
        *opcode = first;
        return one_byte[first];
    }
    uint8_t last = *(*at)++;
    *opcode = (uint16_t)((vector ? 4 : map) << 8 | last);
    return map == 1 ? after_0f[last] : map == 3 ? 'B' : 'm';
}

static void take_operands(const uint8_t **at, uint8_t rex, lf_x86_instruction *out) {
    uint8_t modrm = *(*at)++;
    uint8_t mode = modrm >> 6;
    uint8_t low = modrm & 7;
    bool indexed = false;
    out->extension = modrm >> 3 & 7;
    out->reg = out->extension | (rex & REX_R ? 8 : 0);
    if (mode != 3 && low == 4) {
        uint8_t sib = *(*at)++;
        indexed = (sib >> 3 & 7) != 4 || rex & REX_X;
        low = sib & 7;
    }
    uint8_t named = low | (rex & REX_B ? 8 : 0);
    bool no_base = mode == 0 && low == 5;
    out->rm = mode == 3 ? named : LF_X86_NONE;
    out->base = mode == 3 || indexed || no_base ? LF_X86_NONE : named;
    out->displacement = take_signed(at, mode == 1 ? 1 : mode == 2 || no_base ? 4 : 0);
}

static size_t immediate_size(char letter, bool narrow, const lf_x86_instruction *instruction) {
    size_t full = narrow && !instruction->wide ? 2 : 4;
    switch (letter) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'a':
        return 8;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return instruction->wide ? 8 : full;
    case 't':
        return instruction->extension > 1 ? 0 : instruction->opcode == 0xf6 ? 1 : full;
    default:
        return 0;
    }
}

bool lf_x86_decode(const uint8_t *code, size_t size, lf_x86_instruction *instruction) {
    /* Padded with zeros, so that only the final size needs a check. */
    uint8_t padded[3 * LONGEST] = {0};
    size = size < LONGEST ? size : LONGEST;
    memcpy(padded, code, size);
    const uint8_t *at = padded;
    uint8_t rex = 0;
    bool narrow = false;
    for (; one_byte[*at] == 'p'; at++) {
        rex = *at >> 4 == 4 ? *at : 0;
        narrow = narrow || *at == 0x66;
    }
    lf_x86_instruction out = {.wide = rex & REX_W, .reg = LF_X86_NONE, .base = LF_X86_NONE};
    char letter = take_opcode(&at, &out.opcode);
    out.rm = (out.opcode & 7) | (rex & REX_B ? 8 : 0);
    if (strchr("mBZt", letter)) {
        take_operands(&at, rex, &out);
    }
    out.immediate = take_signed(&at, immediate_size(letter, narrow, &out));
    out.size = (uint8_t)(at - padded);
    *instruction = out;
    return letter != 'x' && out.size <= size;
}
