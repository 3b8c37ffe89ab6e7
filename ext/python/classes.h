/* Names the user's classes, long after a sample has seen one, and never by an address that has been
 * reused. For ext/python alone, and for whoever holds the sampler's lock, except where noted. */
#ifndef LF_PYTHON_CLASSES_H
#define LF_PYTHON_CLASSES_H

#include "base/buffer.h"
#include "os/safe_read.h"

/* Hooks the freeing of classes, for good; until then, none has a name. Needs the GIL. */
void lf_classes_watch(void);

/* A class's address, and how many classes had been freed at addresses with the same hash. 0 for
 * none. */
typedef uint64_t lf_class_ref;

/* Anywhere, the signal handler too. */
lf_class_ref lf_class_ref_of(lf_address type);

typedef struct {
    lf_bytes name, file; /* UTF-8; the file may be empty */
    int32_t line;        /* of its `class` statement, from 3.13; or 0 */
} lf_class;

typedef struct {
    lf_address type;
    uint32_t frees;
    int32_t line;
    uint16_t text_at, name_size, file_size; /* a library's class has no name here */
} lf_cached_class;

enum { LF_CACHED_CLASSES = 1024 };

/* It starts as zeros. */
typedef struct {
    lf_cached_class entries[LF_CACHED_CLASSES];
    size_t text_size;
    char text[12 << 10];
} lf_class_cache;

/* False for a library's class, for junk, and for one that was freed before it was first asked for.
 * The text lasts until the next call. */
bool lf_class_find_users(lf_class_cache *cache, lf_class_ref ref, lf_class *found);

#endif
