/* The list of the family's processes, with those that have ended. Server thread only. */
#ifndef LF_LINK_KIN_H
#define LF_LINK_KIN_H

#include "base/array.h"
#include "link/process.h"

typedef struct {
    lf_array rows;      /* lf_process_row, in the order in which they became known */
    lf_array strangers; /* see search.h */
} lf_kin;

void lf_kin_init(lf_kin *kin, lf_budget *budget);
void lf_kin_release(lf_kin *kin);

/* A pointer to a row is valid until the list changes. */
static inline lf_process_row *lf_kin_at(const lf_kin *kin, uint32_t index) {
    return lf_array_at(&kin->rows, index);
}

/* The living one, or NULL. */
lf_process_row *lf_kin_find(const lf_kin *kin, uint32_t pid);

/* Adds a row, in place of any of the same process. The oldest that have ended make room.
 * NULL if there is none. */
lf_process_row *lf_kin_put(lf_kin *kin, const lf_process_row *row);

void lf_kin_forget_ended(lf_kin *kin);

/* Brings the living ones' CPU time up to now. */
void lf_kin_read_clocks(lf_kin *kin);

/* What the kernel has charged a process, or 0 if it is gone. */
lf_time lf_process_cpu(uint32_t pid);

#endif
