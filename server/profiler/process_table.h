/* The list of the family's processes, with those that have ended. Server thread only. */
#ifndef LF_PROFILER_PROCESS_TABLE_H
#define LF_PROFILER_PROCESS_TABLE_H

#include "base/array.h"
#include "base/buffer.h"
#include "model/process.h"

typedef struct {
    lf_array rows;      /* lf_process_row, in the order in which they became known */
    lf_array unrelated; /* see silent_children.h */
} lf_process_table;

void lf_process_table_init(lf_process_table *process_table, lf_budget *budget);
void lf_process_table_release(lf_process_table *process_table);

/* A pointer to a row is valid until the list changes. */
static inline lf_process_row *lf_process_table_at(const lf_process_table *process_table,
                                                  uint32_t index) {
    return lf_array_at(&process_table->rows, index);
}

/* The living one, or NULL. */
lf_process_row *lf_process_table_find(const lf_process_table *process_table, uint32_t pid);

/* Adds a row, in place of any of the same process. The oldest that have ended make room.
 * NULL if there is none. */
lf_process_row *lf_process_table_put(lf_process_table *process_table, const lf_process_row *row);

void lf_process_table_forget_ended(lf_process_table *process_table);

/* Takes the size and the running operation of the batch's process into its row, for the report of
 * its death. It trusts nothing in the batch. */
void lf_process_table_ingest(lf_process_table *process_table, lf_bytes batch);

/* Brings the living ones' CPU time up to now. */
void lf_process_table_read_clocks(lf_process_table *process_table);

/* Likewise their resident memory, its peak and its limit. */
void lf_process_table_read_memory(lf_process_table *process_table);

/* What the kernel has charged a process, or 0 if it is gone. */
lf_time lf_process_cpu(uint32_t pid);

#endif
