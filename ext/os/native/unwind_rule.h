/* How to get from a frame to its caller at one pc, as libdw reads it from an unwind entry.
 * For the unwinder's thread. */
#ifndef LF_OS_NATIVE_UNWIND_RULE_H
#define LF_OS_NATIVE_UNWIND_RULE_H

#include "base/status.h"
#include "os/native/unwind_entry.h"

typedef enum {
    LF_VALUE_UNKNOWN,
    LF_VALUE_SUM,    /* base + offset */
    LF_VALUE_STORED, /* the word at base + offset, plus addend */
} lf_value_kind;

/* A base that is no register: the canonical frame address, which is the caller's stack pointer. */
enum { LF_BASE_CFA = LF_REGISTERS };

typedef struct {
    int32_t offset;
    int16_t addend;
    uint8_t base;
    uint8_t kind;
} lf_value;

/* Has no padding, so it can be a key. */
typedef struct {
    lf_value cfa;
    lf_value return_address;
    lf_value registers[LF_REGISTERS];
    uint32_t restored; /* a bit for each of `registers` that is in use */
    uint16_t is_root;
    uint16_t is_signal; /* the caller was interrupted, and made no call */
} lf_unwind_rule;

/* LF_INVALID if the entry is damaged, or its expressions do not fit an lf_value. */
lf_status lf_unwind_rule_read(lf_budget *budget, const lf_unwind_entry *entry, lf_address pc,
                              lf_unwind_rule *rule);

/* The rule at a function's first instruction. */
lf_unwind_rule lf_unwind_rule_at_entry(void);

/* The rule at `lf_machine.sigreturn_code`. */
lf_unwind_rule lf_unwind_rule_at_sigreturn(void);

#endif
