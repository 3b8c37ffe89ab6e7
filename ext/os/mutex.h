/* What the C library records in a pthread mutex. Callable anywhere. */
#ifndef LF_OS_MUTEX_H
#define LF_OS_MUTEX_H

#include "os/safe_read.h"

/* The id of the thread that holds the contended mutex at `address`; or 0 for whatever else lies
 * there. Only glibc records it for every kind of mutex. */
int lf_mutex_owner(lf_address address);

#endif
