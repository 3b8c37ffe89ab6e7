/* Where the calling thread's C stack ends. Callable anywhere, the signal handler too. */
#ifndef LF_OS_OWN_STACK_H
#define LF_OS_OWN_STACK_H

#include "os/safe_read.h"

#include <pthread.h>
#include <sys/auxv.h>

/* The bytes from `address` up to the top of the stack; or `most` if the top is not that near, as in
 * a deep stack or a fiber's. A thread's descriptor lies at the top of its stack, and the kernel's
 * random bytes at the top of the main thread's. */
static inline size_t lf_own_stack_above(lf_address address, size_t most) {
    size_t size = (lf_address)pthread_self() - address;
    size = size < most ? size : getauxval(AT_RANDOM) - address;
    return size < most ? size : most;
}

#endif
