/* Asks the kernel what is mapped at an address, which needs none of the loader's locks.
 * Any thread; not the signal handler. */
#ifndef LF_OS_MAPS_H
#define LF_OS_MAPS_H

#include "os/safe_read.h"

#include <limits.h>

typedef struct {
    lf_address start, end;
    const char *permissions; /* the four letters, as in "r-xp" */
    uint64_t offset, inode;
    const char *name;
} lf_maps_line;

/* False unless the text is a line of /proc/PID/maps. The result points into it. */
bool lf_maps_parse(const char *text, lf_maps_line *line);

typedef struct {
    lf_address start, end;
    uint64_t offset, inode;
    bool executable;
    lf_address header;   /* where the start of the same file is mapped, or 0 */
    char path[PATH_MAX]; /* without " (deleted)" */
} lf_mapping;

/* False if nothing is mapped there, or /proc cannot be read. */
bool lf_maps_find(lf_address address, lf_mapping *mapping);

#endif
