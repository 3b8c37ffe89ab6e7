#include "os/native/machine.h"

#include <elf.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#ifdef __aarch64__ /* the linter reads every file on every machine */

const lf_machine_facts lf_machine = {
    .elf_machine = EM_AARCH64,
    .sp = 31,
    .fp = 29,
    .link = 30,
    .preserved = 0x7ffU << 19,
    .code_mask = ((lf_address)1 << 48) - 1, /* pointer authentication signs the rest */
    .sigreturn_code = 0xd4000001d2801168,   /* mov x8, #139; svc #0 */
    .sigreturn_registers = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
};

lf_address lf_machine_registers(const void *context, lf_address registers[LF_REGISTERS]) {
    const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;
    for (size_t i = 0; i < 31; i++) {
        registers[i] = saved->regs[i];
    }
    registers[31] = saved->sp;
    return saved->pc;
}

lf_bytes lf_machine_vectors(const void *context) {
    /* The kernel puts its fpsimd_context first: a header, two status words, and the registers. */
    const char *saved = (const char *)((const ucontext_t *)context)->uc_mcontext.__reserved;
    return (lf_bytes){saved + 16, 32 * 16};
}

bool lf_machine_has_unblocked(const lf_address registers[LF_REGISTERS]) {
    const lf_address mask_size = 8;
    return registers[8] == SYS_rt_sigprocmask && registers[0] == 0 && registers[3] == mask_size;
}

static uint32_t instruction(const uint8_t *code) {
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return word;
}

bool lf_machine_ends_in_call(const uint8_t code[LF_CODE_GLIMPSE]) {
    uint32_t last = instruction(code + LF_CODE_GLIMPSE - 4);
    return last >> 26 == 0x25 || (last & 0xfefff000) == 0xd63f0000; /* bl; blr, signed or not */
}

bool lf_machine_is_stub(const uint8_t code[LF_CODE_GLIMPSE]) {
    const uint32_t br_x17 = 0xd61f0220;
    uint32_t first = instruction(code);
    return (first & 0x9f00001f) == 0x90000010 || /* adrp x16 */
           (first & 0xffc003ff) == 0xf9400211 || /* ldr x17, [x16] */
           first == br_x17 || instruction(code + 4) == br_x17;
}

int32_t lf_machine_frame_size(lf_budget *budget, const uint8_t *code, size_t size, size_t at) {
    (void)budget, (void)code, (void)size, (void)at;
    return LF_FRAME_UNKNOWN;
}

bool lf_machine_read_layout(const uint8_t *code, size_t size, size_t at, lf_frame_layout *layout) {
    (void)code, (void)size, (void)at, (void)layout;
    return false;
}

bool lf_machine_next_exit(const uint8_t *code, size_t size, size_t *at, int64_t *target) {
    for (; *at + 4 <= size; *at += 4) {
        uint32_t word = instruction(code + *at);
        *target = (int64_t)*at + (int32_t)(word << 6) / 16;
        if (word >> 26 == 0x05 && (uint64_t)*target >= size) { /* b */
            *at += 4;
            return true;
        }
    }
    return false;
}

#endif
