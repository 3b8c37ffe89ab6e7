/* Which of this process's memory is resident. Any thread; not the signal handler. */
#ifndef LF_OS_RESIDENT_MEMORY_H
#define LF_OS_RESIDENT_MEMORY_H

#include "os/safe_read.h"

/* In bytes. All zeros without /proc. */
typedef struct {
    uint64_t anonymous, files, shared; /* the last is tmpfs, and shared mappings of no file */
    uint64_t peak;
} lf_resident_counts;

lf_resident_counts lf_resident_totals(void);

/* Before `lf_resident_bytes`: finds out whether seccomp would kill for mincore, as systemd's filter
 * does. */
void lf_resident_prepare(void);

/* Of a range that begins at a page. For a huge one it is an estimate, from evenly spread parts.
 * Where the kernel may not be asked, it is the whole range. */
uint64_t lf_resident_bytes(lf_address start, uint64_t size);

typedef struct {
    lf_address start, end;
    bool is_accessible, is_private_anonymous, is_main_stack;
    uint64_t resident;
    uint64_t shared; /* the part of that which a parent or a child has too */
} lf_memory_region;

/* Every mapping, by address. The kernel walks their pages for this: milliseconds for each GiB. */
void lf_resident_visit(void (*visit)(void *context, const lf_memory_region *region), void *context);

#endif
