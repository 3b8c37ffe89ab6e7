/* Stands in for ext/os/safe_read.c. The kernel's copies are invisible to ASan, while these are
 * plain ones, so a read that overruns its destination is seen. Only what is mapped here can be
 * read. */
#ifndef LF_FUZZ_MEMORY_H
#define LF_FUZZ_MEMORY_H

#include "os/safe_read.h"

/* Unmaps everything. `before_read`, unless NULL, gets the number of reads so far. */
void memory_reset(void (*before_read)(size_t reads));

void memory_map(lf_address address, const void *content, size_t size);

#endif
