/* One loaded library or program, as its own memory describes it. For the unwinder's thread. */
#ifndef LF_OS_NATIVE_MODULE_H
#define LF_OS_NATIVE_MODULE_H

#include "base/clock.h"
#include "os/maps.h"
#include "os/native/machine.h"

typedef struct {
    uint8_t size; /* 0 if there is none */
    uint8_t bytes[32];
} lf_build_id;

/* A section of a file that was found to belong to the module. */
typedef struct {
    char *path;       /* owned; NULL if there is no such section */
    uint64_t version; /* of the file as it was then */
    uint64_t offset;
    uint64_t size;
    uint64_t strings_offset;
    uint64_t strings_size;
    bool compressed;
} lf_section;

/* For each symbol of a table, in its order: its function's distance from the base, or 0. */
typedef struct {
    uint32_t *starts; /* owned; NULL until it is needed */
    size_t count;
} lf_symbol_index;

enum { LF_SYMTAB, LF_DYNSYM, LF_SYMBOL_TABLES, LF_IDENTITY_PIECES = 3 };

typedef struct {
    lf_budget *budget;
    const char *debug_root;
    lf_address base; /* of its ELF header */
    lf_address bias; /* what the loader added to the file's addresses */
    lf_address code_start;
    lf_address code_end;
    lf_address eh_frame_hdr;
    lf_address dynamic;
    lf_build_id build_id;
    uint64_t inode;
    char *path;
    const char *name; /* the end of `path` */

    /* Memory that will differ once it is unloaded, and a copy of that. */
    struct iovec identity[LF_IDENTITY_PIECES];
    uint8_t *identity_copy;

    /* Set when work on it fails for a reason that may pass. Such results are not to be cached. */
    bool has_failed;
    bool lacks_memory; /* and that reason is the budget */

    /* For disk_sections.c and symbols.c. */
    bool searched;
    lf_section symtab;
    lf_section debug_frame;
    lf_symbol_index indexes[LF_SYMBOL_TABLES];

    /* For module_table.c. */
    uint32_t serial;  /* never reused */
    uint64_t round;   /* in which it was last found to be there */
    lf_time since;    /* an older snapshot may have had something else here */
    uint64_t version; /* of the file at `path`, if there is no build id */
    lf_time mapped;   /* when the kernel last confirmed its inode */
} lf_module;

/* The module with code at `pc`, in `mapping`; or NULL. Sets `*lacks_memory` if memory is why. */
lf_module *lf_module_new(lf_budget *budget, const lf_mapping *mapping, lf_address pc,
                         bool *lacks_memory);
void lf_module_free(lf_module *module);

/* Costs one system call. */
bool lf_module_is_loaded(const lf_module *module);

/* As lf_read, for any size, and as lf_alloc; but they record a failure in the module. */
bool lf_module_read(lf_module *module, void *into, lf_address address, size_t size);
void *lf_module_alloc(lf_module *module, size_t size);

/* A copy of a function's code, to give back to the budget; or NULL. */
uint8_t *lf_module_copy_code(lf_module *module, lf_address start, size_t size);

/* Looks through ELF notes for a build id. Returns where in them it is, or 0. */
size_t lf_build_id_find(const uint8_t *notes, size_t size, lf_build_id *id);

#endif
