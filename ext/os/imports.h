/* Changes which function a loaded object calls for a name that it imports, by writing to its global
 * offset table. Other objects are not affected. Any thread; not the signal handler. */
#ifndef LF_OS_IMPORTS_H
#define LF_OS_IMPORTS_H

#include <stddef.h>

typedef void (*lf_function)(void);

typedef struct {
    const char *name;
    lf_function target;
} lf_import;

/* `inside` is any address in the object. Names that it does not import are passed over. */
void lf_imports_redirect(const void *inside, const lf_import *imports, size_t count);

/* Makes the object that has this code read the clock, and wait for it, with the C library's own
 * functions. A preloaded library such as libfaketime would move our deadlines, and take its locks
 * in our signal handlers. */
void lf_imports_use_real_clock(void);

#endif
