/* The table of modes: the kinds of weight that a profile can be of. The store, the parameters, the
 * formats, saved files, the terminal and the page all learn them from here. Callable anywhere. */
#ifndef LF_MODEL_MODES_H
#define LF_MODEL_MODES_H

#include <stdbool.h>
#include <stdint.h>

/* An amount in the unit of its mode. */
typedef int64_t lf_weight;

typedef enum { LF_UNIT_MICROSECONDS, LF_UNIT_BYTES, LF_UNIT_COUNT } lf_unit;

typedef enum {
    LF_AGGREGATE_SUM,   /* it accrues, so a window twice as long has twice as much */
    LF_AGGREGATE_LEVEL, /* it is held at the window's end, and is not divided by the length */
} lf_aggregation;

/* Who produced a row of the history. Each row has LF_ROW_WEIGHTS weights. */
typedef enum {
    LF_SOURCE_THREADS,
    LF_SOURCE_TASKS,
    LF_SOURCE_AWAITS,
    LF_SOURCE_CONTENTION,
    LF_SOURCE_ALLOCATIONS,
    LF_SOURCE_HEAP, /* its rows are the blocks that are still allocated, and not in the history */
    LF_SOURCES,
} lf_weight_source;

_Static_assert(LF_SOURCE_HEAP + 1 == LF_SOURCES, "the history's sources come before the heap");

static const char *const lf_source_names[LF_SOURCES] = {"threads",    "tasks",       "awaits",
                                                        "contention", "allocations", "heap"};

static inline bool lf_source_has_state(lf_weight_source source) {
    return source == LF_SOURCE_THREADS || source == LF_SOURCE_CONTENTION;
}

enum { LF_ROW_WEIGHTS = 2 };

typedef enum {
    LF_MODE_CPU,
    LF_MODE_WALL,
    LF_MODE_GIL,
    LF_MODE_TASKS,
    LF_MODE_NESTED_TASKS,
    LF_MODE_AWAITS,
    LF_MODE_CONTENTION,
    LF_MODE_ALLOC,
    LF_MODE_ALLOC_OBJECTS,
    LF_MODE_HEAP,
    LF_MODE_HEAP_OBJECTS,
    LF_MODE_ALL, /* each of the above, so also their number */
} lf_mode;

typedef struct {
    const char *name;   /* as a parameter, and in a file that has this mode alone */
    const char *nested; /* if it is the mode of that name with `nest`: its name beside the others */
    const char *title;
    const char *noun;
    const char *description;
    lf_unit unit;
    lf_aggregation aggregation;
    bool has_waits;    /* so some of it may be idle */
    bool is_auxiliary; /* no parameter names it: it completes another mode, and files hold it */

    /* Where the history has it. */
    lf_weight_source source;
    uint8_t column;
    bool needs_gil;
} lf_mode_info;

/* It is in the header so that a query's inner loop is compiled with its values. */
static const lf_mode_info lf_mode_table[LF_MODE_ALL] = {
    [LF_MODE_CPU] = {"cpu", .title = "CPU", "CPU time", "Time on a processor"},
    [LF_MODE_WALL] = {"wall", .title = "wall", "wall time", "Elapsed time, waiting included",
                      .has_waits = true, .column = 1},
    [LF_MODE_GIL] = {"gil", .title = "GIL", "GIL time", "Time holding the GIL", .column = 1,
                     .needs_gil = true},
    [LF_MODE_TASKS] = {"tasks", .title = "task", "task time", "Elapsed time of tasks and greenlets",
                       .has_waits = true, .source = LF_SOURCE_TASKS},
    [LF_MODE_NESTED_TASKS] = {"tasks", "nested_tasks", "task", "task time",
                              "The same, under the task that awaits them", .has_waits = true,
                              .source = LF_SOURCE_TASKS, 1},
    [LF_MODE_AWAITS] = {"awaits", .title = "await", "time in awaits",
                        "Time that the tasks of operations and traces were suspended",
                        .has_waits = true, .is_auxiliary = true, LF_SOURCE_AWAITS},
    [LF_MODE_CONTENTION] = {"contention", .title = "contention", "contention time",
                            "Time that threads waited for a lock or the GIL, under its holder",
                            .source = LF_SOURCE_CONTENTION},
    [LF_MODE_ALLOC] = {"alloc", .title = "allocation", "allocated memory",
                       "Memory that was allocated, freed or not", LF_UNIT_BYTES,
                       .source = LF_SOURCE_ALLOCATIONS},
    [LF_MODE_ALLOC_OBJECTS] = {"alloc_objects", .title = "allocation count", "allocations",
                               "Blocks that were allocated, freed or not", LF_UNIT_COUNT,
                               .is_auxiliary = true, LF_SOURCE_ALLOCATIONS, 1},
    [LF_MODE_HEAP] = {"heap", .title = "heap", "live memory", "Memory that is still allocated",
                      LF_UNIT_BYTES, LF_AGGREGATE_LEVEL, .source = LF_SOURCE_HEAP},
    [LF_MODE_HEAP_OBJECTS] = {"heap_objects", .title = "block count", "live blocks",
                              "Blocks that are still allocated", LF_UNIT_COUNT, LF_AGGREGATE_LEVEL,
                              .is_auxiliary = true, LF_SOURCE_HEAP, 1},
};

static inline const char *lf_name_of_mode(lf_mode mode) {
    return mode == LF_MODE_ALL ? "all" : lf_mode_table[mode].name;
}

/* Whether the parameter `mode` has a value for it. */
static inline bool lf_mode_is_offered(lf_mode mode) {
    return !lf_mode_table[mode].nested && !lf_mode_table[mode].is_auxiliary;
}

/* Its name in a file of several modes. */
static inline const char *lf_field_of_mode(lf_mode mode) {
    return lf_mode_table[mode].nested ? lf_mode_table[mode].nested : lf_mode_table[mode].name;
}

/* A set of modes has a bit for each. */
static inline unsigned lf_mode_bits(lf_mode mode) {
    return mode == LF_MODE_ALL ? (1U << LF_MODE_ALL) - 1 : 1U << mode;
}

#endif
