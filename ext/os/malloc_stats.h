/* What the C allocator says of itself: glibc's, or a preloaded jemalloc or tcmalloc.
 * Any thread; not the signal handler. */
#ifndef LF_OS_MALLOC_STATS_H
#define LF_OS_MALLOC_STATS_H

#include <stdint.h>

/* The bytes that it holds and has not handed out; 0 if it does not say. glibc walks its free lists
 * for this, with their locks held. */
uint64_t lf_malloc_free_bytes(void);

#endif
