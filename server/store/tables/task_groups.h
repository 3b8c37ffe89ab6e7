/* The live census: each process's tasks, as groups that share a stack. Its rows take at most a
 * sixteenth of the store. Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_TASK_GROUPS_H
#define LF_STORE_TABLES_TASK_GROUPS_H

#include "base/table.h"
#include "model/weights.h"
#include "store/store.h"

typedef struct {
    lf_row row;
    lf_group_row shown; /* keyed by id and pid; `since` is on the timeline */

    /* Numbers of batches. */
    uint64_t listed;
    uint64_t changed;
} lf_group;

typedef struct {
    lf_table rows;
    lf_table processes;
} lf_groups;

void lf_groups_init(lf_groups *groups, lf_budget *budget);
void lf_groups_release(lf_groups *groups);

static inline lf_group *lf_groups_at(const lf_groups *groups, uint32_t index) {
    return lf_table_at(&groups->rows, index);
}

/* Sets room aside for a census of `count` groups, before the batch's stacks can take it. */
void lf_groups_reserve(lf_store *store, uint32_t pid, size_t count);

/* Replaces a process's census. `begin` returns how many groups may be put. */
size_t lf_groups_begin(lf_store *store, uint32_t pid, lf_task_totals totals);
void lf_groups_put(lf_store *store, const lf_group_row *group);
void lf_groups_end(lf_store *store);

void lf_groups_end_process(lf_store *store, uint32_t pid);

/* Over all processes, if `pid` is 0. */
lf_task_totals lf_groups_totals(const lf_groups *groups, uint32_t pid);

/* Sorts an array of lf_group_row, largest first. */
void lf_groups_sort(lf_array *rows);

void lf_groups_each_stack(lf_store *store, lf_table_action *act);

/* Gives [overflow] the smaller half of the groups that have a stack. Collect thoroughly next. */
void lf_groups_thin(lf_store *store);

/* Drops the smallest groups that a lowered limit has no room for. */
void lf_groups_fit(lf_store *store);

#endif
