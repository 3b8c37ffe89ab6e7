/* A C++ or Rust symbol as its source names it, without the parameters.
 * Any thread with 256 KiB of stack to spare; not the signal handler. */
#ifndef LF_OS_NATIVE_DEMANGLE_H
#define LF_OS_NATIVE_DEMANGLE_H

#include <stddef.h>

enum { LF_NATIVE_NAME_SIZE = 256 };

/* Any other symbol is copied. A name that does not fit loses its template arguments first, and then
 * its end. Returns the size, without the terminator. */
size_t lf_demangle(const char *symbol, char name[LF_NATIVE_NAME_SIZE]);

#endif
