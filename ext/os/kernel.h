/* Facts about the running kernel. Any thread; not the signal handler. */
#ifndef LF_OS_KERNEL_H
#define LF_OS_KERNEL_H

#include <stdbool.h>

bool lf_kernel_is_at_least(long major, long minor);

#endif
