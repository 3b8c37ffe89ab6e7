/* Checks an unwind entry before libdw sees it. libdw allocates by the register numbers and the
 * nesting that an entry claims, so one damaged byte could cost gigabytes. Callable anywhere. */
#ifndef LF_OS_NATIVE_UNWIND_ENTRY_CHECK_H
#define LF_OS_NATIVE_UNWIND_ENTRY_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that libdw needs for an entry that passes. */
enum { LF_LIBDW_MEMORY = 96 << 10 };

/* `bytes` are a CIE and an FDE, in .eh_frame's format. */
bool lf_unwind_entry_is_safe(const uint8_t *bytes, size_t size);

#endif
