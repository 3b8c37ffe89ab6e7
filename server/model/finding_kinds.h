/* The table of the kinds of finding. Each has a rule in analysis/findings. Callable anywhere. */
#ifndef LF_MODEL_FINDING_KINDS_H
#define LF_MODEL_FINDING_KINDS_H

#include <stdbool.h>
#include <string.h>

typedef enum {
    LF_FINDING_LOOP_BLOCKED,
    LF_FINDING_GIL_HELD,
    LF_FINDING_DEADLOCK,
    LF_FINDING_STUCK,
    LF_FINDING_SLOW_OPERATION,
    LF_FINDING_TURNED_SLOW,
    LF_FINDING_TASK_LEAK,
    LF_FINDING_SILENT_WORKER,
    LF_FINDING_THROTTLED,
    LF_FINDING_GIL_CONTENTION,
    LF_FINDING_HEAVY_GC,
    LF_FINDING_CPU_STARVED,
    LF_FINDING_LOCK_CONTENTION,
    LF_FINDING_REPEATED_QUERY,
    LF_FINDING_MEMORY_GROWTH,
    LF_FINDING_WORKER_DIED,
    LF_FINDING_KINDS,
} lf_finding_kind;

typedef struct {
    const char *name;
    const char *title;
    const char *mode;   /* the name of the mode that shows its evidence */
    unsigned hang_rank; /* of several that tell of one hang, the highest explains it best; or 0 */
    bool is_minor;      /* it can come in floods, which must not crowd out the other kinds */
    bool is_warning;    /* it reports the load or the machine, and need be no fault */
    bool has_cycle;

    /* What JSON calls a finding's `detail` and `amount`; NULL if the kind has none. */
    const char *detail_name;
    const char *amount_name;
} lf_finding_info;

static const lf_finding_info lf_finding_table[LF_FINDING_KINDS] = {
    [LF_FINDING_LOOP_BLOCKED] = {"loop_blocked", "Loop blocked", "wall", .is_minor = true},
    [LF_FINDING_GIL_HELD] = {"gil_held", "GIL held", "gil", .hang_rank = 1},
    [LF_FINDING_DEADLOCK] = {"deadlock", "Deadlock", "wall", .hang_rank = 3, .has_cycle = true},
    [LF_FINDING_STUCK] = {"stuck", "Stuck", "cpu", .hang_rank = 2},
    [LF_FINDING_SLOW_OPERATION] = {"slow_operation", "Slow operation", "wall", .is_minor = true},
    [LF_FINDING_TURNED_SLOW] = {"turned_slow", "Turned slow", "wall", .is_minor = true,
                                .amount_name = "p50_before_microseconds"},
    [LF_FINDING_TASK_LEAK] = {"task_leak", "Tasks pile up", "tasks", .amount_name = "count"},
    [LF_FINDING_SILENT_WORKER] = {"silent_worker", "Silent worker", "cpu", .is_warning = true},
    [LF_FINDING_THROTTLED] = {"throttled", "CPU throttled", "cpu", .is_warning = true},
    [LF_FINDING_GIL_CONTENTION] = {"gil_contention", "GIL contended", "gil", .is_warning = true},
    [LF_FINDING_HEAVY_GC] = {"heavy_gc", "Heavy GC", "cpu", .is_warning = true},
    [LF_FINDING_CPU_STARVED] = {"cpu_starved", "Starved of CPU", "wall", .is_warning = true},
    [LF_FINDING_LOCK_CONTENTION] = {"lock_contention", "Lock contended", "contention",
                                    .detail_name = "lock"},
    [LF_FINDING_REPEATED_QUERY] = {"repeated_query", "Repeated query", "wall", .is_minor = true,
                                   .detail_name = "query", .amount_name = "count"},
    [LF_FINDING_MEMORY_GROWTH] = {"memory_growth", "Memory grows", "heap",
                                  .amount_name = "bytes_per_second"},
    [LF_FINDING_WORKER_DIED] = {"worker_died", "Worker died", "heap", .detail_name = "signal",
                                .amount_name = "resident_bytes"},
};

static inline const char *lf_finding_kind_name(lf_finding_kind kind) {
    return lf_finding_table[kind].name;
}

/* The row of the kind with that name; an empty row for a kind that only a newer version knows. */
static inline const lf_finding_info *lf_finding_info_of(const char *name) {
    static const lf_finding_info unknown = {.name = ""};
    for (int kind = 0; kind < LF_FINDING_KINDS; kind++) {
        if (!strcmp(lf_finding_table[kind].name, name)) {
            return &lf_finding_table[kind];
        }
    }
    return &unknown;
}

#endif
