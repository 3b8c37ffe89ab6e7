/* libdw's functions, which are loaded on first use: most programs never ask for native frames.
 * Any thread; not the signal handler. */
#ifndef LF_OS_NATIVE_LIBDW_H
#define LF_OS_NATIVE_LIBDW_H

#include <elfutils/libdw.h>

#define LF_LIBDW_FUNCTIONS(X)                                                                      \
    X(elf_version)                                                                                 \
    X(elf_errno)                                                                                   \
    X(elf_memory)                                                                                  \
    X(elf_end)                                                                                     \
    X(dwarf_errno)                                                                                 \
    X(dwarf_getcfi_elf)                                                                            \
    X(dwarf_cfi_end)                                                                               \
    X(dwarf_cfi_addrframe)                                                                         \
    X(dwarf_frame_info)                                                                            \
    X(dwarf_frame_cfa)                                                                             \
    X(dwarf_frame_register)

typedef struct {
#define LF_MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LF_LIBDW_FUNCTIONS(LF_MEMBER)
#undef LF_MEMBER
} lf_libdw_functions;

/* NULL until lf_unwinder_load has succeeded. */
const lf_libdw_functions *lf_libdw(void);

#endif
