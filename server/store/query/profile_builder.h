/* Copies a profile out of the store, heaviest stack first, for as long as there is room.
 * Inside the store; server thread only. See query.h for what the budget means. */
#ifndef LF_STORE_QUERY_PROFILE_BUILDER_H
#define LF_STORE_QUERY_PROFILE_BUILDER_H

#include "store/query/filter.h"

/* The caller fills in the window. */
lf_status lf_build_profile(lf_store *store, const lf_filter *filter, lf_sample_source source,
                           lf_budget *budget, lf_profile **profile);

#endif
