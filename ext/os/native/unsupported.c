/* Lets the rest link on any other processor. lf_unwinder_load refuses there. */
#include "os/native/machine.h"

#include <elf.h>
#include <string.h>

const lf_machine_facts lf_machine = {.elf_machine = EM_NONE};

lf_address lf_machine_registers(const void *context, lf_address registers[LF_REGISTERS]) {
    (void)context;
    memset(registers, 0, LF_REGISTERS * sizeof *registers);
    return 0;
}

lf_bytes lf_machine_vectors(const void *context) {
    (void)context;
    return (lf_bytes){0};
}

bool lf_machine_has_unblocked(const lf_address registers[LF_REGISTERS]) {
    (void)registers;
    return false;
}

bool lf_machine_ends_in_call(const uint8_t code[LF_CODE_BYTES]) {
    (void)code;
    return false;
}

bool lf_machine_is_stub(const uint8_t code[LF_CODE_BYTES]) {
    (void)code;
    return false;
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
    (void)code, (void)size, (void)at, (void)target;
    return false;
}
