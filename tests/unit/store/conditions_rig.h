/* Shorthand for the tests of the rules for conditions that last. */
#ifndef LF_TEST_CONDITIONS_RIG_H
#define LF_TEST_CONDITIONS_RIG_H

#include "rig.h"

/* The findings of one kind, and a copy of the newest. */
typedef struct {
    uint32_t count;
    uint32_t ongoing;
    lf_finding_row newest; /* its texts are these: */
    char summary[512];
    char figure[64];
} found;

static inline found findings_of(lf_finding_kind kind) {
    lf_finding_list *list = ask_findings();
    found made = {0};
    for (uint32_t i = 0; i < list->finding_count; i++) {
        const lf_finding_row *row = &list->findings[i];
        if (strcmp(row->kind, lf_finding_kind_name(kind)) != 0) {
            continue;
        }
        if (!made.count++) {
            made.newest = *row;
            snprintf(made.summary, sizeof made.summary, "%s", row->summary);
            snprintf(made.figure, sizeof made.figure, "%s", row->figure);
        }
        made.ongoing += row->ongoing;
    }
    lf_result_free(list);
    return made;
}

static inline uint64_t findings_made(void) {
    uint64_t count = 0;
    for (lf_finding_kind kind = 0; kind < LF_FINDING_KINDS; kind++) {
        count += lf_store_findings_made(rig.store, kind);
    }
    return count;
}

/* What `second` puts, in a batch for each second. */
static inline void run_for(int seconds, void (*second)(void)) {
    for (int i = 0; i < seconds; i++) {
        if (second) {
            second();
        }
        commit(rig.now + LF_SECOND);
    }
}

/* The seconds until there is one more of that kind, which must be within `most`. */
static inline int run_until(lf_finding_kind kind, int most, void (*second)(void)) {
    uint64_t before = lf_store_findings_made(rig.store, kind);
    int seconds = 0;
    for (; lf_store_findings_made(rig.store, kind) == before; seconds++) {
        assert_true(seconds < most);
        run_for(1, second);
    }
    return seconds;
}

#endif
