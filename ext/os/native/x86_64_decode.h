/* Splits x86-64 code into instructions. Callable anywhere. */
#ifndef LF_OS_NATIVE_X86_64_DECODE_H
#define LF_OS_NATIVE_X86_64_DECODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LF_X86_NONE = 0xff, LF_X86_RSP = 4, LF_X86_RBP = 5 };

typedef struct {
    uint8_t size;
    uint16_t opcode;   /* 0x1NN after 0f; from 0x200 for the other maps and for vector prefixes */
    bool wide;         /* has 64-bit operands */
    uint8_t extension; /* the three bits that select within an opcode's group */
    /* Registers, or LF_X86_NONE. */
    uint8_t reg;
    uint8_t rm;   /* also the one in the low bits of an opcode with no ModRM byte */
    uint8_t base; /* of a memory operand that has no index */
    int32_t displacement;
    int32_t immediate;
} lf_x86_instruction;

/* False if the bytes are no instruction, or end within one. */
bool lf_x86_decode(const uint8_t *code, size_t size, lf_x86_instruction *instruction);

#endif
