/* The symbol that covers a pc: from a .symtab on disk, or else the loaded .dynsym.
 * For the unwinder's thread. */
#ifndef LF_OS_NATIVE_SYMBOLS_H
#define LF_OS_NATIVE_SYMBOLS_H

#include "os/native/module_table.h"

/* With the terminator. The demangler takes no longer one, and the cut is mostly in parameters. */
enum { LF_SYMBOL_SIZE = 1024 };

typedef struct {
    lf_address start;
    size_t size;
    bool lacks_size; /* then `size` reaches the next symbol */
    char name[LF_SYMBOL_SIZE];
} lf_symbol;

#define LF_ANY_START ((lf_address)-1)

/* A symbol with no size counts only if it is at `start`, where the pc's function is known to begin.
 * The name comes without a version or a compiler's suffix. */
bool lf_symbols_find(lf_modules *modules, lf_module *module, lf_address pc, lf_address start,
                     lf_symbol *found);

#endif
