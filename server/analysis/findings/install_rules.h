/* Gives a store the rules that make its findings. Server thread only. */
#ifndef LF_ANALYSIS_FINDINGS_INSTALL_RULES_H
#define LF_ANALYSIS_FINDINGS_INSTALL_RULES_H

#include "model/death.h"
#include "store/store.h"

/* `roots` is as in lf_origins, and outlives the store. */
void lf_rules_attach(lf_store *store, const char *const *roots);

/* Gives the rules the counts of operations, which must outlive the store's last batch. */
void lf_rules_attach_operations(lf_store *store, struct lf_operations *operations);

/* Whether `--slow-after` was given, and so holds for every call. Otherwise a job or test that an
 * integration begins is slow only against the others of its name, and no call is slow for want of
 * a CPU. */
void lf_rules_set_slow_after_given(lf_store *store, bool slow_after_is_given);

/* About once a second while sampling, with the rows of the process table. */
void lf_rules_examine_processes(lf_store *store, const lf_process_row *rows, uint32_t count,
                                lf_time now);

/* Once for each process that was killed or crashed. */
void lf_rules_report_death(lf_store *store, const lf_death *death);

#endif
