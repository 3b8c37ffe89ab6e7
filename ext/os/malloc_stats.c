#include "os/malloc_stats.h"

#include <malloc.h>
#include <stddef.h>

#define IF_LOADED __attribute__((weak, visibility("default")))

IF_LOADED int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);
/* NOLINTNEXTLINE(readability-identifier-naming) */
IF_LOADED int MallocExtension_GetNumericProperty(const char *name, size_t *value);

static size_t of_jemalloc(const char *name) {
    size_t value = 0;
    mallctl(name, &value, &(size_t){sizeof value}, NULL, 0);
    return value;
}

static size_t of_tcmalloc(const char *name) {
    size_t value = 0;
    MallocExtension_GetNumericProperty(name, &value);
    return value;
}

uint64_t lf_malloc_free_bytes(void) {
    size_t held = 0;
    size_t used = 0;
    if (mallctl) {
        mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t)); /* renews the figures */
        held = of_jemalloc("stats.resident");
        used = of_jemalloc("stats.allocated");
    } else if (MallocExtension_GetNumericProperty) {
        held = of_tcmalloc("generic.heap_size");
        used = of_tcmalloc("generic.current_allocated_bytes") +
               of_tcmalloc("tcmalloc.pageheap_unmapped_bytes");
    } else {
#ifdef __GLIBC__
#if __GLIBC_PREREQ(2, 33)
        held = mallinfo2().fordblks;
#else
        held = (unsigned)mallinfo().fordblks;
#endif
#endif
    }
    return held > used ? held - used : 0;
}
