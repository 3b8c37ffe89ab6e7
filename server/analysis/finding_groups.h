/* Findings as a reader wants them: the repeats of one fault as one entry, the gravest first. The
 * page orders them by itself, so tests/rule_vectors.json holds it to the same answers. Any thread.
 */
#ifndef LF_ANALYSIS_FINDING_GROUPS_H
#define LF_ANALYSIS_FINDING_GROUPS_H

#include "base/array.h"
#include "model/lists.h"

typedef struct {
    const lf_finding_row *lead; /* the longest of them, or else the newest */
    uint32_t count;

    /* For the sorting. */
    lf_time total;
    uint8_t urgency;
    bool is_past, is_surplus, is_warning;
} lf_finding_group;

/* `groups` is an array of lf_finding_group, each with a `lead` and nothing else. It sorts them, and
 * with `merges` joins those of one group that are all ongoing or all over. */
void lf_group_findings(lf_array *groups, bool merges, lf_time now);

#endif
