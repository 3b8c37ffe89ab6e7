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

static bool is_call(uint32_t word) {
    return word >> 26 == 0x25 || (word & 0xfefff000) == 0xd63f0000; /* bl; blr, signed or not */
}

bool lf_machine_ends_in_call(const uint8_t code[LF_CODE_BYTES]) {
    return is_call(instruction(code + LF_CODE_BYTES - 4));
}

bool lf_machine_is_stub(const uint8_t code[LF_CODE_BYTES]) {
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

/* How many bytes `sub sp, sp, #n` takes, or `add sp, sp, #n` gives back, as a negative. Else 0. */
static int32_t stack_growth(uint32_t word) {
    int32_t amount = (word & 0xbfc003ff) == 0x910003ff ? (int32_t)(word >> 10 & 0xfff) : 0;
    return word >> 30 & 1 ? amount : -amount;
}

static bool moves_stack_pointer(uint32_t word) {
    bool is_base = (word >> 5 & 31) == 31;
    bool is_target = (word & 31) == 31;
    return (is_target && (word & 0x3f000000) == 0x11000000) || /* add or sub, of a constant */
           (is_target && (word & 0x3fe00000) == 0x0b200000) || /* of a register */
           (is_target && (word & 0x7f800000) == 0x12000000) || /* and */
           (is_base && (word & 0x3a800000) == 0x28800000) ||   /* a pair, with write-back */
           (is_base && (word & 0x3b200400) == 0x38000400);     /* one register, likewise */
}

/* Only for a function that calls none, so that its return address stays in the link register. It
 * may begin by taking a frame, and must then give that back just before each return. */
bool lf_machine_read_layout(const uint8_t *code, size_t size, size_t at, lf_frame_layout *layout) {
    const uint32_t ret = 0xd65f03c0;
    const uint32_t hint = 0xd503201f; /* nop, bti and the like */
    size_t first = 0;
    while (first + 4 <= size && (instruction(code + first) & 0xfffff01f) == hint) {
        first += 4;
    }
    int32_t frame = first + 4 <= size ? stack_growth(instruction(code + first)) : -1;
    *layout = (lf_frame_layout){.base = lf_machine.sp, .size = at > first ? frame : 0};
    for (size_t next = frame > 0 ? first + 4 : first; next + 4 <= size; next += 4) {
        uint32_t word = instruction(code + next);
        bool returns_next = next + 8 <= size && instruction(code + next + 4) == ret;
        if (returns_next && frame && stack_growth(word) == -frame) {
            layout->size = at == next + 4 ? 0 : layout->size;
        } else if (is_call(word) || moves_stack_pointer(word)) {
            return false;
        }
    }
    return frame >= 0;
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
