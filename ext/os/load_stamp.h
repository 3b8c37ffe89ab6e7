/* Tells when the dynamic loader has loaded an object, without its locks. Any thread. */
#ifndef LF_OS_LOAD_STAMP_H
#define LF_OS_LOAD_STAMP_H

#include <stdint.h>

/* First. This one waits for the loader. */
void lf_load_stamp_prepare(void);

/* A number that changes with each load. It takes a few system calls. */
uint64_t lf_load_stamp(void);

#endif
