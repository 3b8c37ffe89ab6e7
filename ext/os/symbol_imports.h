/* Changes which function a loaded object calls for a name that it imports, by writing to its global
 * offset table. Any thread; not the signal handler. All of these wait for the loader's locks. */
#ifndef LF_OS_SYMBOL_IMPORTS_H
#define LF_OS_SYMBOL_IMPORTS_H

#include "os/safe_read.h"

typedef void (*lf_function)(void);

typedef struct {
    lf_address start, end;
} lf_address_range;

static inline bool lf_range_has(lf_address_range range, lf_address address) {
    return address >= range.start && address < range.end;
}

/* The addresses of the loaded object that has this one; or zeros. */
lf_address_range lf_imports_object_at(const void *inside);

typedef struct {
    const char *name;
    lf_function target;
} lf_import;

/* Redirects the imports of one object, in which `inside` is any address. Names that it does not
 * import are passed over. */
void lf_imports_redirect(const void *inside, const lf_import *imports, size_t count);

/* Makes the object that has this code read the clock, and wait for it, with the C library's own
 * functions. A preloaded library such as libfaketime would move our deadlines, and take its locks
 * in our signal handlers. */
void lf_imports_use_real_clock(void);

/* --- Wrapping a function in every object --- */

typedef struct {
    lf_function function; /* NULL if there is none */
    /* An executable that is not position independent gives the function an address in itself, which
     * leads through its own table. */
    lf_function address;
} lf_original;

/* The definition that the loader would choose. */
lf_original lf_imports_find_original(const char *name);

typedef struct {
    const lf_import *imports; /* at most 63 */
    const lf_original *originals;

    /* Which of them to wrap in an object: a bit for each. */
    uint64_t (*choose)(lf_address_range object, const char *path);

    /* Whether the originals are the C library's own, and not a preloaded library's. */
    bool are_from_c_library;

    /* Of the last pass. `witness` is a slot of the first import, in the first object to have one.
     */
    size_t objects_done;
    unsigned long long unloaded;
    lf_address witness;
} lf_wrapping;

/* Points the slots that lead to an original at its target, in the objects loaded since the last
 * pass; in all if `objects_done` is 0. A slot that leads anywhere else is left alone. False if
 * objects were being loaded all the time: try again later. */
bool lf_imports_wrap(lf_wrapping *wrapping);

/* The reverse, in all objects. */
bool lf_imports_unwrap(lf_wrapping *wrapping);

#endif
