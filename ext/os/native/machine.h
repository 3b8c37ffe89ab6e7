/* All that unwinding knows of one kind of processor. Each kind has one implementation.
 * Reading a ucontext_t is safe in the signal handler; the rest is for the unwinder's thread. */
#ifndef LF_OS_NATIVE_MACHINE_H
#define LF_OS_NATIVE_MACHINE_H

#include "base/buffer.h"
#include "os/safe_read.h"

/* Registers go by their DWARF numbers. */
#ifdef __x86_64__
enum { LF_REGISTERS = 17 };
#else
enum { LF_REGISTERS = 32 };
#endif

typedef struct {
    uint16_t elf_machine; /* EM_NONE if this processor is not supported */
    uint8_t sp;
    uint8_t fp;
    uint8_t red_zone;     /* bytes below the stack pointer that a function may use */
    uint8_t call_pushes;  /* bytes that a call puts on the stack */
    uint8_t link;         /* where unwind tables keep the return address */
    uint32_t preserved;   /* a bit for each register that a call leaves as it was */
    lf_address code_mask; /* the bits of a return address that are an address */
    /* Where the kernel gives a signal handler's caller no unwind entry: its first eight bytes, and
     * how far above its stack pointer the interrupted registers lie, with the pc after them. */
    uint64_t sigreturn_code;
    uint16_t sigreturn_registers;
} lf_machine_facts;

extern const lf_machine_facts lf_machine;

/* Copies the registers out of a ucontext_t, and returns the pc. */
lf_address lf_machine_registers(const void *context, lf_address registers[LF_REGISTERS]);

/* Where the vector registers lie in a ucontext_t. Empty if they do not. */
lf_bytes lf_machine_vectors(const void *context);

/* Whether these registers look as the system call that unblocks signals leaves them. */
bool lf_machine_has_unblocked(const lf_address registers[LF_REGISTERS]);

enum { LF_CODE_BYTES = 8 }; /* enough for the next two functions */

/* Whether these bytes can end with a call. */
bool lf_machine_ends_in_call(const uint8_t code[LF_CODE_BYTES]);

/* Whether these bytes begin a PLT stub's jump, at which the stack is as the call left it. */
bool lf_machine_is_stub(const uint8_t code[LF_CODE_BYTES]);

enum { LF_FRAME_UNKNOWN = -1, LF_FRAME_NO_MEMORY = -2 };

/* In a function that sets up a frame pointer: how far that is above the stack pointer before the
 * instruction at `at`. Unknown unless the code fixes it, which it does not after an alloca. */
int32_t lf_machine_frame_size(lf_budget *budget, const uint8_t *code, size_t size, size_t at);

typedef struct {
    uint8_t base; /* the caller's stack pointer is this register plus `size` */
    int32_t size;
    int32_t saved[LF_REGISTERS]; /* how far below that each register is kept, or 0 */
} lf_frame_layout;

/* For assembly that has no unwind entry or a blank one, as BLAS kernels do: the frame before the
 * instruction at `at`. False unless the function is a plain prologue, body and epilogues. */
bool lf_machine_read_layout(const uint8_t *code, size_t size, size_t at, lf_frame_layout *layout);

/* Finds the next direct jump from `*at` on that leaves the code, and moves `*at` past it.
 * `*target` is relative to the start of the code. */
bool lf_machine_next_exit(const uint8_t *code, size_t size, size_t *at, int64_t *target);

#endif
