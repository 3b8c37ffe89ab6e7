/* The table of the kinds of finding. Each has a rule in analysis/findings. Callable anywhere. */
#ifndef LF_MODEL_FINDING_KINDS_H
#define LF_MODEL_FINDING_KINDS_H

#include <stdbool.h>

typedef enum {
    LF_FINDING_LOOP_BLOCKED,
    LF_FINDING_GIL_HELD,
    LF_FINDING_DEADLOCK,
    LF_FINDING_STUCK,
    LF_FINDING_SLOW_OPERATION,
    LF_FINDING_KINDS,
} lf_finding_kind;

typedef struct {
    const char *name;
    const char *title;
    unsigned hang_rank; /* of several that tell of one hang, the highest explains it best; or 0 */
    bool is_minor;      /* it can come in floods, which must not crowd out the other kinds */
    bool has_cycle;
    bool has_operation;
} lf_finding_info;

static const lf_finding_info lf_finding_table[LF_FINDING_KINDS] = {
    [LF_FINDING_LOOP_BLOCKED] = {"loop_blocked", "Loop blocked", .is_minor = true},
    [LF_FINDING_GIL_HELD] = {"gil_held", "GIL held", .hang_rank = 1},
    [LF_FINDING_DEADLOCK] = {"deadlock", "Deadlock", .hang_rank = 3, .has_cycle = true},
    [LF_FINDING_STUCK] = {"stuck", "Stuck", .hang_rank = 2},
    [LF_FINDING_SLOW_OPERATION] = {"slow_operation", "Slow operation", .is_minor = true,
                                   .has_operation = true},
};

static inline const char *lf_finding_kind_name(lf_finding_kind kind) {
    return lf_finding_table[kind].name;
}

#endif
