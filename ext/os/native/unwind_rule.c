/* libdw is never shown a library, only an ELF image that is made for the one entry. So it maps no
 * file, keeps nothing between calls, and needs as little memory for libtorch as for libc. */
#include "os/native/unwind_rule.h"

#include "os/native/libdw.h"
#include "os/native/unwind_entry_check.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { BASE_NONE = LF_BASE_CFA + 1, MAX_TERMS = 8 };

#define SECTION_NAMES "\0.shstrtab\0.eh_frame"

typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[24];
    /* The entry follows, and a zero length. */
} image;

static void fill_image(image *made, const lf_unwind_entry *entry) {
    made->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = lf_machine.elf_machine,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(image, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 3,
        .e_shstrndx = 1,
    };
    made->sections[1] = (Elf64_Shdr){.sh_name = 1,
                                     .sh_type = SHT_STRTAB,
                                     .sh_offset = offsetof(image, names),
                                     .sh_size = sizeof SECTION_NAMES};
    made->sections[2] = (Elf64_Shdr){.sh_name = sizeof "\0.shstrtab",
                                     .sh_type = SHT_PROGBITS,
                                     .sh_flags = SHF_ALLOC,
                                     .sh_addr = entry->address,
                                     .sh_offset = sizeof *made,
                                     .sh_size = entry->size + sizeof(uint32_t)};
    memcpy(made->names, SECTION_NAMES, sizeof SECTION_NAMES);
    memcpy(made + 1, entry->bytes, entry->size);
}

/* An lf_value while it is worked out; or a constant, with BASE_NONE. */
typedef struct {
    uint64_t base;
    uint64_t offset;
    uint64_t addend;
    bool stored;
} term;

static void add(term *to, uint64_t amount) {
    *(to->stored ? &to->addend : &to->offset) += amount;
}

/* x86-64's PLT has one entry for all its stubs, which computes with the pc. */
static term of_register(uint64_t number, uint64_t offset, lf_address pc) {
    if (number == lf_machine.link && lf_machine.call_pushes) {
        return (term){.base = BASE_NONE, .offset = pc + offset};
    }
    return (term){.base = number < LF_REGISTERS ? number : UINT64_MAX, .offset = offset};
}

static bool as_operand(const Dwarf_Op *op, lf_address pc, term *out) {
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
        *out = (term){.base = BASE_NONE, .offset = op->atom - DW_OP_lit0};
    } else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
        *out = (term){.base = BASE_NONE, .offset = op->number};
    } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
        *out = of_register(op->atom - DW_OP_breg0, op->number, pc);
    } else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
        *out = of_register(op->number, op->atom == DW_OP_bregx ? op->number2 : 0, pc);
    } else if (op->atom == DW_OP_call_frame_cfa) {
        *out = (term){.base = LF_BASE_CFA};
    } else {
        return false;
    }
    return true;
}

static bool combine(uint8_t atom, term *left, term right) {
    if (right.base != BASE_NONE) {
        return false;
    }
    if (atom == DW_OP_plus || atom == DW_OP_minus) {
        add(left, atom == DW_OP_plus ? right.offset : -right.offset);
        return true;
    }
    if (atom == DW_OP_and) {
        left->offset &= right.offset;
    } else if (atom == DW_OP_ge) {
        left->offset = (int64_t)left->offset >= (int64_t)right.offset;
    } else if (atom == DW_OP_shl && right.offset < 64) {
        left->offset <<= right.offset;
    } else {
        return false;
    }
    return left->base == BASE_NONE;
}

static bool load(term *top) {
    bool possible = !top->stored && top->base != BASE_NONE;
    top->stored = true;
    return possible;
}

/* A register's expression gives its place, unless it says otherwise. The CFA's gives its value. */
static lf_value fold(const Dwarf_Op *ops, size_t count, lf_address pc, bool is_place) {
    term terms[MAX_TERMS];
    size_t depth = 0;
    bool fits = true;
    for (const Dwarf_Op *op = ops; fits && op < ops + count; op++) {
        is_place = is_place && op->atom != DW_OP_stack_value && op->atom != DW_OP_regx;
        if (depth < MAX_TERMS && as_operand(op, pc, &terms[depth])) {
            depth++;
        } else if (depth && op->atom == DW_OP_plus_uconst) {
            add(&terms[depth - 1], op->number);
        } else if (depth && op->atom == DW_OP_deref) {
            fits = load(&terms[depth - 1]);
        } else if (op->atom != DW_OP_stack_value) {
            fits = depth >= 2 && combine(op->atom, &terms[depth - 2], terms[depth - 1]);
            depth--;
        }
    }
    if (!fits || !depth || (is_place && !load(&terms[depth - 1]))) {
        return (lf_value){0};
    }
    term top = terms[depth - 1];
    lf_value value = {(int32_t)top.offset, (int16_t)top.addend, (uint8_t)top.base,
                      top.stored ? LF_VALUE_STORED : LF_VALUE_SUM};
    fits = top.base <= LF_BASE_CFA && value.offset == (int64_t)top.offset &&
           value.addend == (int64_t)top.addend;
    return fits ? value : (lf_value){0};
}

static bool convert(Dwarf_Frame *frame, lf_address pc, lf_unwind_rule *rule) {
    const lf_libdw_functions *dw = lf_libdw();
    bool is_signal = false;
    int link = dw->dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (link < 0 || link >= LF_REGISTERS || dw->dwarf_frame_cfa(frame, &ops, &count)) {
        return false;
    }
    *rule = (lf_unwind_rule){.cfa = fold(ops, count, pc, false), .is_signal = is_signal};
    for (int number = 0; number < LF_REGISTERS; number++) {
        Dwarf_Op room[3];
        if (dw->dwarf_frame_register(frame, number, room, &ops, &count)) {
            return false;
        }
        /* No operations means "unchanged" if `ops` is NULL, and else "undefined". libdw's defaults
         * for that are not the ABI's (it loses rbx), so lf_machine.preserved decides instead. */
        lf_value value = fold(ops, count, pc, true);
        if (number == link) {
            rule->is_root = !count && ops;
            rule->return_address = count || ops ? value : lf_unwind_rule_at_entry().return_address;
        } else if (count) {
            rule->registers[number] = value;
            rule->restored |= 1U << number;
        }
    }
    return rule->is_root || (rule->cfa.kind != LF_VALUE_UNKNOWN && rule->cfa.base != LF_BASE_CFA);
}

lf_status lf_unwind_rule_read(lf_budget *budget, const lf_unwind_entry *entry, lf_address pc,
                              lf_unwind_rule *rule) {
    if (!lf_unwind_entry_is_safe(entry->bytes, entry->size)) {
        return LF_INVALID;
    }
    const lf_libdw_functions *dw = lf_libdw();
    size_t size = sizeof(image) + entry->size + sizeof(uint32_t);
    image *made = lf_alloc(budget, size);
    if (!made || !lf_budget_take(budget, LF_LIBDW_MEMORY)) {
        lf_free(budget, made);
        return LF_NO_MEMORY;
    }
    fill_image(made, entry);
    Elf *elf = dw->elf_memory((char *)made, size);
    Dwarf_CFI *table = elf ? dw->dwarf_getcfi_elf(elf) : NULL;
    Dwarf_Frame *frame = NULL;
    bool read = table && !dw->dwarf_cfi_addrframe(table, pc - entry->bias, &frame) &&
                convert(frame, pc, rule);
    free(frame);
    dw->dwarf_cfi_end(table);
    dw->elf_end(elf);
    lf_budget_give(budget, LF_LIBDW_MEMORY);
    lf_free(budget, made);
    return read ? LF_OK : table ? LF_INVALID : LF_NO_MEMORY;
}

lf_unwind_rule lf_unwind_rule_at_entry(void) {
    lf_value pushed = {-lf_machine.call_pushes, 0, LF_BASE_CFA, LF_VALUE_STORED};
    lf_value linked = {0, 0, lf_machine.link, LF_VALUE_SUM};
    return (lf_unwind_rule){.cfa = {lf_machine.call_pushes, 0, lf_machine.sp, LF_VALUE_SUM},
                            .return_address = lf_machine.call_pushes ? pushed : linked};
}

static lf_value saved_by_kernel(unsigned number) {
    int32_t offset = lf_machine.sigreturn_registers + (int32_t)(number * sizeof(lf_address));
    return (lf_value){offset, 0, lf_machine.sp, LF_VALUE_STORED};
}

lf_unwind_rule lf_unwind_rule_at_sigreturn(void) {
    lf_unwind_rule rule = {.cfa = saved_by_kernel(lf_machine.sp),
                           .return_address = saved_by_kernel(LF_REGISTERS),
                           .is_signal = true};
    for (unsigned number = 0; number < LF_REGISTERS; number++) {
        rule.registers[number] = saved_by_kernel(number);
        rule.restored |= 1U << number;
    }
    return rule;
}
