/* Finds and copies the unwind entry for a pc: from the loaded .eh_frame, or else from a
 * .debug_frame on disk. For the unwinder's thread. */
#ifndef LF_OS_NATIVE_UNWIND_ENTRY_H
#define LF_OS_NATIVE_UNWIND_ENTRY_H

#include "os/native/module.h"

typedef struct {
    lf_address start; /* of the code that it covers */
    lf_address end;
    uint8_t *bytes; /* owned: a CIE and an FDE, in .eh_frame's format */
    size_t size;
    bool is_blank;      /* says that the frame never changes */
    lf_address address; /* where the bytes must lie for their relative addresses to hold */
    lf_address bias;    /* to add to their addresses */
} lf_unwind_entry;

/* If true, give `bytes` back to the module's budget. */
bool lf_unwind_entry_find(lf_module *module, lf_address pc, lf_unwind_entry *entry);

#endif
