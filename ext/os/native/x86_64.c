#include "os/native/machine.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

const lf_machine_facts lf_machine = {
    .elf_machine = EM_X86_64,
    .sp = 7,
    .fp = 6,
    .red_zone = 128,
    .call_pushes = 8,
    .link = 16,
    .preserved = 1U << 3 | 1U << 6 | 0xfU << 12,
    .code_mask = UINTPTR_MAX,
};

lf_address lf_machine_registers(const void *context, lf_address registers[LF_REGISTERS]) {
    static const uint8_t slots[LF_REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;
    for (size_t i = 0; i < LF_REGISTERS; i++) {
        registers[i] = (lf_address)saved[slots[i]];
    }
    return (lf_address)saved[REG_RIP];
}

lf_bytes lf_machine_vectors(const void *context) {
    /* The kernel's layout for FXSAVE, which not every C library names. */
    const size_t offset = 160;
    const size_t size = 256;
    const char *saved = (const char *)((const ucontext_t *)context)->uc_mcontext.fpregs;
    return saved ? (lf_bytes){saved + offset, size} : (lf_bytes){0};
}

bool lf_machine_has_unblocked(const lf_address registers[LF_REGISTERS]) {
    enum { RAX = 0, RCX = 2, RDI = 5, R10 = 10, RIP = 16, MASK_SIZE = 8 };
    /* The result has replaced the call's number, so it is known by its arguments. */
    return registers[RCX] == registers[RIP] && registers[RAX] == 0 && registers[R10] == MASK_SIZE &&
           (registers[RDI] == SIG_UNBLOCK || registers[RDI] == SIG_SETMASK);
}

bool lf_machine_ends_in_call(const uint8_t code[LF_CODE_BYTES]) {
    const uint8_t *end = code + LF_CODE_BYTES;
    for (int size = 2; size <= 7; size++) {
        const uint8_t *call = end - size;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2) {
            return true;
        }
    }
    return end[-5] == 0xe8;
}

bool lf_machine_is_stub(const uint8_t code[LF_CODE_BYTES]) {
    code += memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4; /* endbr64 */
    code += code[0] == 0xf2;                             /* bnd */
    return code[0] == 0xff && code[1] == 0x25;
}
