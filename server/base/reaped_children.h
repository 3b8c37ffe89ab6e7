/* The latest children that the host has waited for, and how they ended. Any thread; no lock. */
#ifndef LF_BASE_REAPED_CHILDREN_H
#define LF_BASE_REAPED_CHILDREN_H

#include <stdbool.h>
#include <stdint.h>

void lf_reaped_add(uint32_t pid, int wait_status);

/* False if there is no such child. A pid can be reused, so this forgets the child. */
bool lf_reaped_take(uint32_t pid, int *wait_status);

#endif
