/* Several whole profiles as one: those of a service's replicas, say. For the command line; any
 * thread. */
#ifndef LF_FORMATS_LOAD_MERGE_H
#define LF_FORMATS_LOAD_MERGE_H

#include "base/status.h"
#include "model/whole_profile.h"

/* `merged` borrows text from the `count` parts, one or more, so release it before them.
 *
 * It has the modes that any part has, and lines and labels if all have them; load them alike.
 * Weights, counts and losses are summed, and the lists are joined: pids from different hosts may
 * repeat. The window covers every part's, and `sampled` is the longest of theirs. An operation's
 * p50 is the mean of the parts' by their counts, and its p99 the highest. There is no timeline. Of
 * the identity, it keeps what all parts have in common. */
lf_status lf_merge(const lf_whole_profile *parts, size_t count, lf_budget *budget,
                   lf_whole_profile *merged);

#endif
