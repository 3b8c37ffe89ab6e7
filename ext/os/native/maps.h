/* Asks the kernel what is mapped at an address, which needs none of the loader's locks.
 * Any thread; not the signal handler. */
#ifndef LF_OS_NATIVE_MAPS_H
#define LF_OS_NATIVE_MAPS_H

#include "os/memory.h"

#include <limits.h>

typedef struct {
    lf_address start;
    lf_address end;
    uint64_t offset;
    uint64_t inode;
    bool executable;
    lf_address header;   /* where the start of the same file is mapped, or 0 */
    char path[PATH_MAX]; /* without " (deleted)" */
} lf_mapping;

/* False if nothing is mapped there, or /proc cannot be read. */
bool lf_maps_find(lf_address address, lf_mapping *mapping);

#endif
