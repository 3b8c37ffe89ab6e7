/* The latest children that the host has waited for, and how they ended. Any thread; no lock. */
#ifndef LF_BASE_REAPED_H
#define LF_BASE_REAPED_H

#include <stdbool.h>
#include <stdint.h>

void lf_reaped_note(uint32_t pid, int wait_status);

/* False if there is no such child. A pid can come again, so this forgets it. */
bool lf_reaped_take(uint32_t pid, int *wait_status);

#endif
