/* The values that a filter which matches nothing could have had.
 * Inside the store; server thread only. */
#ifndef LF_STORE_QUERY_AVAILABLE_VALUES_H
#define LF_STORE_QUERY_AVAILABLE_VALUES_H

#include "store/query/filter.h"

/* Fills the profile's `available` from the weights of its mode in that window, unfiltered. */
void lf_list_available_values(const lf_window *window, lf_profile *profile);

#endif
