/* Findings as a reader wants them: the repeats of one fault as one entry, the gravest first. Any
 * thread. */
#ifndef LF_ANALYSIS_FINDING_GROUPS_H
#define LF_ANALYSIS_FINDING_GROUPS_H

#include "base/array.h"
#include "model/lists.h"

typedef struct {
    const lf_finding_row *lead; /* the gravest of them */
    uint32_t count;
    uint8_t urgency; /* these two are for the sorting */
    bool is_surplus;
} lf_finding_group;

/* `groups` is an array of lf_finding_group, each with a `lead` and nothing else. It sorts them, and
 * with `merges` joins those of one group that are all ongoing or all over. */
void lf_group_findings(lf_array *groups, bool merges, lf_time now);

#endif
