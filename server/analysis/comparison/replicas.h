/* Which of a service's replicas differs from the rest, and in what. For the command line, not for a
 * host; any thread. */
#ifndef LF_ANALYSIS_COMPARISON_REPLICAS_H
#define LF_ANALYSIS_COMPARISON_REPLICAS_H

#include "base/array.h"
#include "model/whole_profile.h"

/* A function that has far more weight in one replica than is usual in the others. */
typedef struct {
    uint32_t replica;
    const lf_frame *frame; /* of that replica's profile */
    const char *operation; /* or NULL */
    lf_mode mode;
    double weight; /* for a call of the operation; else for a second, unless the mode is a level */
    double usual;  /* the median of the others */
    double excess; /* as a share of all that a usual replica has there */
} lf_outlier;

/* Appends lf_outlier to the array, the greatest excess first. With CPU time for a mode, it looks at
 * the waits too. False without memory. */
bool lf_find_outliers(const lf_whole_profile *replicas, uint32_t count, lf_mode mode,
                      lf_array *outliers);

#endif
