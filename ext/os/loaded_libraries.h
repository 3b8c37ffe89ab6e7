/* Tells when the dynamic loader has loaded an object, without its locks. Any thread. */
#ifndef LF_OS_LOADED_LIBRARIES_H
#define LF_OS_LOADED_LIBRARIES_H

#include <stdint.h>

/* Call this first. It does wait for the loader's locks. */
void lf_loaded_libraries_prepare(void);

/* A number that changes with each load. It takes a few system calls. */
uint64_t lf_loaded_libraries_version(void);

#endif
