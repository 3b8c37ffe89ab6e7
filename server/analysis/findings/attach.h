/* Gives a store the rules that make its findings. Server thread only. */
#ifndef LF_ANALYSIS_FINDINGS_ATTACH_H
#define LF_ANALYSIS_FINDINGS_ATTACH_H

#include "store/store.h"

/* `roots` is as in lf_origins, and outlives the store. */
void lf_rules_attach(lf_store *store, const char *const *roots);

#endif
